"""What a fit found out: the solution, its certificate and the Mercer report.

Keys are spelt out here, so that a change to a class cannot change the format.
"""

from itertools import pairwise
from numbers import Integral, Real
from typing import Any

import numpy as np

from kernreg._base.samples import Array
from kernreg._mercer.report import MercerReport, Verdict, Witness
from kernreg._model_file.records import Record, is_array
from kernreg._model_file.values import Encoder
from kernreg._qp.certificate import Certificate
from kernreg._svm.classifiers import BaseSVC
from kernreg._svm.converted import mark_converted

_NUMBER: Any = Real
_WHOLE: Any = Integral
_FLAG = bool | np.bool_
_CERTIFICATE = {
    "objective": _NUMBER,
    "kkt_gap": _NUMBER,
    "duality_gap": _NUMBER | None,
    "converged": _FLAG,
    "is_global": _FLAG | None,
}
_MERCER = {
    "structure": str | None,
    "tolerance": _NUMBER,
    "exhaustive": _FLAG,
    "n_examined": _WHOLE,
    "zero_share": _NUMBER,
    "detail": str,
    "repair": str | None,
}


def describe_training(model: Any, encoder: Encoder) -> dict[str, Any]:
    if model.certificate_ is None:
        return {"route": model.route_, "certificate": None}
    fields = {
        "solver": model.solver_,
        "route": model.route_,
        "rank": model.rank_,
        "iterations": model.n_iter_,
        "alpha": model.alpha_,
    }
    if isinstance(model, BaseSVC):
        fields |= {
            "class_weights": model.class_weight_,
            "margin": model.margin_,
            "slacks": model.slacks_,
            "primal_objective": model.primal_objective_,
        }
    if isinstance(model.alpha_, list):
        # An array for each class pair would make half a million members of 1,000 classes.
        fields["pair_sizes"] = np.fromiter(map(len, model.alpha_), np.int64)
        fields |= {key: np.concatenate(fields[key]) for key in ("alpha", "slacks")}
    certificate = {key: getattr(model.certificate_, key) for key in _CERTIFICATE}
    return encoder.fields(fields) | {
        "certificate": encoder.fields(certificate),
        "mercer": _describe_report(model.mercer_, encoder),
    }


def restore_training(model: Any, record: Record) -> None:
    """The model already has its decision function."""
    if record.raw("certificate") is None:
        mark_converted(model, record.get("route", str))
        return
    pairs = len(model.intercept_)
    model.solver_, model.route_ = record.get("solver", str), record.get("route", str)
    model.rank_ = record.get("rank", _WHOLE | None)
    edges = _pair_edges(record, pairs)
    model.alpha_ = _vector_for_each_pair(record, "alpha", pairs, edges)
    certificate = record.record("certificate")
    model.certificate_ = Certificate(**{k: certificate.get(k, t) for k, t in _CERTIFICATE.items()})
    model.fit_status_ = int(not model.certificate_.converged)
    model._mercer = _build_report(record.record("mercer"), model.rank_)
    if not isinstance(model, BaseSVC):
        model.n_iter_ = record.get("iterations", _WHOLE)
        return
    model.n_iter_ = record.integers("iterations", pairs, below=2**63)
    model.class_weight_ = record.floats("class_weights", len(model.classes_))
    model.slacks_ = _vector_for_each_pair(record, "slacks", pairs, edges)
    model.primal_objective_ = record.get("primal_objective", _NUMBER)
    model.margin_ = (
        record.get("margin", _NUMBER)
        if pairs == 1
        else record.floats("margin", pairs, finite=False)
    )


def _pair_edges(record: Record, pairs: int) -> Array | None:
    """Where each pair's part of a joined array starts. Before version 3, none was joined."""
    if not record.has("pair_sizes"):
        return None
    record.require(pairs > 1, "pair_sizes")
    return np.append(0, record.integers("pair_sizes", pairs, below=2**31).cumsum())


def _vector_for_each_pair(record: Record, key: str, pairs: int, edges: Array | None) -> Any:
    if edges is not None:
        joined = record.floats(key, edges[-1], finite=False)
        return [joined[start:end] for start, end in pairwise(edges.tolist())]
    value = record.get(key, np.ndarray if pairs == 1 else list)
    vectors = [value] if pairs == 1 else value
    record.require(len(vectors) == pairs and all(is_array(v, "f", (None,)) for v in vectors), key)
    return value


def _describe_report(report: MercerReport, encoder: Encoder) -> dict[str, Any]:
    fields: dict[str, Any] = {"verdict": report.verdict.value, "eigenvalues": report.eigenvalues}
    fields["witness"] = None
    if report.approximation_error is not None:
        fields["approximation_error"] = report.approximation_error
    node = encoder.fields(fields | {key: getattr(report, key) for key in _MERCER})
    if witness := report.witness:
        node["witness"] = encoder.fields({"points": witness.points, "vector": witness.vector})
    return node


def _build_report(record: Record, rank: int | None) -> MercerReport:
    witness, error = None, "approximation_error"
    if record.raw("witness") is not None:
        proof = record.record("witness")
        witness = Witness(proof.get("points"), proof.floats("vector", None))
    return MercerReport(
        verdict=Verdict(record.choice("verdict", Verdict)),
        eigenvalues=record.floats("eigenvalues", None, finite=False),
        witness=witness,
        rank=rank,
        approximation_error=record.get(error, _NUMBER) if record.has(error) else None,
        **{key: record.get(key, kind) for key, kind in _MERCER.items()},
    )
