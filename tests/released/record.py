"""What the first release offered and stored.

The files beside this one were written by `record` under commit 89822b1, and `plugins.zip` holds
that commit's plugins. They stand for what users hold, so they are never written again.
"""

import inspect
import json
import math
import pickle
from pathlib import Path

import numpy as np
import typer
from model_files import kinds
from model_files.kinds import THREE, TRAINING, TWO, WORDS, X
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kernreg
from kernreg import SVC, Cached, KernelSearchCV, Pairwise, get_kernel

HERE = Path(__file__).parent
ROWS, QUERIES = X[:TRAINING], X[TRAINING:]


def shared_letters(x, z):
    return float(len(set(x) & set(z)))


def squared_products(X, Z):
    return (X @ Z.T) ** 2


def parameters(function):
    """Each as its name, its kind and its default."""
    try:
        found = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return None
    return [
        [p.name, p.kind.name, None if p.default is p.empty else _plain(p.default)] for p in found
    ]


def _plain(default):
    return "callable" if callable(default) else repr(default)


def members(cls):
    """The public members that kernreg itself defines."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith("kernreg")]
    names = {name for base in ours for name in vars(base) if name[0] != "_"}
    return sorted(name for name in names if not name.endswith("_request"))


def surface():
    things = {name: getattr(kernreg, name) for name in kernreg.__all__}
    for module in ("plot", "testing"):
        tools = things.pop(module)
        things |= {f"{module}.{name}": getattr(tools, name) for name in tools.__all__}
    things |= {f"kernel {name}": type(get_kernel(name)) for name in kernreg.list_kernels()}
    things |= {f"solver {name}": type(kernreg.get_solver(name)) for name in kernreg.list_solvers()}
    things["Problem.Q"] = type(SVC().build_problem(ROWS, TWO).Q)
    things["Comparison"] = type(kernreg.compare(SVC(), ROWS, TWO, ["smo"]))
    found = {}
    for name, thing in things.items():
        by_users = name not in ("Problem.Q", "Comparison", "Verdict")
        found[name] = parameters(thing) if by_users else None
        for member in members(thing) if isinstance(thing, type) else ():
            value = getattr(thing, member, None)  # Some exist on instances alone.
            found[f"{name}.{member}"] = parameters(value) if inspect.isroutine(value) else None
    return found


def flags(app):
    commands = typer.main.get_command(app).commands
    return {
        name: {
            " ".join([*p.opts, *p.secondary_opts]): [p.required, p.multiple, repr(p.default)]
            for p in command.params
        }
        for name, command in commands.items()
    }


def kernels():
    """By name, each with samples that it takes."""
    built_in = [name for name in kernreg.list_kernels() if f"kernel {name}" in RELEASED_KERNELS]
    return {name: (get_kernel(name), np.abs(QUERIES)) for name in built_in} | {
        "algebra": (kinds.algebra().fit(ROWS), QUERIES),
        "pairwise": (Pairwise(shared_letters), WORDS[:6]),
        "cached": (Cached(2 * Pairwise(shared_letters)), WORDS[:6]),
    }


RELEASED_KERNELS = {
    f"kernel {name}"
    for name in (*kinds.BUILT_INS, "linear", "poly", "fidelity", "sigmoid", "rbf", "exponential")
}


def stored_kernels(path):
    """Kernels of each class whose name enters a store's keys, with their samples."""
    rbf = get_kernel("rbf", gamma=0.5)
    return [
        (Cached(rbf, path), QUERIES),
        (Cached(kinds.algebra().fit(np.round(8 * ROWS[:16])), path), QUERIES),
        (Cached(Pairwise(math.dist), path), QUERIES),  # Ours would be keyed by its bytecode.
        (Cached(Cached(kinds.Overlap()), path), WORDS[:6]),
    ]


def models():
    """By name, each with its queries."""
    grid = {"C": [1, 10], "kernel": [get_kernel("rbf"), get_kernel("linear")]}
    scaled = make_pipeline(StandardScaler(), SVC())
    return {kind: (kinds.fitted(kind), kinds.queries(kind)) for kind in kinds.KINDS} | {
        "function": (SVC(kernel=squared_products).fit(ROWS, TWO), QUERIES),
        "warm": (SVC(warm_start=True).fit(ROWS, THREE), QUERIES),
        "search": (KernelSearchCV(SVC(), grid, cv=2).fit(ROWS, THREE), QUERIES),
        "pipeline_search": (KernelSearchCV(scaled, {"svc__C": [1, 5]}).fit(ROWS, TWO), QUERIES),
    }


def others():
    kernreg.register_solver("again", type(kernreg.get_solver("smo")))
    return {
        "unfitted": SVC(kernel="overlap", solver="again"),
        "feature_map": kernreg.FeatureMap(get_kernel("poly", degree=2)).fit(ROWS),
        "report": kernreg.check_mercer(get_kernel("sigmoid"), ROWS),
        "problem": SVC(C=2).build_problem(ROWS, TWO),
        "solution": kernreg.Solution(np.ones(2), 3),
        "options": kernreg.Options(0.5),
        "comparison": kernreg.compare(SVC(), ROWS, TWO, ["smo", "cvxopt"]),
        "solvers": [kernreg.get_solver(name) for name in ("smo", "osqp", "cvxopt")],
        "domain": get_kernel("chi2").domain,
        "error": kernreg.InputError("why"),
    }


def record(app):
    def dump(name, thing):
        with (HERE / "pickles" / f"{name}.pickle").open("xb") as file:
            pickle.dump(thing, file)

    expected = {"surface": surface(), "flags": flags(app), "models": {}, "kernels": {}}
    kinds.register()
    for name, (model, samples) in models().items():
        values = kinds.decisions(model, samples)
        dump(name, model)
        svm = kinds.machine(getattr(model, "best_estimator_", model))
        expected["models"][name] = {
            "decisions": values.tolist(),
            "attributes": sorted(key for key in vars(svm) if key[0] != "_"),
            "objective": svm.certificate_.objective,
            "least_eigenvalue": svm.mercer_.min_eigenvalue,
        }
    for name, (kernel, samples) in kernels().items():
        expected["kernels"][name] = kernel.real(samples).tolist()
        dump(f"kernel_{name}", kernel)
    for name, thing in others().items():
        dump(name, thing)
    stored = stored_kernels(HERE / "store.sqlite")
    expected["store"] = [kernel(samples).tolist() for kernel, samples in stored]
    (HERE / "expected.json").write_text(json.dumps(expected) + "\n")
