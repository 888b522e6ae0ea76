"""A `Portable` as a fitted estimator of `sklearn.svm`, which predicts with LIBSVM's own code."""

from typing import Any

import numpy as np
from scipy import sparse

from kernreg._base import foreign
from kernreg._base.samples import Array
from kernreg.convert._portable import TYPES, Portable

SKLEARN_TYPES = {name: foreign.svm_class(ours.__name__) for name, ours in TYPES.items()}


def in_sklearn(model: Portable, shape: tuple[int, int]) -> Any:
    """The classes must be sorted; `shape` is that of the training data."""
    theirs = SKLEARN_TYPES[model.svm_type](kernel=model.kernel, **model.parameters)
    vectors, coefficients = model.vectors, np.ascontiguousarray(model.coefficients)
    if sparse.issparse(vectors):
        vectors, coefficients = with_int32(vectors), _with_zeros_stored(coefficients)
    else:
        vectors = np.array(vectors, order="C")
    sign, sizes = -1.0 if len(model.class_sizes) == 2 else 1.0, model.class_sizes.astype(np.int32)
    theirs.support_, theirs.support_vectors_ = model.support.astype(np.int32), vectors
    theirs.dual_coef_, theirs.intercept_ = sign * coefficients, sign * model.intercepts
    theirs.shape_fit_, theirs.n_features_in_ = shape, shape[1]
    if model.classes is None:
        sizes = sizes.repeat(2)
    else:
        theirs.classes_ = model.classes
    sigmoids = np.empty((2, 0)) if model.sigmoids is None else np.ascontiguousarray(model.sigmoids)
    gamma = model.parameters.get("gamma", 0.0)
    foreign.write_svm(theirs, gamma, sigmoids, sizes, coefficients, model.intercepts)
    return theirs


def with_int32(matrix: Any) -> Any:
    """A CSR matrix with the only indices that scikit-learn's SVMs take."""
    indices = (part.astype(np.int32) for part in (matrix.indices, matrix.indptr))
    return sparse.csr_matrix((matrix.data, *indices), matrix.shape).sorted_indices()


def _with_zeros_stored(table: Array) -> Any:
    """scikit-learn hands LIBSVM the stored values as if they were the whole table."""
    height, width = table.shape
    indices = np.tile(np.arange(width), height), np.arange(height + 1) * width
    return sparse.csr_matrix((table.ravel(), *indices), table.shape)
