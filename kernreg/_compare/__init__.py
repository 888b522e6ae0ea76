"""Backends side by side: `compare` and `benchmark`."""
