"""Models that cannot be saved, and plugins that are missing when one is loaded."""

from dataclasses import dataclass
from uuid import UUID

import numpy as np
import pytest
from model_files.editing import pack, unpack
from model_files.kinds import TRAINING, TWO, VERSION_1, WORDS, Overlap, X, fitted
from sklearn import svm
from sklearn.decomposition import PCA
from sklearn.gaussian_process.kernels import RBF
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import kernreg
from kernreg import SVC, InputError, PluginError
from kernreg._kernel_api.columns import OnColumns
from kernreg._model_file import sizes
from kernreg._plugins import registry

ROWS, TEXTS = X[:TRAINING], WORDS[:TRAINING]


class Unregistered(Overlap):
    pass


class Derived(SVC):
    pass


@dataclass
class Secretive(kernreg.Kernel):
    spread = 1.0

    def fit(self, X, sample_weight=None):
        twin = Secretive()
        twin.spread = X.std()
        return twin

    def gram(self, X, Z):
        return X @ Z.T / self.spread


class Forgetful(Secretive):
    spread = None

    def fit(self, X, sample_weight=None):
        self.spread = X.std()
        return self


@dataclass
class Borrowed(kernreg.Solver):
    label: str = "plain"

    def solve(self, problem, options):
        return kernreg.get_solver("smo").solve(problem, options)


@pytest.mark.parametrize(
    ("model", "samples", "message"),
    [
        (SVC(kernel=lambda A, B: A @ B.T), ROWS, "callable.*register_kernel"),
        (SVC(kernel=RBF()), ROWS, "callable RBF.*Kernel subclass"),
        (SVC(kernel=2 * kernreg.Pairwise(np.dot)), ROWS, "function.*register_kernel"),
        (SVC(kernel=kernreg.Cached(Secretive()) + 1), ROWS, "gives other values"),
        (SVC(kernel=Unregistered()), TEXTS, r"register_kernel\(name, Unregistered\)"),
        (SVC(solver=Borrowed()), ROWS, r"register_solver\(name, Borrowed\)"),
        (SVC(kernel=Secretive()), ROWS, "Secretive, gives other values.*fields"),
        (SVC(kernel=Forgetful()), ROWS, "Forgetful, gives other values.*fields"),
        (SVC(kernel=Overlap()), [{UUID(int=i)} for i in range(TRAINING)], "type UUID"),
        (SVC(kernel=Overlap()), [{2**20_000 + i} for i in range(TRAINING)], "size in bits"),
        (svm.SVC(), ROWS, "no place for sklearn's SVC"),
        (Derived(), ROWS, "its machine, Derived, is not registered"),
        (make_pipeline(PCA(), SVC()), ROWS, "no place for sklearn's PCA.*skops.io.dump"),
        (make_pipeline(SimpleImputer(), SVC()), ROWS, "SimpleImputer.*skops.io.dump"),
        (GridSearchCV(SVC(), {"C": [1]}, cv=2, refit=False), ROWS, "refit=True"),
        (SVC(), None, "not fitted"),
    ],
)
def test_a_refusal_gives_the_way_out_and_spares_the_old_file(path, model, samples, message):
    kernreg.register_kernel("secretive", Secretive)
    kernreg.register_kernel("forgetful", Forgetful)
    path.write_bytes(b"old")
    if samples is not None:
        model.fit(samples, TWO)
    with pytest.raises(InputError, match=message):
        kernreg.save(model, path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"old"]


def test_a_cache_file_is_neither_named_nor_opened(path, reloaded):
    model = SVC(kernel=kernreg.Cached(Overlap(), path.with_name("pairs.db"))).fit(TEXTS, TWO)
    loaded = reloaded(model)
    assert loaded.kernel.path is loaded.kernel_.path is None
    assert b"pairs.db" not in path.read_bytes()
    assert np.array_equal(loaded.decision_function(WORDS), model.decision_function(WORDS))
    manifest, arrays = unpack(path)
    manifest["model"]["decision"]["kernel"]["parameters"]["path"] = str(path.with_name("other"))
    with pytest.raises(InputError, match="gives a cached kernel a path"):
        kernreg.load(pack(path, manifest, arrays))
    assert not path.with_name("other").exists()


def test_noise_is_not_taken_for_hidden_state(reloaded):
    rng = np.random.default_rng(0)

    class Noisy(Overlap):
        def gram(self, X, Z):
            return super().gram(X, Z) + rng.normal(0, 1e-6, (len(X), len(Z)))

    kernreg.register_kernel("noisy", Noisy)
    kernel = 2 * kernreg.Cached(Noisy()) + Overlap()
    model = SVC(kernel=kernel, indefinite="clip").fit(TEXTS, TWO)
    assert np.array_equal(reloaded(model).predict(WORDS), model.predict(WORDS))


def test_what_would_not_load_is_not_saved(path):
    with pytest.raises(InputError, match=r"would not load.*'C'"):
        kernreg.save(SVC().fit(ROWS, TWO).set_params(C=-1), path)


def test_columns_may_be_a_range(reloaded):
    model = SVC(kernel=OnColumns(kernreg.get_kernel("rbf"), range(2))).fit(ROWS, TWO)
    assert reloaded(model).kernel_.columns == [0, 1]


def test_swapped_arguments_are_pointed_out(path):
    with pytest.raises(InputError, match=r"save\(model, path\)"):
        kernreg.save(path, fitted("svc"))


@pytest.mark.parametrize("limit", ["MANIFEST_BYTES", "ARRAY_BYTES", "DIMENSION", "NESTING"])
def test_limits_hold_for_saving_and_loading_alike(path, monkeypatch, limit):
    monkeypatch.setattr(sizes, limit, 1)
    with pytest.raises(InputError, match=r"too large to save.*the limit is 1"):
        kernreg.save(fitted("svc"), path)
    with pytest.raises(InputError, match=r"too large to load.*the limit is 1"):
        kernreg.load(VERSION_1 / "svc.krm")
    assert not list(path.parent.iterdir())


def test_a_missing_kernel_says_how_to_register_it():
    registry.local.clear()
    with pytest.raises(PluginError, match=r"register_kernel\('overlap', cls\)"):
        kernreg.load(VERSION_1 / "strings.krm")


@pytest.mark.parametrize("name", ["waves", "rbf", "os:system"])
def test_a_missing_plugin_is_named_and_nothing_stands_in_for_it(path, name):
    manifest, arrays = unpack(VERSION_1 / "svc.krm")
    manifest["model"]["decision"]["kernel"] |= {"name": name, "distribution": "kernreg-waves"}
    with pytest.raises(PluginError, match=f"kernel '{name}'.*Install the plugin 'kernreg-waves'"):
        kernreg.load(pack(path, manifest, arrays))


def test_a_kernel_whose_fields_changed_is_named():
    kernreg.register_kernel("overlap", Secretive)
    with pytest.raises(PluginError, match=r"'overlap'.*refuses the saved parameters"):
        kernreg.load(VERSION_1 / "strings.krm")


@pytest.mark.parametrize("solver", ["borrowed", Borrowed("own")], ids=["name", "instance"])
def test_a_solver_plugin_is_needed_only_to_fit_again(path, solver):
    kernreg.register_solver("borrowed", Borrowed)
    model = SVC(solver=solver).fit(ROWS, TWO)
    kernreg.save(model, path)
    first = path.read_bytes()
    registry.local.clear()
    loaded = kernreg.load(path)
    assert loaded.solver_ == "borrowed"
    assert np.array_equal(loaded.decision_function(X), model.decision_function(X))
    kernreg.save(loaded, path)
    assert path.read_bytes() == first
    with pytest.raises(PluginError, match="borrowed"):
        loaded.fit(ROWS, TWO)
    kernreg.register_solver("borrowed", Borrowed)
    assert np.array_equal(loaded.fit(ROWS, TWO).alpha_, model.alpha_)
