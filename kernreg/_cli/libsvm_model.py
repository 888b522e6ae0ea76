"""A model file of LIBSVM's `svm-train`, as a pipeline like those that `kernreg fit` saves."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import norm
from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer

from kernreg._tables import Preparation, Schema, Task, limits
from kernreg.convert import read_libsvm


def is_libsvm_model(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return b"svm_type" in file.read(16)
    except OSError:
        return False  # `load` says what is wrong with the path.


def libsvm_pipeline(path: Path) -> Pipeline:
    """As in `svm-predict`, nothing is scaled and features match by their index, from 0 up."""
    svm = read_libsvm(path, zero_based=True)
    width, labels = svm.n_features_in_, tuple(map(str, getattr(svm, "classes_", ())))
    task: Task = "regression" if is_regressor(svm) else "outliers"
    task = "classification" if is_classifier(svm) else task
    if svm.kernel == "precomputed":
        schema = Schema("precomputed", task, labels, n_features=width + 1, zero_based=True)
        serials = sparse.csr_array(np.arange(1.0, width + 1)[:, None])
        return make_pipeline(Preparation(schema, scale=False).fit(serials), svm)
    every_index = max(width, limits.FEATURE_INDEX + 1)
    schema = Schema("libsvm", task, labels, n_features=every_index, zero_based=True)
    step = Preparation(schema, scale=False).fit(sparse.csr_array((1, every_index)))
    narrow = FunctionTransformer(_rest_in_one_column, kw_args={"width": width})
    return make_pipeline(step, narrow, svm)


def _rest_in_one_column(X: Any, width: int) -> Any:
    """Features beyond the model's are 0 in every support vector, so only their length counts."""
    return sparse.hstack([X[:, :width], norm(X[:, width:], axis=1)[:, None]], format="csr")
