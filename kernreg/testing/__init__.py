"""Checks for the tests of kernels, solvers and machines. Each raises `AssertionError`."""

from kernreg.testing._agreement import assert_solvers_agree
from kernreg.testing._kernel_checks import check_kernel
from kernreg.testing._machine_checks import check_machine
from kernreg.testing._registration import registered
from kernreg.testing._solver_checks import check_solver

__all__ = ["assert_solvers_agree", "check_kernel", "check_machine", "check_solver", "registered"]
