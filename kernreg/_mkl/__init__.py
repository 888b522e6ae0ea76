"""Multiple kernel learning: weights for a list of kernels, around an SVM."""
