"""From names to classes: hooks, discovery and the registry."""
