"""The text of a LIBSVM model file: lines of a keyword and its values, then the support vectors."""

import math
import re
from array import array
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, TextIO

import numpy as np
from scipy import sparse

from kernreg._base.errors import InputError
from kernreg._base.samples import Array
from kernreg.convert._portable import KERNELS, TYPES, Portable

FILE_BYTES, LINE_CHARACTERS = 2**31, 2**26
MOST_CLASSES, LARGEST_INTEGER = 2000, 2**31 - 1

_KERNEL_WORDS = {"polynomial" if name == "poly" else name: name for name in KERNELS}
_KEYWORDS = (
    *("svm_type", "kernel_type", "degree", "gamma", "coef0", "nr_class", "total_sv", "rho"),
    *("label", "probA", "probB", "prob_density_marks", "nr_sv"),
)
_NUMBER = r"[-+.0-9eE]++"
_NOT_FINITE = {"inf", "-inf", "nan", "-nan", "-nan(ind)"}  # As C libraries print them.
_SHOWN = 40
_NAME_A_MODEL = "Name a whole model file, as LIBSVM's svm-train or svm_save_model wrote it."


def lines_of(model: Portable) -> Iterator[str]:
    """Numbers are written in full, so they are read back exactly."""
    header: dict[str, Any] = {
        "svm_type": model.svm_type,
        "kernel_type": next(word for word, name in _KERNEL_WORDS.items() if name == model.kernel),
        **model.parameters,
        "nr_class": max(len(model.class_sizes), 2),
        "total_sv": len(model.support),
        "rho": 0.0 - model.intercepts,
    }
    if model.classes is not None:
        header["label"] = model.classes
        if model.sigmoids is not None:
            header["probA"], header["probB"] = model.sigmoids
        header["nr_sv"] = model.class_sizes
    for keyword, values in header.items():
        yield " ".join([keyword, *map(str, np.atleast_1d(values).tolist())]) + "\n"
    yield "SV\n"
    for coefficients, entries in zip(model.coefficients.T, _entries(model), strict=True):
        yield " ".join([*map(str, coefficients.tolist()), *entries]) + " \n"


def _entries(model: Portable) -> Iterator[list[str]]:
    if model.kernel == "precomputed":
        yield from ([f"0:{row + 1}"] for row in model.support)
        return
    vectors, first = sparse.csr_array(model.vectors), 0 if model.zero_based else 1
    for row in range(vectors.shape[0]):
        span = slice(*vectors.indptr[row : row + 2])
        entries = dict(
            zip(vectors.indices[span].tolist(), vectors.data[span].tolist(), strict=True)
        )
        if row == 0:  # The format has no other place for the number of features, or the index base.
            entries.setdefault(vectors.shape[1] - 1, 0)
            if model.zero_based:
                entries.setdefault(0, 0)
        yield [f"{column + first}:{value}" for column, value in sorted(entries.items())]


class Reader:
    """Memory is taken for what has been read, never for a size that the file declares."""

    def __init__(self, file: TextIO, name: str, size: int) -> None:
        self.name, self.size, self.number = name, size, 0
        self.lines = self._lines(file)
        self.header: dict[str, tuple[int, list[str]]] = {}

    def read(self, zero_based: bool) -> Portable:
        self._read_header()
        svm_type = self._word("svm_type", TYPES)
        kernel = _KERNEL_WORDS[self._word("kernel_type", _KERNEL_WORDS)]
        parameters = {name: self._parameter(name) for name in KERNELS[kernel]}
        classifies = svm_type.endswith("svc")
        if classifies and self._words("nr_class", 1) == ["1"]:
            advice = "It always predicts that label. Train on two classes or more."
            raise self._fault("the model was trained on one class only", "nr_class", advice)
        k = int(self._whole("nr_class", 1, 2, MOST_CLASSES if classifies else 2)[0])
        total, pairs = self._whole("total_sv", 1, 0), k * (k - 1) // 2
        if self.size > FILE_BYTES:
            raise self._fault(f"the file passes the limit of {FILE_BYTES:,} bytes", "total_sv")
        if 2 * (k - 1) * total[0] > self.size:
            raise self._fault(f"the file is too short for {total[0]} support vectors", "total_sv")
        if not _NOT_FINITE.isdisjoint(self._words("rho", pairs)):
            advice = (
                "LIBSVM writes that for a class of weight 0, and when its training fails. "
                "Train again without that class's rows, or on scaled data."
            )
            raise self._fault("rho, the intercept, is not finite", "rho", advice)
        intercepts = 0.0 - self._numbers("rho", pairs)
        classes, sizes, sigmoids = None, total, None
        if classifies:
            classes = self._whole("label", k, -LARGEST_INTEGER - 1)
            if len(set(classes)) < k:
                raise self._fault("a label occurs twice", "label")
            if (sizes := self._whole("nr_sv", k, 0)).sum() != total[0]:
                raise self._fault(f"nr_sv does not add up to total_sv, {total[0]}", "nr_sv")
            if self.header.keys() & {"probA", "probB"}:
                sigmoids = np.array([self._numbers(key, pairs) for key in ("probA", "probB")])
        coefficients, vectors = self._read_vectors(int(total[0]), k - 1, kernel == "precomputed")
        zero_based = zero_based or not vectors.indices.all()
        if not zero_based:
            shape = vectors.shape[0], max(vectors.shape[1] - 1, 1)
            vectors = sparse.csr_array((vectors.data, vectors.indices - 1, vectors.indptr), shape)
        support = np.arange(total[0])
        if kernel == "precomputed":
            support, vectors = vectors.data.astype(int) - 1, np.empty((0, 0))
        decision = vectors, support, sizes, coefficients, intercepts
        model = Portable(svm_type, kernel, parameters, *decision, classes, sigmoids)
        return replace(model, zero_based=zero_based)

    def _lines(self, file: TextIO) -> Iterator[str]:
        # The first line is short, so a large file of another kind is refused at once.
        while line := file.readline(LINE_CHARACTERS + 1 if self.header else 1000):
            self.number += 1
            if len(line) > LINE_CHARACTERS:
                raise self._fault(f"the line passes the limit of {LINE_CHARACTERS:,} characters")
            if not line.isspace():
                yield line

    def _fault(self, what: str, keyword: str = "", advice: str = _NAME_A_MODEL) -> InputError:
        number = self.header[keyword][0] if keyword else max(self.number, 1)
        return InputError(f"{self.name}, line {number}: {what}. {advice}")

    def _read_header(self) -> None:
        for line in self.lines:
            keyword, *words = line.split(maxsplit=MOST_CLASSES**2 // 2)
            if keyword == "SV" and not words:
                return
            if keyword == "solver_type":
                raise self._fault("this is a model of LIBLINEAR, which has no support vectors")
            if keyword not in _KEYWORDS:
                raise self._fault(f"{keyword[:_SHOWN]!r} is not a keyword of a LIBSVM model")
            if keyword in self.header:
                raise self._fault(f"{keyword} occurs twice")
            self.header[keyword] = self.number, words
        raise self._fault('the file ends before the line "SV"')

    def _words(self, keyword: str, expected: int) -> list[str]:
        if keyword not in self.header:
            raise self._fault(f"the header ends without {keyword}")
        if len(words := self.header[keyword][1]) != expected:
            raise self._fault(f"{keyword} has {len(words)} values, and needs {expected}", keyword)
        return words

    def _word(self, keyword: str, choices: Any) -> str:
        (word,) = self._words(keyword, 1)
        if word not in choices:
            raise self._fault(f"{word[:_SHOWN]!r} is none of {', '.join(choices)}", keyword)
        return word

    def _numbers(self, keyword: str, expected: int, low: float = -math.inf) -> Array:
        words = self._words(keyword, expected)
        if (numbers := _finite(words)) is None or (numbers < low).any():
            bound = f" from {low} up" if math.isfinite(low) else ""
            shown = " ".join(words[:_SHOWN])[:_SHOWN]
            raise self._fault(f"{keyword} needs finite numbers{bound}, not {shown!r}", keyword)
        return numbers

    def _whole(self, keyword: str, expected: int, low: int, high: int = LARGEST_INTEGER) -> Array:
        numbers = self._numbers(keyword, expected, low)
        if (numbers % 1).any() or (numbers > high).any():
            raise self._fault(f"{keyword} needs whole numbers up to {high:,}", keyword)
        return numbers.astype(int)

    def _parameter(self, name: str) -> float:
        if name == "degree":
            return int(self._whole(name, 1, 0)[0])
        return float(self._numbers(name, 1, 0 if name == "gamma" else -math.inf)[0])

    def _read_vectors(self, total: int, leading: int, serial: bool) -> tuple[Array, Any]:
        layout = re.compile(rf"(?:\s*+{_NUMBER}){{{leading}}}(?:\s++[0-9]++:{_NUMBER})*+\s*+")
        coefficients, entries, starts = array("d"), array("d"), array("q", [0])
        endings: list[str] = []
        for line in self.lines:
            if len(starts) > total:
                raise self._fault(f"there are more support vectors than total_sv, {total}")
            endings.append(line.rsplit(maxsplit=1)[-1])
            if line[-1] != "\n" and not _is_complete(endings, line[-1].isspace()):
                advice = "If it is whole, add a line break at its end; otherwise copy it again."
                raise self._fault("the file ends within a line, so it may be cut short", "", advice)
            numbers = _finite(line.replace(":", " ").split()) if layout.fullmatch(line) else None
            if numbers is None:
                raise self._fault(
                    f"a support vector is {leading} coefficient{'s' * (leading > 1)} and then "
                    f"index:value pairs, all finite, not {line[:_SHOWN].strip()!r}"
                )
            indices, values = numbers[leading::2], numbers[leading + 1 :: 2]
            if (indices[1:] <= indices[:-1]).any() or (indices[-1:] > LARGEST_INTEGER).any():
                raise self._fault(f"indices must rise, and stay within {LARGEST_INTEGER:,}")
            if serial and not (indices.tolist() == [0] and _is_serial(values[0])):
                raise self._fault("a precomputed kernel's support vector is 0:serial_number")
            coefficients.frombytes(numbers[:leading].tobytes())
            entries.frombytes(numbers[leading:].tobytes())
            starts.append(len(entries) // 2)
        if len(starts) <= total:
            raise self._fault(f"the file ends after {len(starts) - 1} of {total} support vectors")
        indices, values = np.reshape(entries, (-1, 2)).T
        columns = indices.astype(np.int32)
        shape = total, int(columns.max(initial=0)) + 1
        vectors = sparse.csr_array((values.copy(), columns, starts), shape)
        return np.reshape(coefficients, (total, leading)).T, vectors


def _is_complete(endings: list[str], has_space: bool) -> bool:
    """Whether a last line without a line break shows that nothing is missing from it.

    `endings` holds each line's last index:value. The last line must reach the index at which most
    lines end and none goes on. Its value must be followed by a space, or have as many digits as
    the others there. A serial number, which has the index 0, has no such fixed length.
    """
    *others, (index, _, value) = (ending.partition(":") for ending in endings)
    alike = [text for at, _, text in others if at == index]
    highest = max((float(at) for at, colon, _ in others if colon), default=None)
    if 2 * len(alike) <= len(others) or float(index) != highest:
        return False
    if has_space or index == "0":
        return has_space
    most_decimals, most_digits = np.max([_lengths(text) for text in alike], axis=0)
    decimals, digits = _lengths(value)
    return bool(0 < most_decimals <= decimals or digits >= min(most_digits, 15))


def _lengths(number: str) -> tuple[int, int]:
    """How many decimals and how many significant digits a number is written with."""
    whole, _, decimals = number.lower().partition("e")[0].partition(".")
    return len(decimals), len((whole + decimals).lstrip("+-0"))


def _finite(words: list[str]) -> Array | None:
    try:
        numbers = np.array(words, dtype=float)
    except ValueError:
        return None
    return numbers if np.isfinite(numbers).all() else None


def _is_serial(value: float) -> bool:
    return 1 <= value <= LARGEST_INTEGER and value % 1 == 0
