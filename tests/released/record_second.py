"""What the second release stored.

Run as a script under commit 9ed8c21, this wrote the folder `second`. Its files stand for what
users hold, so they are never written again.
"""

import io
import json
import math
import pickle
from pathlib import Path

import cloudpickle
import numpy as np
import skops.io
from model_files import kinds
from model_files.kinds import FRAME, TABLE, TARGET, THREE, TRAINING, TWO, WIDE, WORDS, X
from released import record
from released.record import QUERIES, ROWS
from scipy import sparse
from sklearn import svm
from sklearn.compose import make_column_transformer
from sklearn.kernel_ridge import KernelRidge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kernreg
from kernreg import MKL, SVC, SVR, Cached, KernelMatrix, KernelSearchCV, NuSVC, Pairwise, get_kernel
from kernreg.convert import from_sklearn

FOLDER = Path(__file__).with_name("second")
METHODS = ("decision_function", "predict", "predict_proba", "score_samples", "transform")
FITTED = (
    *("alpha_", "certificate_", "class_weight_", "classes_", "coef_", "dual_coef_"),
    *("feature_names_in_", "fit_status_", "intercept_", "margin_", "mercer_", "n_features_in_"),
    *("n_iter_", "n_support_", "offset_", "primal_objective_", "probA_", "probB_", "rank_"),
    *("route_", "shape_fit_", "slacks_", "solver_", "support_", "support_vectors_"),
    *("weights_", "duality_gap_", "estimator_", "regressor_", "X_fit_"),
    *("best_estimator_", "best_index_", "best_score_", "n_splits_"),
)
# The public attributes of each class that is no estimator.
ATTRIBUTES = {
    "Capabilities": ("needs_dense", "convex_only", "warm_start"),
    "Certificate": ("objective", "kkt_gap", "duality_gap", "converged", "is_global"),
    "Comparison": ("rows", "objective_rtol", "decision_atol", "agree", "mercer"),
    "MercerReport": (
        *("verdict", "structure", "min_eigenvalue", "max_eigenvalue", "exhaustive", "n_examined"),
        *("witness", "repair", "rank", "approximation_error"),
    ),
    "Options": ("tol", "max_iter", "deadline", "start"),
    "Problem": ("p", "upper", "A", "b", "convex", "tol"),
    "Row": ("solver", "time", "n_iter", "objective", "error"),
    "Solution": ("alpha", "n_iter", "stopped_early", "status"),
    "Witness": ("points", "vector"),
}

NOTEBOOK = """
from dataclasses import dataclass
import numpy as np
import kernreg

@dataclass
class Cauchy(kernreg.DistanceKernel):
    scale: float = 1.5

    @staticmethod
    def formula(d2, scale):
        return 1 / (1 + d2 / scale**2)

@dataclass
class Growth(kernreg.DotProductKernel):
    rate: float = 0.5

    @staticmethod
    def formula(dot, rate):
        return np.exp(rate * dot)

@dataclass
class CommonStart(kernreg.SampleKernel):
    decay: float = 0.5

    @staticmethod
    def formula(x, z, decay):
        total = 0.0
        for i in range(min(len(x), len(z))):
            total += decay**i * x[i] * z[i]
        return total

@dataclass
class Cubic(kernreg.Kernel):
    offset: float = 1.0

    def gram(self, X, Z):
        return (X @ Z.T + self.offset) ** 3

kernels = {
    "distance": Cauchy(),
    "dot_product": Growth(),
    "sample": CommonStart(),
    "gram": Cubic(),
    "sum": 2 * Cauchy() + Growth().normalized() * kernreg.get_kernel("rbf"),
    "lambda": lambda A, B: (A @ B.T) ** 2,
}
"""


def described(value):
    """As JSON can hold it: what a user sees of a value through its public attributes."""
    if sparse.issparse(value):
        return {"sparse": list(value.shape), "entries": described(list(sparse.find(value)))}
    if isinstance(value, np.ndarray | np.generic):
        return described(value.tolist())
    if isinstance(value, complex):
        return [value.real, value.imag]
    if isinstance(value, list | tuple | bytes):
        return [described(item) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(value)
    if isinstance(value, dict):
        return {str(key): described(item) for key, item in value.items()}
    if value is None or isinstance(value, int | float | str):
        return value
    if hasattr(value, "steps"):
        return described(value[-1])
    if hasattr(value, "edges"):
        return described(sorted(value.edges))
    name = type(value).__name__
    found = {"class": name}
    if hasattr(value, "get_params"):
        arguments = value.get_params()
        found["arguments"] = {
            key: argument
            for key, argument in arguments.items()
            if type(argument) in (type(None), bool, int, float, str)
        }
    if hasattr(value, "kernel_"):
        found["kernel_"] = described(value.kernel_).get("arguments")
    if hasattr(value, "cv_results_"):
        found["scores"] = described(value.cv_results_["mean_test_score"])
    if isinstance(value, kernreg.Problem):
        found["Q"] = described(value.Q.dense()[::5])
    names = ATTRIBUTES.get(name, FITTED)
    return found | {key: described(getattr(value, key)) for key in names if hasattr(value, key)}


def answers(thing, samples):
    """What each of its methods returns for the samples."""
    if samples is None:
        return {}
    if isinstance(thing, kernreg.Kernel):
        return {"real": described(thing.real(samples))}
    methods = [name for name in METHODS if hasattr(thing, name)]
    return {name: described(getattr(thing, name)(samples)) for name in methods}


def two_kernels():
    return [get_kernel("rbf", gamma=1).on_columns([0]), "linear", get_kernel("poly").normalized()]


def search():
    grid = {"C": [1, 10], "kernel": [get_kernel("rbf"), get_kernel("linear")]}
    return KernelSearchCV(SVC(), grid, cv=2)


def converted(model):
    return kinds.Converted(model, from_sklearn)


def scaled_columns(model):
    columns = make_column_transformer((StandardScaler(), [0, 1]), ("passthrough", [2]))
    return make_pipeline(columns, model)


# As in `kinds`: what makes the model, its samples, and its target.
MODELS = {
    **kinds.KINDS,
    **kinds.LATER_KINDS,
    "function": (lambda: SVC(kernel=record.squared_products), X, TWO),
    "pairwise": (lambda: SVC(kernel=Pairwise(record.shared_letters)), WORDS, TWO),
    "warm": (lambda: SVC(warm_start=True), X, THREE),
    "warm_regression": (lambda: SVR(warm_start=True, C=10), X, TARGET),
    "two_probabilities": (lambda: NuSVC(nu=0.3, probability=True), FRAME, TWO),
    "break_ties": (lambda: SVC(break_ties=True, class_weight="balanced"), X, THREE),
    "one_against_one": (lambda: SVC(decision_function_shape="ovo"), X, THREE),
    "from_sklearn_sparse": (lambda: converted(svm.SVC()), WIDE, THREE),
    "from_sklearn_outliers": (lambda: converted(svm.OneClassSVM()), FRAME, None),
    "from_sklearn_linear": (lambda: converted(svm.NuSVC(kernel="linear")), X, TWO),
    "mkl": (lambda: MKL(SVC(probability=True), two_kernels()), X, THREE),
    "mkl_regression": (lambda: MKL(SVR(), two_kernels(), norm=2), X, TARGET),
    "search": (search, X, THREE),
    "pipeline_search": (
        lambda: KernelSearchCV(make_pipeline(StandardScaler(), SVC()), {"svc__C": [1, 5]}),
        X,
        TWO,
    ),
    "kernel_matrix": (lambda: KernelMatrix(kinds.on_named_columns()), TABLE, None),
    "ridge": (
        lambda: make_pipeline(KernelMatrix("matern"), KernelRidge(kernel="precomputed")),
        X,
        TARGET,
    ),
    "scaled_columns": (lambda: scaled_columns(SVC(kernel=kinds.algebra())), X, THREE),
    "feature_map": (lambda: kernreg.FeatureMap(get_kernel("poly", degree=2)), X, None),
}
IN_SKOPS = ("svc", "sparse", "flipped", "probabilities", "from_libsvm", "mkl", "kernel_matrix")


def kernels():
    """By name, each with samples that it takes."""
    return record.kernels() | {
        "overlap": (get_kernel("kernreg-svm:overlap"), QUERIES.round()),
        "widths": (get_kernel("laplacian", gamma=[0.5, 1, 2]), QUERIES),
        "named_columns": (kinds.on_named_columns(), TABLE[TRAINING:]),
    }


def samples_for(name):
    """The samples on which a stored thing's answers were recorded, if it gives any."""
    if name in MODELS:
        return MODELS[name][1][TRAINING:]
    if name.startswith("kernel_"):
        return kernels()[name.removeprefix("kernel_")][1]
    return QUERIES if name.startswith(("notebook_", "model_")) else None


def more_rows():
    """So many that a pickle puts the Mercer check off."""
    rows = np.sin(np.arange(3.0 * 400) ** 2).reshape(-1, 3).round(6)
    return rows, rows[:, 0] > 0


def others():
    read = SVC(kernel="linear").fit(ROWS + 100, THREE)
    described(read)  # Some attributes are computed when they are first read, and then stored.
    weights = np.arange(TRAINING) % 3
    return record.others() | {
        "model_read": read,
        "model_weighted": SVC().fit(ROWS, TWO, weights),
        "model_more_rows": SVC(C=100).fit(*more_rows()),
        "unfitted_mkl": MKL(SVC(), two_kernels()),
        "unfitted_search": search(),
        "certificate": kinds.fitted("svc").certificate_,
        "report_of_fit": kinds.fitted("approximate").mercer_,
        "capabilities": kernreg.Capabilities(needs_dense=False),
        "problem_by_hand": kernreg.Problem(
            ROWS @ ROWS.T, -np.ones(TRAINING), np.ones(TRAINING), np.ones((1, TRAINING)), [3.0]
        ),
        "problem_linear": SVC(kernel="linear").build_problem(ROWS, TWO),
        "problem_regression": kernreg.NuSVR().build_problem(ROWS, TARGET),
        "problem_weighted": SVC().build_problem(ROWS, TWO, weights),
        "problem_flipped": kinds.poly(indefinite="flip").build_problem(ROWS, TWO),
        "problem_shifted": kinds.poly(indefinite="shift").build_problem(ROWS, TWO),
        "problem_low_rank": SVC(rank=8, random_state=0).build_problem(ROWS, TWO),
        "problem_precomputed": SVC(kernel="precomputed").build_problem(ROWS @ ROWS.T, TWO),
    }


def stored_kernels(path):
    """Kernels whose values are in the store, with their samples."""
    few = slice(TRAINING, TRAINING + 4)
    return [
        *record.stored_kernels(path),
        (Cached(kinds.on_named_columns(), path), TABLE[few]),
        (Cached(get_kernel("laplacian", gamma=[0.5, 1, 2]), path), X[few]),
        (Cached(get_kernel("poly", degree=1.5), path), 2 * X[few]),
        (Cached(get_kernel("fidelity"), path), X[few] + 1j),
        (Cached(get_kernel("intersection"), path), WIDE[few]),
        (Cached(get_kernel("spectrum") + 1, path), WORDS[few]),
        (Cached(Pairwise(math.dist) ** 2, path), X[few]),
    ]


def opened(name, content):
    if name.endswith(".skops"):
        trusted = skops.io.get_untrusted_types(data=content)
        return skops.io.loads(content, trusted=trusted)
    return kernreg.load(io.BytesIO(content)) if name.endswith(".krm") else pickle.loads(content)


def files():
    """The name and the content of each."""
    for name, (make, samples, target) in MODELS.items():
        model = make().fit(samples[:TRAINING], target)
        yield f"{name}.pickle", pickle.dumps(model)
        if name in IN_SKOPS:
            yield f"{name}.skops", skops.io.dumps(model, compression=8)
        if name in kinds.KINDS or name.startswith(("from_sklearn_", "two_", "mkl", "break_")):
            kernreg.save(model, file := io.BytesIO())
            yield f"{name}.krm", file.getvalue()
    for name, (kernel, samples) in kernels().items():
        kernel.real(samples)  # `Cached` then has values to carry.
        yield f"kernel_{name}.pickle", pickle.dumps(kernel)
    exec(compile(NOTEBOOK, "<notebook>", "exec"), cells := {"__name__": "__main__"})
    for name, kernel in cells["kernels"].items():
        model = SVC(kernel=kernel).fit(ROWS, THREE)
        yield f"notebook_{name}.cloudpickle", cloudpickle.dumps(model)
    for name, thing in others().items():
        yield f"{name}.pickle", pickle.dumps(thing)


if __name__ == "__main__":
    FOLDER.mkdir()
    del __file__  # A notebook has none, and cloudpickle would store it.
    kinds.register()
    expected = {"files": {}}
    for name, content in files():
        (FOLDER / name).write_bytes(content)
        thing = opened(name, content)
        expected["files"][name] = {
            "answers": answers(thing, samples_for(Path(name).stem)),
            "attributes": described(thing),
        }
    stored = stored_kernels(FOLDER / "store.sqlite")
    expected["store"] = [described(kernel(samples)) for kernel, samples in stored]
    (FOLDER / "expected.json").write_text(json.dumps(expected, separators=(",", ":")) + "\n")
