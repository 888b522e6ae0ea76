"""The checks behind `kernreg.testing`."""
