"""Blind deconvolution: FIR filters that recover a bearing's impacts from a vibration signal."""
