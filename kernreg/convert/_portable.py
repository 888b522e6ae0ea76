"""A model in LIBSVM's terms, which scikit-learn shares: what every conversion passes through."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError

from kernreg._base.errors import InputError
from kernreg._base.samples import Array, Samples
from kernreg._expansion.class_pairs import class_pairs, pairs_of_classes
from kernreg._kernel_api.adapters import Precomputed, get_kernel
from kernreg._kernel_api.cached.cached_kernel import Cached
from kernreg._kernel_api.internals import Internals
from kernreg._kernel_api.kernel import Kernel
from kernreg._matrices.kinds import expansion_of
from kernreg._plugins import registry
from kernreg._plugins.discovery import CORE
from kernreg._svm.classifiers import SVC, NuSVC
from kernreg._svm.estimator import KernelMachine
from kernreg._svm.fitted import model_of, set_fitted
from kernreg._svm.outliers import OneClassSVM
from kernreg._svm.regressors import SVR, NuSVR
from kernreg._training.model import Classes, Model

TYPES: dict[str, type[KernelMachine]] = {
    "c_svc": SVC,
    "nu_svc": NuSVC,
    "one_class": OneClassSVM,
    "epsilon_svr": SVR,
    "nu_svr": NuSVR,
}
KERNELS = {
    "linear": (),
    "poly": ("degree", "gamma", "coef0"),
    "rbf": ("gamma",),
    "sigmoid": ("gamma", "coef0"),
    "precomputed": (),
}


@dataclass(frozen=True, eq=False)
class Portable:
    """The layout is that of `Expansion`, with two exceptions.

    The classes may be in any order, and a positive value speaks for a pair's first class even
    where there are only two.
    """

    svm_type: str
    kernel: str
    parameters: dict[str, float]
    vectors: Samples
    support: Array
    class_sizes: Array
    coefficients: Array
    intercepts: Array
    classes: Array | None = None
    sigmoids: Array | None = None
    # What a model keeps of the LIBSVM file that it was read from.
    file_order: Array | None = None  # Of the classes. It settles tied votes.
    any_width: bool = False
    zero_based: bool = False

    @classmethod
    def of(cls, model: Any) -> Self:
        svm_type = type_of(type(model), TYPES, "kernreg")
        if not model.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(model).__name__} is not fitted. Call fit first.")
        expansion, own = model_of(model).expansion, model_of(model).classes
        kernel, vectors = _expressed(expansion.kernel), expansion.vectors
        if vectors.dtype.kind == "c":
            raise InputError(
                "This model cannot be converted: its samples are complex. Fit on their real and "
                "imaginary parts as columns, or store it with kernreg.save."
            )
        classes, sigmoids = getattr(model, "classes_", None), None
        if hasattr(model, "predict_proba") and len(model.probA_):
            sigmoids = np.array([model.probA_, model.probB_])
        signed = _sign(classes) * expansion.coefficients, _sign(classes) * model.intercept_
        decision = vectors, expansion.support, expansion.class_sizes, *signed
        return replace(
            cls(svm_type, *kernel, *decision, classes, sigmoids),
            file_order=own.libsvm_order if own else None,
            any_width=expansion.any_width,
            zero_based=expansion.zero_based,
        )

    def estimator(self, arguments: dict[str, Any], shape: tuple[int, int], source: str) -> Any:
        """The kernreg model. The classes must be sorted; `shape` is that of the training data."""
        kernel: Kernel = Precomputed()
        if self.kernel != "precomputed":
            kernel = get_kernel(f"{CORE}:{self.kernel}", **self.parameters)
        # So that a new fit does as the other tool would.
        arguments = arguments | {"indefinite": "auto" if kernel.valid else "keep"}
        classes = None
        if self.classes is not None:
            classes = Classes(self.classes, self.sigmoids, self.file_order)
            arguments["probability"] = self.sigmoids is not None
        counts = self.support.astype(np.int32), self.class_sizes.astype(np.int32)
        sign = _sign(self.classes)
        signed = sign * np.ascontiguousarray(self.coefficients), sign * self.intercepts
        of_file = {"any_width": self.any_width, "zero_based": self.zero_based}
        expansion = expansion_of(kernel, self.vectors, *counts, *signed, **of_file)
        route = f"converted from {source}, so it has no certificate"
        model = Model(expansion, *shape, None, classes, route, None)
        return set_fitted(TYPES[self.svm_type](**arguments), model)

    def with_weight_vectors(self, weights: Samples) -> Self:
        """The same linear model, with each output's weight vector as its one support vector.

        `weights` is scikit-learn's `coef_`. The vector of the pair i < j counts as one of class i.
        """
        k, outputs = len(self.class_sizes), np.arange(len(self.intercepts))
        coefficients = np.zeros((len(self.coefficients), len(outputs)))
        coefficients[class_pairs(k)[1] - 1 if k > 1 else 0, outputs] = _sign(self.classes)
        sizes = np.arange(k)[::-1] if k > 1 else np.ones(1, int)
        return replace(
            self, vectors=weights, support=outputs, class_sizes=sizes, coefficients=coefficients
        )

    def reordered(self, order: Array) -> Self:
        """The same model, with the class `order[c]` in the place c."""
        assert self.classes is not None
        k, groups = len(order), np.split(np.arange(len(self.support)), self.class_sizes.cumsum())
        blocks = []
        for place, own in enumerate(order):
            others = order[order != own]
            first_now = np.arange(k - 1) >= place
            signs = np.where(first_now == (own < others), 1.0, -1.0)
            rows = self.coefficients[np.ix_(others - (others > own), groups[own])]
            blocks.append(signs[:, None] * rows)
        i, j = (order[side] for side in class_pairs(k))
        pairs, signs = pairs_of_classes(k)[i, j - (j > i)], np.where(i < j, 1.0, -1.0)
        columns, sigmoids = np.concatenate([groups[own] for own in order]), self.sigmoids
        return replace(
            self,
            vectors=self.vectors if self.kernel == "precomputed" else self.vectors[columns],
            support=self.support[columns],
            class_sizes=self.class_sizes[order],
            coefficients=np.hstack(blocks),
            intercepts=signs * self.intercepts[pairs],
            classes=self.classes[order],
            sigmoids=None if sigmoids is None else sigmoids[:, pairs] * [signs**2, signs],
        )


def type_of(cls: type, types: dict[str, Any], library: str) -> str:
    """A subclass is refused, since it may predict in its own way."""
    for svm_type, known in types.items():
        if cls is known:
            return svm_type
    raise InputError(
        f"Expected {library}'s {', '.join(known.__name__ for known in types.values())}, and got "
        f"{cls.__module__.partition('.')[0]}'s {cls.__name__}."
    )


def _sign(classes: Array | None) -> float:
    return -1.0 if classes is not None and len(classes) == 2 else 1.0


def _expressed(kernel: Kernel) -> tuple[str, dict[str, float]]:
    """LIBSVM's name and parameters for a fitted kernel."""
    if isinstance(kernel, Cached):
        return _expressed(kernel.kernel)
    if type(kernel) is Precomputed:
        return "precomputed", {}
    known = {registry.find("kernel", f"{CORE}:{name}"): name for name in list(KERNELS)[:-1]}
    name, fields = known.get(type(kernel)), kernel.get_params(deep=False)
    if name is None:
        fault = "only the linear, poly, rbf and sigmoid kernels"
    elif fields.get("degree", 0) % 1:
        fault = "no fractional degree"
    elif np.ndim(fields.get("gamma", 0)):
        fault = "one gamma for all columns"
    elif fields.get("center") or Internals(kernel).is_precomputed:
        fault = 'neither center=True nor metric="precomputed"'
    else:
        return name, {
            key: (int if key == "degree" else float)(fields[key]) for key in KERNELS[name]
        }
    raise InputError(
        f"A model with the kernel {kernel!r} cannot be converted: LIBSVM and scikit-learn have "
        f'{fault}. Store it with kernreg.save, or fit on its matrix with kernel="precomputed".'
    )
