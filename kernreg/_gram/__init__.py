"""Gram matrices: where their values live, and who multiplies them."""
