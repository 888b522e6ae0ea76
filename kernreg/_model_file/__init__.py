"""Saving and loading models. docs/model-files.md defines the format.

What a released version wrote must load for ever: add to the format, and rename nothing in it.
"""
