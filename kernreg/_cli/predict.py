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
from kernreg._cli import terminal
from kernreg._cli.flags import FileFlags
from kernreg._cli.libsvm_model import is_libsvm_model, libsvm_pipeline
from kernreg._cli.outputs import require_writable
from kernreg._cli.rare_classes import describe_label_change, label_change
from kernreg._cli.sheets import CsvSheet, JsonSheet, Values, Write
from kernreg._cli.tally import Tally, describe_scores, score_text
from kernreg._cli.unusual import Unusual, has_inputs
from kernreg._tables import Batch, Preparation, ReadOptions, Schema, read_batches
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
    step = model[0]
    schema: Schema = step.schema
    score_names = _score_names(schema) if with_scores else []
    named = schema.has_header and schema.task != "outliers" and not as_json
    notes: list[str] = []
    rows, tally, unusual = 0, Tally(schema.task), Unusual(step)
    # Rows that scroll by are progress enough, and a spinner would break into them.
    with _opened(output) as write, terminal.waiting(not _is_shown(output)) as say:
        sheet = (JsonSheet if as_json else CsvSheet)(
            write, (named and schema.target) or "prediction"
        )
        try:
            for batch in read_batches(data, step, options, notes=notes, keep=keep):
                sheet.add(batch.kept, *_predict(model, batch, score_names, tally))
                unusual.add(batch)
                rows += int(has_inputs(batch, step).sum())
                say(f"Predicted {count(rows, 'row')}")
        finally:  # How the file was read, or which sheet, may explain an error.
            terminal.note(*notes)
        terminal.note(*unusual.notes())
        score = tally.scores() if tally.rows == rows > 0 else None
        sheet.finish({"rows": rows, "score": score, "notes": terminal.notes})
    where = "" if output is None else f" into {output}"
    terminal.tell(
        f"Predicted {count(rows, 'row')}{where}{f': {describe_scores(score)}' if score else ''}."
    )
    if change := label_change(model):
        terminal.tell(f"The label changes {describe_label_change(change)}.")
    if score and (classes := tally.classes()):
        commonest = max(classes, key=lambda each: each.rows)
        share = score_text(commonest.rows / rows)
        terminal.tell(f"Always giving {quote(commonest.label)} would have accuracy {share}.")


def _predict(
    model: Any, batch: Batch, score_names: list[str], tally: Tally
) -> tuple[Values, dict[str, Values]]:
    """Return the predictions and the columns of numbers. A row with no inputs gets `None`."""
    step, svm, filled = model[0], model[1:], has_inputs(batch, model[0])
    labels = svm.classes_.tolist() if hasattr(svm, "predict_proba") else []
    names = [*(f"probability {label}" for label in labels), *score_names]
    cells = np.full((len(filled), 1 + len(names)), None)
    if filled.any():
        X = step.transform(batch.X[filled])
        predictions = svm.predict(X)
        if step.schema.task == "classification":
            predictions = predictions.astype(str)  # LIBSVM's labels are numbers.
        is_labelled = batch.labelled[filled].all()
        tally.add(np.asarray(batch.y)[filled] if is_labelled else None, predictions)
        if step.schema.task == "outliers":
            predictions = np.where(predictions < 0, "outlier", "inlier")
        columns = [predictions.astype(object)]
        columns += [svm.predict_proba(X)] if labels else []
        columns += [svm.decision_function(X)] if score_names else []
        cells[filled] = np.column_stack(columns)
    first, *numbers = cells.T.tolist()
    return first, dict(zip(names, numbers, strict=True))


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
