"""Samples for a model from LIBSVM's file, where every column that is not mentioned is 0."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from kernreg._base.samples import Samples
from kernreg._training.model import Model


def padded(table: Samples, width: int) -> Samples:
    """With columns of zeros up to `width`."""
    if not sparse.issparse(table):
        return np.pad(table, [(0, 0), (0, width - table.shape[1])])
    table = table.tocsr()
    return type(table)((table.data, table.indices, table.indptr), (table.shape[0], width))


def at_one_width(model: Model, X: Samples) -> tuple[Model, Samples]:
    """The model and the samples, with the narrower of them padded."""
    shape, width, expansion = np.shape(X), model.n_features or 0, model.expansion
    if len(shape) != 2 or shape[1] <= width:
        return model, padded(X, width) if sparse.issparse(X) and len(shape) == 2 else X
    wider = replace(expansion, vectors=padded(expansion.vectors, shape[1]))
    return replace(model, expansion=wider, n_features=shape[1]), X
