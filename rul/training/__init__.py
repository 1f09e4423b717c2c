"""Running a Lightning Trainer for `rul train` and `rul.fit`, and the scripts that pretrain the packaged weights."""
