"""How the command tells the user what is done to each column."""

from kernreg._tables import Preparation
from kernreg._tables.wording import count, listing, quote


def describe_preparation(step: Preparation) -> list[str]:
    """Return what the step does, in plain sentences. It need not be fitted."""
    schema = step.schema
    if schema.kind == "text":
        return [f"The column {quote(schema.inputs[0])} goes to the kernel as text."]
    if schema.kind == "precomputed":
        return [f"A precomputed kernel matrix with {count(schema.n_features - 1, 'column')}."]
    scaling = "scaled to mean 0 and standard deviation 1" if step.scale else "not scaled"
    if schema.kind == "libsvm":
        if not schema.dense:
            scaling = "each divided by its largest magnitude" if step.scale else scaling
            scaling = f"kept sparse, {scaling}"
        return [f"{count(schema.n_features - len(schema.unused), 'feature')}: {scaling}."]
    sentences = []
    if schema.numeric:
        sentences.append(
            f"{count(len(schema.numeric), 'number column')} ({listing(schema.numeric)}): "
            f"{scaling}; a missing value becomes the column's median."
        )
    if schema.categorical:
        sentences.append(
            f"{count(len(schema.categorical), 'category column')} "
            f"({listing(schema.categorical)}): one 0/1 feature for each category; "
            "a missing value is a category of its own."
        )
    return sentences
