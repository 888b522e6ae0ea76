"""The first step of a pipeline: imputing, scaling and encoding, all by scikit-learn."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler
from sklearn.utils.validation import check_is_fitted

from kernreg._tables.schema import Schema


class Preparation(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns the `X` of a `TrainingSet` or a `Batch` into what a kernel takes.

    A table gives a dense array, numbers first and then categories. A text column gives a list
    of strings. LIBSVM data stays sparse unless `schema.dense`. Of a kernel matrix, the columns
    are those of the rows that were fitted, whose numbers are `serials_`.

    Once fitted, `imputer_`, `scaler_` and `encoder_` are scikit-learn transformers or `None`, and
    `lowest_` and `highest_` give the range of each column of `numbers`, unless those are sparse.
    """

    lowest_: Any = None
    highest_: Any = None

    def __init__(self, schema: Schema, scale: bool = True) -> None:
        self.schema = schema
        self.scale = scale

    def fit(self, X: Any, y: object = None) -> Self:
        """Learn medians, scales and categories from these rows alone."""
        self.imputer_, self.scaler_, self.encoder_ = self.new_transformers()
        if self.schema.kind == "precomputed":
            self.serials_ = X[:, [0]].toarray().ravel()
        elif self.schema.kind == "libsvm" or self.schema.numeric:
            numbers = self.numbers(X)
            numbers = numbers if self.imputer_ is None else self.imputer_.fit_transform(numbers)
            if self.scaler_ is not None:
                self.scaler_.fit(numbers)
            if isinstance(numbers, np.ndarray):
                self.lowest_, self.highest_ = numbers.min(axis=0), numbers.max(axis=0)
        if self.encoder_ is not None:
            self.encoder_.fit(self._categories(X))
        return self

    def transform(self, X: Any) -> Any:
        """Return one prepared row for each row of `X`."""
        check_is_fitted(self)
        if self.schema.kind == "text":
            return [str(text) for text in X[self.schema.inputs[0]]]
        if self.schema.kind == "precomputed":
            return X[:, self.serials_.astype(np.intp)].toarray()
        blocks = []
        if self.schema.kind == "libsvm" or self.schema.numeric:
            numbers = self.numbers(X)
            numbers = numbers if self.imputer_ is None else self.imputer_.transform(numbers)
            blocks.append(numbers if self.scaler_ is None else self.scaler_.transform(numbers))
        if self.encoder_ is not None:
            blocks.append(encoded := self.encoder_.transform(self._categories(X)))
            if self.schema.marks_unseen:
                # All zeros would lie between the known categories, and so look the most usual.
                unseen = len(self.schema.categorical) - encoded.sum(axis=1, keepdims=True)
                blocks.append(np.sqrt(unseen))
        is_libsvm = self.schema.kind == "libsvm"
        return blocks[0] if is_libsvm else np.ascontiguousarray(np.hstack(blocks))

    def new_transformers(self) -> tuple[Any, Any, Any]:
        """Return the unfitted imputer, scaler and encoder, with `None` for any not needed."""
        imputer = scaler = encoder = None
        if self.schema.numeric:
            # A column can be empty within one fold, and must keep its place.
            imputer = SimpleImputer(strategy="median", keep_empty_features=True)
        if self.scale and (self.schema.numeric or self.schema.kind == "libsvm"):
            # Centring would fill in the zeros of sparse data.
            centred = self.schema.numeric or self.schema.dense
            scaler = StandardScaler() if centred else MaxAbsScaler()
        if self.schema.categorical:
            encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        return imputer, scaler, encoder

    @property
    def known_categories(self) -> dict[str, list[str]]:
        """The categories seen in training, by column. "" stands for a missing value."""
        found = [] if self.encoder_ is None else self.encoder_.categories_
        return {name: c.tolist() for name, c in zip(self.schema.categorical, found, strict=True)}

    def numbers(self, X: Any) -> Any:
        """Return the number columns that are in use, neither filled nor scaled."""
        if self.schema.kind == "libsvm":
            if self.schema.unused:
                X = X[:, np.delete(np.arange(X.shape[1]), self.schema.unused)]
            return X.toarray() if self.schema.dense else X
        return X[list(self.schema.numeric)].to_numpy(dtype=np.float64)

    def _categories(self, X: Any) -> Any:
        return X[list(self.schema.categorical)].to_numpy(dtype=object)
