"""The small data sets that come with scikit-learn, as tables."""

from collections.abc import Sequence

from sklearn import datasets

from kernreg._tables.containers import Table

BUNDLED = ("iris", "wine", "digits", "breast_cancer", "diabetes")


def bundled_table(name: str) -> Table:
    """Return the data set, with its answers in a last column called "target"."""
    bunch = getattr(datasets, f"load_{name}")()
    answers = bunch.target_names[bunch.target] if "target_names" in bunch else bunch.target
    columns: list[Sequence[str]] = [
        [str(value) for value in column.tolist()] for column in (*bunch.data.T, answers)
    ]
    names = [*map(str, bunch.feature_names), "target"]
    lines = range(1, len(answers) + 1)
    return Table(name, names, columns, lines, has_header=True, decimal=".", default_target="target")
