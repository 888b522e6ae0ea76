"""What a fit found out: the solution, its certificate and the Mercer report.

Keys are spelt out here, so that a change to a class cannot change the format.
"""

from numbers import Integral, Real
from typing import Any

import numpy as np

from kernreg._base.samples import Array
from kernreg._mercer.report import MercerReport, Verdict, Witness
from kernreg._model_file.records import Record, is_array
from kernreg._model_file.values import Encoder
from kernreg._qp.certificate import Certificate
from kernreg._training.model import Classes, Findings, Model, PerProblem, Primal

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


def describe_training(model: Model, encoder: Encoder) -> dict[str, Any]:
    if not (findings := model.findings):
        return {"route": model.route, "certificate": None}
    primal, single = findings.primal, len(findings.n_iter) == 1
    fields: dict[str, Any] = {
        "solver": findings.solver,
        "route": model.route,
        "rank": findings.rank,
        "iterations": findings.n_iter if primal else int(findings.n_iter[0]),
        "alpha": findings.alpha.values,
    }
    if primal:
        fields |= {
            "class_weights": primal.class_weights,
            "margin": float(primal.margins[0]) if single else primal.margins,
            "slacks": primal.slacks.values,
            "primal_objective": primal.objective,
        }
    if not single:  # An array for each pair would make half a million members of 1,000 classes.
        fields["pair_sizes"] = np.diff(findings.alpha.edges).astype(np.int64)
    certificate = {key: getattr(findings.certificate, key) for key in _CERTIFICATE}
    return encoder.fields(fields) | {
        "certificate": encoder.fields(certificate),
        "mercer": _describe_report(findings.report, encoder),
    }


def build_findings(record: Record, pairs: int, classes: Classes | None) -> Findings | None:
    if record.raw("certificate") is None:
        return None
    rank, certificate = record.get("rank", _WHOLE | None), record.record("certificate")
    edges, primal = _pair_edges(record, pairs), None
    if classes:
        n_iter = record.integers("iterations", pairs, below=2**63)
        primal = _build_primal(record, pairs, len(classes.labels), edges)
    else:
        n_iter = np.array([record.get("iterations", _WHOLE)])
    return Findings(
        certificate=Certificate(**{k: certificate.get(k, t) for k, t in _CERTIFICATE.items()}),
        solver=record.get("solver", str),
        mercer=_build_report(record.record("mercer"), rank),
        rank=rank,
        n_iter=n_iter,
        alpha=_vector_for_each_pair(record, "alpha", pairs, edges),
        primal=primal,
    )


def _build_primal(record: Record, pairs: int, classes: int, edges: Array | None) -> Primal:
    margins = (
        np.array([record.get("margin", _NUMBER)])
        if pairs == 1
        else record.floats("margin", pairs, finite=False)
    )
    return Primal(
        class_weights=record.floats("class_weights", classes),
        margins=margins,
        slacks=_vector_for_each_pair(record, "slacks", pairs, edges),
        objective=record.get("primal_objective", _NUMBER),
    )


def _pair_edges(record: Record, pairs: int) -> Array | None:
    """Where each pair's part of a joined array starts. Before version 3, none was joined."""
    if not record.has("pair_sizes"):
        return None
    record.require(pairs > 1, "pair_sizes")
    return np.append(0, record.integers("pair_sizes", pairs, below=2**31).cumsum())


def _vector_for_each_pair(record: Record, key: str, pairs: int, edges: Array | None) -> PerProblem:
    if edges is not None:
        return PerProblem(record.floats(key, edges[-1], finite=False), edges)
    value = record.get(key, np.ndarray if pairs == 1 else list)
    vectors = [value] if pairs == 1 else value
    record.require(len(vectors) == pairs and all(is_array(v, "f", (None,)) for v in vectors), key)
    return PerProblem.of(value)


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
