"""`kernreg predict`: one output row for each input row, in batches."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

import kernreg
from kernreg._base.atomic import replacing
from kernreg._base.errors import InputError
from kernreg._base.samples import Array
from kernreg._cli import terminal
from kernreg._cli.flags import FileFlags
from kernreg._cli.libsvm_model import is_libsvm_model, libsvm_pipeline
from kernreg._cli.outputs import require_writable
from kernreg._cli.sheets import CsvSheet, JsonSheet, Write
from kernreg._cli.tally import Tally, describe_scores, score_text
from kernreg._tables import Preparation, ReadOptions, Schema, read_batches
from kernreg._tables.wording import count, quote


def run(
    path: Path,
    data: str,
    file: FileFlags,
    output: Path | None,
    with_scores: bool,
    keep: list[str],
    as_json: bool,
) -> None:
    require_writable(output, "-o", path, data)
    options, model = ReadOptions(**asdict(file)), _load(path)
    step, svm = model[0], model[1:]
    schema: Schema = step.schema
    score_names = _score_names(schema) if with_scores else []
    named = schema.has_header and schema.task != "outliers" and not as_json
    notes: list[str] = []
    rows, tally = 0, Tally(schema.task)
    # Rows that scroll by are progress enough, and a spinner would break into them.
    with _opened(output) as write, terminal.waiting(not _is_shown(output)) as say:
        sheet = (JsonSheet if as_json else CsvSheet)(
            write, (named and schema.target) or "prediction"
        )
        for batch in read_batches(data, step, options, notes=notes, keep=keep):
            X = step.transform(batch.X)
            predictions = svm.predict(X)
            if schema.task == "classification":
                predictions = predictions.astype(str)  # LIBSVM's labels are numbers.
            tally.add(batch.y, predictions)
            numbers: dict[str, Array] = {}
            if hasattr(svm, "predict_proba"):
                names = (f"probability {label}" for label in svm.classes_.tolist())
                numbers |= zip(names, svm.predict_proba(X).T, strict=True)
            if with_scores:
                scores = svm.decision_function(X).reshape(len(predictions), -1)
                numbers |= zip(score_names, scores.T, strict=True)
            if schema.task == "outliers":
                predictions = np.where(predictions < 0, "outlier", "inlier")
            sheet.add(batch.kept, predictions, numbers)
            rows += len(predictions)
            say(f"Predicted {count(rows, 'row')}")
        terminal.note(*notes)
        score = tally.scores() if tally.rows == rows > 0 else None
        sheet.finish({"rows": rows, "score": score, "notes": terminal.notes})
    where = "" if output is None else f" into {output}"
    terminal.tell(
        f"Predicted {count(rows, 'row')}{where}{f': {describe_scores(score)}' if score else ''}."
    )
    if score and (classes := tally.classes()):
        commonest = max(classes, key=lambda each: each.rows)
        share = score_text(commonest.rows / rows)
        terminal.tell(f"Always giving {quote(commonest.label)} would have accuracy {share}.")


def _is_shown(output: Path | None) -> bool:
    return output is None and sys.stdout.isatty()


def _load(path: Path) -> Any:
    model = libsvm_pipeline(path) if is_libsvm_model(path) else kernreg.load(path)
    if not (isinstance(model, Pipeline) and isinstance(model[0], Preparation)):
        raise InputError(
            f"{path} was saved from Python, and does not say how to read a data file. "
            "Use it through kernreg.load, or train with `kernreg fit`."
        )
    return model


def _score_names(schema: Schema) -> list[str]:
    if schema.task == "regression":
        raise InputError("A regression has no scores besides its predictions. Leave out --scores.")
    # With two classes there is one value, which is positive for the second.
    scored = schema.labels[1:] if len(schema.labels) == 2 else schema.labels
    return [f"score {label}" for label in scored] or ["score"]


@contextmanager
def _opened(output: Path | None) -> Iterator[Write]:
    """Text leaves as UTF-8 whatever the locale, except to a terminal."""
    if output is not None:
        with replacing(output) as stream:
            yield lambda text: stream.write(text.encode())
    elif _is_shown(output):
        yield lambda text: sys.stdout.write(terminal.printable(text))
    else:
        yield lambda text: sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()
