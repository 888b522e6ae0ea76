"""Gives the API page the docstrings that are put together when kernreg is imported."""

import griffe


class SharedDocstrings(griffe.Extension):
    def on_class_instance(self, *, cls, **_):
        if cls.docstring and "{parameters}" in cls.docstring.value:
            cls.docstring.value = griffe.dynamic_import(cls.path).__doc__
