"""An estimator's fitted attributes, which all come from its model."""

from functools import cached_property
from inspect import getattr_static
from typing import Any, TypeVar

from sklearn.utils.validation import check_is_fitted

from kernreg._base.parameters import by_class
from kernreg._base.samples import Array, is_sparse
from kernreg._expansion.expansion import Expansion
from kernreg._training.model import Findings, Model

Estimator = TypeVar("Estimator")


def model_of(estimator: Any) -> Model:
    if not hasattr(estimator, "_model"):
        check_is_fitted(estimator)
    return estimator._model  # type: ignore[no-any-return]


def findings_of(estimator: Any) -> Findings:
    """Of an estimator that kernreg trained."""
    findings = model_of(estimator).findings
    assert findings
    return findings


def set_fitted(estimator: Estimator, model: Model) -> Estimator:
    """Make the estimator stand for the model. They are real attributes, since tools read `vars`."""
    state = vars(estimator)
    for name in ("n_features_in_", "feature_names_in_", *_worked_out_later(type(estimator))):
        state.pop(name, None)
    state.update(_of_decision(model), _model=model)
    state.update(_of_training(model))
    state.update(estimator._own_attributes(model))  # type: ignore[attr-defined]
    return estimator


def like_vectors(expansion: Expansion, array: Array) -> Any:
    """Sparse if the support vectors are, as in scikit-learn."""
    return type(expansion.vectors)(array) if is_sparse(expansion.vectors) else array


@by_class
def _worked_out_later(cls: type) -> list[str]:
    """Cached properties, which belong to the model that they were first read from."""
    return [name for name in dir(cls) if isinstance(getattr_static(cls, name), cached_property)]


def _of_decision(model: Model) -> dict[str, Any]:
    expansion = model.expansion
    found = {
        "kernel_": expansion.kernel,
        "support_": expansion.support,
        "support_vectors_": expansion.vectors,
        "n_support_": expansion.class_sizes,
        "dual_coef_": like_vectors(expansion, expansion.coefficients),
        "shape_fit_": (model.n_rows,),
    }
    if expansion.origin is None:
        found["intercept_"] = expansion.intercepts
    if model.n_features is not None:
        found["n_features_in_"] = model.n_features
        found["shape_fit_"] = model.n_rows, model.n_features
    if model.feature_names is not None:
        found["feature_names_in_"] = model.feature_names
    if model.classes:
        found["classes_"] = model.classes.labels
    return found


def _of_training(model: Model) -> dict[str, Any]:
    findings = model.findings
    if findings is None:  # Another tool trained it.
        unknown = ["certificate_", "fit_status_", "rank_", "n_iter_", "alpha_"]
        if model.classes:
            unknown += ["class_weight_", "margin_", "slacks_", "primal_objective_"]
        return dict.fromkeys(unknown) | {"solver_": "libsvm", "route_": model.route}
    primal, single = findings.primal, len(findings.n_iter) == 1
    found: dict[str, Any] = {
        "certificate_": findings.certificate,
        "fit_status_": int(not findings.certificate.converged),
        "solver_": findings.solver,
        "route_": model.route,
        "rank_": findings.rank,
        "n_iter_": findings.n_iter if model.classes else int(findings.n_iter[0]),
    }
    if single:
        found["alpha_"] = findings.alpha.values
    if primal:
        found["class_weight_"], found["primal_objective_"] = primal.class_weights, primal.objective
        found["margin_"] = float(primal.margins[0]) if single else primal.margins
        if single:
            found["slacks_"] = primal.slacks.values
    return found
