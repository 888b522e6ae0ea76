"""What the core does around a solver."""
