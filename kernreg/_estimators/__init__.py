"""From data to a certified model."""
