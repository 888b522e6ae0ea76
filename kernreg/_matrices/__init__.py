"""A kernel on the training rows, as a type: computed, given, or from explicit features."""
