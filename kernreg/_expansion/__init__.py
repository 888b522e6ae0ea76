"""The decision function of a trained model, and how class pairs are laid out in it."""
