"""A small model of every kind that a file can hold.

Run as a script, this adds the files that are missing. Those that exist stand for files that
users hold: never write them again, and never change the queries.
"""

import json
from collections import Counter
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import networkx as nx
import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import svm
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, StandardScaler

import kernreg
from kernreg import SVC, SVR, NuSVC, NuSVR, OneClassSVM, get_kernel
from kernreg._tables import Preparation, Schema

VERSION_1, VERSION_2, VERSION_3 = (Path(__file__).with_name(f"version{n}") for n in (1, 2, 3))
TRAINING, QUERIES = 24, 10


@dataclass
class Overlap(kernreg.Kernel):
    """exp(-scale * the number of items that only one of two collections has)"""

    scale: float = 0.3

    def gram(self, X, Z):
        return np.exp(-self.scale * np.array([[len(set(x) ^ set(z)) for z in Z] for x in X]))


def register():
    kernreg.register_kernel("overlap", Overlap)


# From a formula, since a NumPy release may change a generator's stream.
X = np.sin(np.arange(3.0 * (TRAINING + QUERIES)) ** 2).reshape(-1, 3).round(6)
TARGET = (X[:, 0] + X[:, 1] ** 2)[:TRAINING]
TWO = np.where(TARGET > 0.4, "yes", "no")
THREE = np.digitize(TARGET, [0.1, 0.9])
WIDE = sparse.csr_array(np.kron(np.maximum(X, 0), np.eye(1, 20)))
FRAME = pd.DataFrame(X, columns=["länge", "width", "depth"])
TABLE = FRAME.assign(width=FRAME.width.where(X[:, 2] < 0.8), c=np.where(X[:, 2] > 0, "a", "b"))
CODES = [[int(4 * abs(value)) for value in np.tile(row, 3)[: 4 + i % 5]] for i, row in enumerate(X)]
WORDS = ["".join("ACGTT"[code] for code in codes) for codes in CODES]
SERIES = [np.cumsum(codes) / 4 for codes in CODES]
BUILT_INS = (
    *("anova", "arccos", "chi2", "cosine", "intersection", "laplacian", "matern", "periodic"),
    *("power", "rational_quadratic", "tanimoto"),
)
INPUTS = ("länge", "width", "depth", "c")


def table_step(task, labels=()):
    return Preparation(Schema("table", task, labels, (*INPUTS, "y"), INPUTS, ("c",), "y"))


def scaled_target(regressor):
    return TransformedTargetRegressor(regressor=regressor, transformer=StandardScaler())


def algebra():
    radial, centred = get_kernel("rbf", gamma="scale"), get_kernel("poly", center=True)
    return 2 * radial.on_columns([0, 2]) + (get_kernel("linear") + 1) ** 2 * centred.normalized()


def poly(**arguments):
    return SVC(kernel="poly", degree=1.5, gamma=1.0, **arguments)


# Each kind: what makes the model, its samples (training rows, then queries), and its target.
KINDS = {
    "svc": (lambda: SVC(class_weight={0: 2.0, 2: 0.5}), X, THREE),
    "nu_svc": (lambda: NuSVC(nu=0.3, kernel="exponential"), FRAME, TWO),
    "svr": (lambda: SVR(kernel="linear", solver=kernreg.get_solver("smo")), X, TARGET),
    "nu_svr": (lambda: NuSVR(kernel=get_kernel("poly", center=True)), X, TARGET),
    "one_class_svm": (lambda: OneClassSVM(nu=0.2), X, None),
    "hard_margin": (lambda: SVC(C=np.inf, gamma=np.float32(2)), X, TWO),
    "no_support": (lambda: SVR(epsilon=10), X, TARGET),
    "sparse": (lambda: SVC(), WIDE, THREE),
    "sparse_linear": (lambda: SVR(kernel="linear"), sparse.csr_matrix(WIDE), TARGET),
    "complex": (lambda: SVC(kernel="fidelity"), X + 1j * X[::-1], TWO),
    "precomputed": (lambda: SVC(kernel="precomputed"), X @ X[:TRAINING].T, THREE),
    "distances": (
        lambda: SVC(kernel_params={"metric": "precomputed"}),
        cdist(X, X[:TRAINING]),
        TWO,
    ),
    "flipped": (lambda: poly(indefinite="flip"), X, THREE),
    "clipped": (lambda: SVC(kernel="sigmoid", indefinite="clip"), X, TWO),
    "shifted": (lambda: poly(indefinite="shift"), X, TWO),
    "kept": (lambda: poly(indefinite="keep"), X, TWO),
    "low_rank": (lambda: SVC(rank=8, random_state=np.random.default_rng(1)), X, THREE),
    "strings": (lambda: SVC(kernel="local:overlap"), WORDS, TWO.astype(object)),
    "ragged": (lambda: SVR(kernel=Overlap(0.1)), SERIES, TARGET),
    "objects": (
        lambda: OneClassSVM(kernel="local:overlap"),
        [(tuple, set, frozenset, bytes, Counter)[i % 5](codes) for i, codes in enumerate(CODES)],
        None,
    ),
    "algebra": (lambda: SVC(kernel=algebra(), solver=kernreg.get_solver("osqp")), X, THREE),
    "cached": (
        lambda: SVC(kernel=kernreg.Cached(Overlap()), solver=kernreg.get_solver("cvxopt")),
        WORDS,
        TWO,
    ),
    "other_built_ins": (lambda: SVR(kernel=sum(map(get_kernel, BUILT_INS))), np.abs(X), TARGET),
    "sequence_plugin": (
        lambda: SVC(kernel=sum(map(get_kernel, ("spectrum", "mismatch", "weighted_degree")))),
        WORDS,
        THREE,
    ),
    "timeseries_plugin": (
        lambda: SVC(kernel=get_kernel("dtw", window=2) + get_kernel("gak"), indefinite="flip"),
        SERIES,
        TWO,
    ),
    "scalers": (
        lambda: make_pipeline(
            MinMaxScaler((-1, 2), clip=True).set_output(transform="pandas"),
            "passthrough",
            StandardScaler(with_std=False),
            MaxAbsScaler(),
            SVC(),
        ),
        FRAME,
        TWO,
    ),
    "table": (
        lambda: make_pipeline(table_step("classification", ("no", "yes")), SVC()),
        TABLE,
        TWO,
    ),
    "table_regression": (
        lambda: make_pipeline(table_step("regression"), scaled_target(NuSVR())),
        TABLE,
        100 * TARGET,
    ),
    "libsvm_text": (
        lambda: make_pipeline(
            Preparation(Schema("libsvm", "outliers", n_features=60)), OneClassSVM()
        ),
        WIDE,
        None,
    ),
    "text_column": (
        lambda: make_pipeline(
            Preparation(Schema("text", "regression", (), ("dna", "y"), ("dna",), (), "y")),
            scaled_target(SVR(kernel="local:overlap")),
        ),
        pd.DataFrame({"dna": WORDS}),
        TARGET,
    ),
}


@dataclass
class Converted:
    model: object
    convert: object

    def fit(self, samples, target):
        return self.convert(self.model.fit(samples, target))


def through_libsvm(model):
    with TemporaryDirectory() as folder:
        kernreg.convert.write_libsvm(model, path := Path(folder, "model"))
        path.write_text(path.read_text().replace("label 0 1 2", "label 7 -2 4"))
        return kernreg.convert.read_libsvm(path)


def on_named_columns():
    numbers, categories = get_kernel("rbf", gamma=[0.5, 2.0]), get_kernel("kernreg-svm:overlap")
    return numbers.on_columns(["länge", "depth"]) + categories.on_columns(["c", "width"])


def on_graphs():
    return get_kernel("weisfeiler_lehman", iterations=2) + get_kernel("shortest_path")


# What version 2 added.
LATER_KINDS = {
    "probabilities": (lambda: SVC(probability=True), X, THREE),
    "from_sklearn": (lambda: Converted(svm.NuSVR(), kernreg.convert.from_sklearn), X, TARGET),
    "from_libsvm": (lambda: Converted(SVC(probability=True), through_libsvm), X, THREE),
    "linear_far_from_zero": (lambda: SVC(kernel="linear"), X + 1e9, THREE),
    "unchecked": (lambda: poly(mercer_check=False), abs(X), TWO),
    "approximate": (lambda: poly(indefinite="flip", rank=8), X, TWO),
    "working_sets": (lambda: SVC(solver="osqp", working_set=8, gamma=[0.5, 1, 2]), X, TWO),
    "named_columns": (lambda: SVC(kernel=on_named_columns()), TABLE, TWO),
    "graph_plugin": (
        lambda: SVC(kernel=on_graphs()),
        [nx.convert_node_labels_to_integers(nx.Graph(pairwise(codes))) for codes in CODES],
        TWO,
    ),
    "libsvm_text_unused": (
        lambda: make_pipeline(
            Preparation(Schema("libsvm", "regression", n_features=60, unused=(20,))), SVR()
        ),
        WIDE,
        TARGET,
    ),
    "libsvm_text_precomputed": (
        lambda: make_pipeline(
            Preparation(Schema("precomputed", "regression", n_features=TRAINING + 1)),
            SVR(kernel="precomputed"),
        ),
        sparse.csr_array(np.c_[np.arange(len(X)) + 1, X @ X[:TRAINING].T]),
        TARGET,
    ),
}

DAYS = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta([c[0] for c in CODES], "D"))
CALENDAR = pd.DataFrame(
    {"stamp": DAYS, "day": DAYS.dt.date, "week": DAYS.dt.to_period("W"), "bin": pd.cut(X[:, 0], 3)}
)
# What version 3 added.
NEWEST_KINDS = {
    "minmax": (lambda: SVC(kernel="minmax"), abs(X), THREE),
    "calendar": (lambda: SVC(kernel="kernreg-svm:overlap"), CALENDAR, TWO),
}
ALL_KINDS = KINDS | LATER_KINDS | NEWEST_KINDS


def stored(kind):
    folder = VERSION_1 if kind in KINDS else VERSION_2 if kind in LATER_KINDS else VERSION_3
    return folder / f"{kind}.krm"


def recorded(kind):
    """What the stored model answered when it was saved."""
    return json.loads(stored(kind).with_suffix(".json").read_text())


@cache
def fitted(kind):
    make, samples, target = ALL_KINDS[kind]
    return make().fit(samples[:TRAINING], target)


def queries(kind):
    return ALL_KINDS[kind][1][TRAINING:]


def decisions(model, samples):
    return getattr(model, "decision_function", model.predict)(samples)


def machine(model):
    model = model[-1] if isinstance(model, Pipeline) else model
    return getattr(model, "regressor_", model)


if __name__ == "__main__":
    register()
    for kind in NEWEST_KINDS:
        if not (path := stored(kind)).exists():
            model, samples = fitted(kind), queries(kind)
            kernreg.save(model, path)
            expected = {
                "decisions": decisions(model, samples),
                "predictions": model.predict(samples),
            }
            if hasattr(model, "predict_proba"):
                expected["probabilities"] = model.predict_proba(samples)
            text = json.dumps({key: values.tolist() for key, values in expected.items()})
            path.with_suffix(".json").write_text(text + "\n")
