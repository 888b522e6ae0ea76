"""The built-in kernels. They register like any other plugin's."""

from kernreg._plugins.hooks import Register, hookimpl

_KERNELS = {
    "linear": "polynomial:Linear",
    "poly": "polynomial:Polynomial",
    "fidelity": "polynomial:Fidelity",
    "sigmoid": "sigmoid:Sigmoid",
    "rbf": "radial:Gaussian",
    "exponential": "radial:Exponential",
    "rational_quadratic": "radial:RationalQuadratic",
    "power": "radial:Power",
    "matern": "matern:Matern",
    "laplacian": "featurewise:Laplacian",
    "anova": "featurewise:Anova",
    "periodic": "featurewise:Periodic",
    "chi2": "histogram:ChiSquared",
    "intersection": "histogram:Intersection",
    "minmax": "histogram:MinMax",
    "overlap": "categorical:Overlap",
    "cosine": "angular:Cosine",
    "tanimoto": "angular:Tanimoto",
    "arccos": "angular:ArcCosine",
}


@hookimpl
def register_kernels(register: Register) -> None:
    for name, path in _KERNELS.items():
        register(name, f"{__name__}.{path}")
