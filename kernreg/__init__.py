"""Kernel SVMs."""
