"""The built-in backends. They register like any other plugin's."""

from kernreg._plugins.hooks import Register, hookimpl


@hookimpl
def register_solvers(register: Register) -> None:
    register("smo", f"{__name__}.smo:SMO")
    register("linear", f"{__name__}.linear:Linear")
    register("osqp", f"{__name__}.osqp_:OSQP")
    register("cvxopt", f"{__name__}.cvxopt_:Cvxopt")
