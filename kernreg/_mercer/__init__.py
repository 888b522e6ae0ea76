"""Mercer's condition: checking it, and repairing a matrix that fails it."""
