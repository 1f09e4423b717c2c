# @package _global_
# Table 2 of the engine paper: its five models, with and without PCA.
defaults:
  - paper_engine

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model: bigru_ivbi,bmlp,blstm,bgru,bbilstm
      data.pca: 7,null
      seed: range(5)
