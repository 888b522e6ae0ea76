"""Checks for the tests of kernels, solvers and models. Each raises `AssertionError`."""

from kernreg.testing._agreement import assert_solvers_agree
from kernreg.testing._kernel_checks import check_kernel
from kernreg.testing._registration import registered
from kernreg.testing._solver_checks import check_solver

__all__ = ["assert_solvers_agree", "check_kernel", "check_solver", "registered"]
