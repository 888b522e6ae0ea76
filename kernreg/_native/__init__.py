"""The compiled core. `core` is built from the C++ in this folder, and core.pyi describes it."""
