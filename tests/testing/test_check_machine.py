"""Each check passes the built-in machines, and catches the mistake that it is there for."""

from dataclasses import dataclass

import numpy as np
import pytest
from sklearn.base import ClassifierMixin, RegressorMixin

import kernreg
from kernreg import Dual
from kernreg.testing import check_machine

machine = dataclass(kw_only=True, repr=False, eq=False)


@machine
class Median(RegressorMixin, kernreg.KernelMachine):
    def formulate(self, data):
        return Dual(-data.y, -data.weights, data.weights, total=0)


class Undecorated(Median):
    cost: float = 1.0


@dataclass
class Unhashable(Median):
    pass


class Remembers(Median):
    def formulate(self, data):
        self.mean_ = data.y.mean()
        return super().formulate(data)


class Unseeded(Median):
    def formulate(self, data):
        return Dual(np.random.default_rng().normal(size=len(data.y)), -1, 1, total=0)


class Unbounded(Median):
    def formulate(self, data):  # Only a linear kernel cannot interpolate.
        return Dual(-data.y, -np.inf, np.inf, total=0)


class Maximises(Median):
    def formulate(self, data):
        return Dual(data.y, -data.weights, data.weights, total=0)


class Sorts(Median):
    def formulate(self, data):
        return Dual(-data.y + np.linspace(0, 0.5, len(data.y)), -1, 1, total=0)


class Unweighted(Median):
    def formulate(self, data):
        return Dual(-data.y, -1, 1, total=0)


class KeepsMore(Median):
    def fit(self, X, y, sample_weight=None, groups=None):
        self.shift_ = 1
        return super().fit(X, y, sample_weight, groups)

    def predict(self, X):
        return super().predict(X) + getattr(self, "shift_", 0)


@pytest.mark.parametrize(
    "name", ["svc", "nu_svc", "svr", "nu_svr", "quantile_svr", "one_class_svm", "svdd"]
)
def test_built_ins_pass(name):
    check_machine(name)


@pytest.mark.parametrize("cls", [kernreg.SVC, kernreg.SVR])
def test_those_without_an_intercept_pass(cls):
    check_machine(cls(fit_intercept=False))


def test_an_unregistered_machine_passes_and_stays_so():
    before, given = kernreg.list_machines(), Median()
    check_machine(given)
    assert (kernreg.list_machines(), vars(given)) == (before, vars(Median()))


@pytest.mark.parametrize(
    ("cls", "check", "words"),
    [
        (Undecorated, "arguments", "does not take cost"),
        (Unhashable, "arguments", "eq=False"),
        (Remembers, "pure_formulate", "sets mean_"),
        (Unseeded, "pure_formulate", "between two fits"),
        (Unbounded, "backends", "kernel='linear'"),
        (Maximises, "follows_targets", "-data.y"),
        (Sorts, "row_order", "shuffled"),
        (Unweighted, "sample_weights", "data.weights"),
        (KeepsMore, "model_file", "predicts otherwise once it is rebuilt"),
    ],
)
def test_a_mistake_is_named(cls, check, words):
    with pytest.raises(AssertionError, match=f"{cls.__name__} fails the check '{check}'.*{words}"):
        check_machine(cls())


def test_bad_arguments():
    with pytest.raises(kernreg.InputError, match="a name or a KernelMachine instance"):
        check_machine(Median)
    with pytest.raises(kernreg.InputError, match="need the X"):
        check_machine("svr", y=[1, 2])


class Signs(ClassifierMixin, kernreg.KernelMachine):
    """A classifier that is no `KernelClassifier`: it rounds a regression on the class numbers."""

    def formulate(self, data):
        return kernreg.Dual(p=-data.y, lower=-data.weights, upper=data.weights, total=0)

    def decision_function(self, X):
        return super().predict(X)

    def predict(self, X):
        return self.decision_function(X).round().clip(0, 2).astype(int)


def test_a_classifier_may_do_without_class_pairs():
    kernreg.testing.check_machine(Signs())


def test_saving_refuses_a_machine_that_predicts_from_hidden_state(tmp_path):
    class Shifted(kernreg.SVR):
        shift = 0.0

        def fit(self, X, y):
            self.shift = 5.0
            return super().fit(X, y)

        def predict(self, X):
            return super().predict(X) + self.shift

    model = Shifted().fit([[0.0], [1.0]], [0.0, 1.0])
    with (
        kernreg.testing.registered(machines={"shifted": Shifted}),
        pytest.raises(kernreg.KernregError, match="Shifted, predicts otherwise once it is rebuilt"),
    ):
        kernreg.save(model, tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_a_mixin_that_comes_too_late_is_refused():
    with pytest.raises(kernreg.PluginError, match="lists RegressorMixin after its machine"):
        type("Late", (kernreg.KernelMachine, RegressorMixin), {})


def test_saving_takes_a_machine_that_abstains_or_prepares_its_samples(tmp_path):
    class Abstains(kernreg.SVR):
        def predict(self, X):
            return np.where(np.asarray(X)[:, 0] > 0, np.nan, super().predict(X))

    class SkipsAColumn(kernreg.SVR):
        def fit(self, X, y):
            return super().fit(X[:, 1:], y)

        def predict(self, X):
            return super().predict(X[:, 1:])

    X = np.array([[0.0, 1], [1, 3]])
    for cls in (Abstains, SkipsAColumn):
        with kernreg.testing.registered(machines={"mine": cls}):
            kernreg.save(model := cls().fit(X, [0.0, 1]), tmp_path / "model")
            assert kernreg.load(tmp_path / "model").predict(X)[0] == model.predict(X)[0]
