"""Model files of LIBSVM."""

import os
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from kernreg._base.atomic import as_path, replacing
from kernreg._base.errors import InputError
from kernreg._base.samples import Array
from kernreg._svm.any_width import padded
from kernreg._svm.wrappers import unwrap
from kernreg.convert._agreement import Trial, exported
from kernreg.convert._in_sklearn import in_sklearn
from kernreg.convert._libsvm_text import LARGEST_INTEGER, Reader, lines_of
from kernreg.convert._portable import Portable


def read_libsvm(
    path: str | os.PathLike[str], *, n_features: int | None = None, zero_based: bool = False
) -> BaseEstimator:
    """Return a kernreg model that predicts as LIBSVM does with a model file.

    The file does not say how the model was trained. So the result has no certificate, and
    arguments such as `C` have their defaults.

    Parameters
    ----------
    path : str or path
        A file that `svm-train` or `svm_save_model` wrote.
    n_features : int, optional
        The number of columns, which the file does not hold. By default the model takes samples
        of any width from its largest index up, and narrower ones if they are sparse.
    zero_based : bool, default=False
        Whether the index 0 is the first column even if the file does not mention it. Otherwise
        the index 1 is, unless 0 occurs.

    Returns
    -------
    estimator
        An `SVC`, `NuSVC`, `SVR`, `NuSVR` or `OneClassSVM`.

    Raises
    ------
    InputError
        If the file is unreadable, damaged or too large; the message names the line. Also if
        rounding would make the predictions differ from LIBSVM's.

    Examples
    --------
    >>> import kernreg
    >>> kernreg.convert.write_libsvm(kernreg.SVC().fit([[0], [1]], [3, 7]), "svm.model")
    >>> kernreg.convert.read_libsvm("svm.model").predict([[0.9]]).tolist()
    [7]
    """
    path = as_path(path, "read_libsvm(path)")
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a regular file. Name a model file of LIBSVM.")
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            found = Reader(file, str(path), path.stat().st_size).read(zero_based)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    precomputed = found.kernel == "precomputed"
    least = int(found.support.max(initial=0)) + 1 if precomputed else found.vectors.shape[1]
    width = least if n_features is None else n_features
    if not (isinstance(width, int | np.integer) and least <= width <= LARGEST_INTEGER):
        raise InputError(f"n_features must be a whole number from {least} up, not {width!r}.")
    if not precomputed:
        vectors = padded(found.vectors, int(width))
        mostly_filled = 4 * vectors.nnz >= vectors.shape[0] * width
        found = replace(found, vectors=vectors.toarray() if mostly_filled else vectors)
    if found.classes is not None:
        order = found.classes.argsort()
        found = replace(found.reordered(order), file_order=order.argsort())
    found = replace(found, any_width=n_features is None)
    shape = int(width) if precomputed else max(len(found.support), 1), int(width)
    if not precomputed:
        _require_agreement(found)
    return found.estimator({"kernel": found.kernel, **found.parameters}, shape, "LIBSVM")


def _require_agreement(model: Portable) -> None:
    """Check on the columns in use, since a small file may have an index in the billions."""
    if sparse.issparse(vectors := model.vectors):
        used, columns = np.unique(vectors.indices, return_inverse=True)
        shape = vectors.shape[0], max(len(used), 1)
        model = replace(
            model, vectors=type(vectors)((vectors.data, columns, vectors.indptr), shape)
        )
    shape = max(len(model.support), 1), model.vectors.shape[1]
    ours = model.estimator({"kernel": model.kernel, **model.parameters}, shape, "LIBSVM")
    Trial(in_sklearn(model, shape), model).require_agreement(ours)


def write_libsvm(
    model: BaseEstimator, path: str | os.PathLike[str], *, zero_based: bool | None = None
) -> None:
    r"""Write a fitted model as a file for `svm-predict` and LIBSVM's other runtimes.

    Parameters
    ----------
    model : estimator
        One of the five estimators with the linear, poly (of a whole degree), rbf, sigmoid or
        precomputed kernel. It may be repaired or low-rank. Labels must be 32-bit whole numbers.
        Of a search, the best estimator is written.
    path : str or path
        The file to write. One that is there already is replaced whole or not at all.
    zero_based : bool, optional
        Whether the first column has the index 0. By default it has the index 1, except in a model
        from `read_libsvm`, which keeps the indices that it had.

    Raises
    ------
    InputError
        If LIBSVM cannot express the model or would predict otherwise with it, or if the file
        cannot be written.

    Examples
    --------
    >>> import kernreg
    >>> kernreg.convert.write_libsvm(kernreg.SVC().fit([[0], [1]], [3, 7]), "svm.model")
    >>> with open("svm.model") as file:
    ...     file.readline()
    'svm_type c_svc\n'
    """
    path, inner = as_path(path, "write_libsvm(model, path)"), unwrap(model)
    if inner.prefix:
        raise InputError(
            "A LIBSVM file holds the SVM alone, and no steps around it. Pass the SVM, such as "
            "pipeline[-1], and apply those steps yourself when you predict."
        )
    portable = exported(inner.svm)
    if len(portable.class_sizes) > 2 and inner.svm.break_ties:
        raise InputError(
            "LIBSVM has no break_ties: it gives a tied vote to the first class. Accept that with "
            "set_params(break_ties=False), or use to_sklearn."
        )
    if zero_based is not None:
        portable = replace(portable, zero_based=zero_based)
    if portable.classes is not None:
        portable = replace(portable, classes=_whole_labels(portable.classes))
        if portable.file_order is not None:
            portable = portable.reordered(portable.file_order)
    with replacing(path) as file:
        file.writelines(line.encode() for line in lines_of(portable))


def _whole_labels(classes: Array) -> Array:
    labels: list[Any] = classes.tolist()
    for label in labels:
        whole = classes.dtype.kind not in "mM" and isinstance(label, Real) and label % 1 == 0
        if not (whole and -LARGEST_INTEGER - 1 <= label <= LARGEST_INTEGER):
            raise InputError(
                f"LIBSVM's labels are 32-bit whole numbers, so it cannot hold {label!r}. Number "
                "the classes, as LabelEncoder does, and fit again; or use to_sklearn."
            )
    return classes.astype(int)
