"""What is special about a model that another tool trained."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier

from kernreg._base.samples import Samples


def mark_converted(model: Any, route: str) -> None:
    """All that only a fit finds out is None."""
    unknown = ["certificate_", "fit_status_", "_mercer", "rank_", "n_iter_", "alpha_"]
    if is_classifier(model):
        unknown += ["class_weight_", "margin_", "slacks_", "primal_objective_"]
    vars(model).update(dict.fromkeys(unknown))
    model.solver_, model.route_ = "libsvm", route


def padded(table: Samples, width: int) -> Samples:
    """With columns of zeros up to `width`."""
    if not sparse.issparse(table):
        return np.pad(table, [(0, 0), (0, width - table.shape[1])])
    table = table.tocsr()
    return type(table)((table.data, table.indices, table.indptr), (table.shape[0], width))


def at_one_width(model: Any, X: Samples) -> tuple[Any, Samples]:
    """For a model from LIBSVM's file, where every column that is not mentioned is 0."""
    shape, width, expansion = np.shape(X), model.n_features_in_, model._expansion
    if len(shape) != 2 or shape[1] <= width:
        return model, padded(X, width) if sparse.issparse(X) and len(shape) == 2 else X
    wider = copy.copy(model)
    wider.n_features_in_ = shape[1]
    wider._expansion = replace(expansion, vectors=padded(expansion.vectors, shape[1]))
    return wider, X
