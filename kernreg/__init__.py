"""Kernel SVMs with any kernel, a choice of QP solvers, and a certificate for every answer."""

import sys

import lazy_loader

from kernreg._released import FormerModules

# pytest imports this package in every run, so nothing is loaded until it is used.
# The public names are listed in __init__.pyi.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = "0.2.0"

sys.meta_path.append(FormerModules())
