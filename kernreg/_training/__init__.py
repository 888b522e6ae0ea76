"""Training as a function, and the trained model as a value."""
