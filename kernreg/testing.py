"""Checks for the tests of kernels, solvers and models. Each raises `AssertionError`."""

from kernreg._front.conformance.agreement import assert_solvers_agree
from kernreg._front.conformance.kernels import check_kernel
from kernreg._front.conformance.registration import registered
from kernreg._front.conformance.solvers import check_solver

__all__ = ["assert_solvers_agree", "check_kernel", "check_solver", "registered"]
