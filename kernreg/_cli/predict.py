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
from kernreg._cli.outputs import require_writable
from kernreg._cli.scoring import Tally
from kernreg._cli.sheets import CsvSheet, JsonSheet, Write
from kernreg._tables import Preparation, ReadOptions, Schema, read_batches
from kernreg._tables.wording import count


def run(
    path: Path, data: str, file: FileFlags, output: Path | None, with_scores: bool, as_json: bool
) -> None:
    require_writable(output, "-o", path, data)
    options, model = ReadOptions(**asdict(file)), _load(path)
    step, svm = model[0], model[1:]
    header = _header(step.schema, with_scores)
    notes: list[str] = []
    rows, tally = 0, Tally(step.schema.task)
    with _opened(output) as write:
        sheet = (JsonSheet if as_json else CsvSheet)(write, header)
        for batch in read_batches(data, step, options, notes=notes):
            X = step.transform(batch.X)
            predictions = svm.predict(X)
            scores = svm.decision_function(X).reshape(len(predictions), -1) if with_scores else None
            tally.add(batch.y, predictions)
            if step.schema.task == "outliers":
                predictions = np.where(predictions < 0, "outlier", "inlier")
            sheet.add(predictions, scores)
            rows += len(predictions)
        terminal.note(*notes)
        score = tally.scores() if tally.rows == rows > 0 else None
        sheet.finish({"rows": rows, "score": score, "notes": terminal.notes})
    where = "" if output is None else f" into {output}"
    terminal.tell(f"Predicted {count(rows, 'row')}{where}{f': {tally}' if score else ''}.")


def _load(path: Path) -> Any:
    model = kernreg.load(path)
    if not (isinstance(model, Pipeline) and isinstance(model[0], Preparation)):
        raise InputError(
            f"{path} was saved from Python, and does not say how to read a data file. "
            "Use it through kernreg.load, or train with `kernreg fit`."
        )
    return model


def _header(schema: Schema, with_scores: bool) -> list[str]:
    named = schema.has_header and schema.task != "outliers"
    first = (named and schema.target) or "prediction"
    if not with_scores:
        return [first]
    if schema.task == "regression":
        raise InputError("A regression has no scores besides its predictions. Leave out --scores.")
    # With two classes there is one value, which is positive for the second.
    scored = schema.labels[1:] if len(schema.labels) == 2 else schema.labels
    return [first, *([f"score {label}" for label in scored] or ["score"])]


@contextmanager
def _opened(output: Path | None) -> Iterator[Write]:
    """Text leaves as UTF-8 whatever the locale, except to a terminal."""
    if output is not None:
        with replacing(output) as stream:
            yield lambda text: stream.write(text.encode())
    elif sys.stdout.isatty():
        yield lambda text: sys.stdout.write(terminal.printable(text))
    else:
        yield lambda text: sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()
