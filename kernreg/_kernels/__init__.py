"""The built-in kernels. They register like any other plugin's."""

from kernreg._contracts.hooks import Register, hookimpl

_KERNELS = {
    "linear": "polynomial:Linear",
    "poly": "polynomial:Polynomial",
    "fidelity": "polynomial:Fidelity",
    "sigmoid": "sigmoid:Sigmoid",
    "rbf": "radial:Gaussian",
    "exponential": "radial:Exponential",
}


@hookimpl
def register_kernels(register: Register) -> None:
    for name, path in _KERNELS.items():
        register(name, f"{__name__}.{path}")
