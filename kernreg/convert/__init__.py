"""Fitted models from and to scikit-learn and LIBSVM, and through them to ONNX, C and Java."""

from kernreg.convert._libsvm import read_libsvm, write_libsvm
from kernreg.convert._sklearn import from_sklearn, to_sklearn

__all__ = ["from_sklearn", "read_libsvm", "to_sklearn", "write_libsvm"]
