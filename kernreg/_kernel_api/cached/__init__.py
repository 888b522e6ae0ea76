"""`Cached`: a memory for expensive or noisy kernels."""
