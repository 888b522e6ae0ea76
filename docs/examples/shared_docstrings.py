"""Gives the API page the docstrings that are put together when kernreg is imported."""

import griffe


class SharedDocstrings(griffe.Extension):
    def on_instance(self, *, obj, **_):
        is_documented = (obj.is_class or obj.is_function) and obj.docstring
        if is_documented and "\n{parameters}" in obj.docstring.value:
            obj.docstring.value = griffe.dynamic_import(obj.path).__doc__
