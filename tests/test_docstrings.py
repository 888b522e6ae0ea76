"""The docstrings of public names agree with the code, and their examples run."""

import doctest
import enum
import inspect
import re
import types
import typing
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpydoc.docscrape import NumpyDocString
from sklearn.base import BaseEstimator

import kernreg
from kernreg._plugins import registry


def exported(module):
    for name in module.__all__:
        member = getattr(module, name)
        if inspect.ismodule(member):
            yield from exported(member)
        elif inspect.isclass(member) or inspect.isfunction(member):
            yield f"{module.__name__}.{name}", member


def built_ins():
    for kind, names in (("kernel", kernreg.list_kernels()), ("solver", kernreg.list_solvers())):
        own = {
            entry.name for entry in registry.entries(kind) if entry.distribution == "kernreg-svm"
        }
        for name in sorted(own.intersection(names)):
            yield f"{kind}:{name}", registry.find(kind, name)


API_PAGE = (Path(__file__).parent.parent / "docs/api.md").read_text("utf-8")
# The page lists the public members of the classes that the core also uses for its own ends.
LISTED = dict(re.findall(r"^::: (\S+)\n +options:\n +members: \[(.*)\]", API_PAGE, re.M))


def members(classes):
    """Our own public methods and properties, each under the first class that has it."""
    found = {}
    for label, cls in sorted(classes.items(), key=lambda item: len(inspect.getmro(item[1]))):
        for name in LISTED[label].split(", ") if label in LISTED else dir(cls):
            member = inspect.getattr_static(cls, name, *([] if label in LISTED else [None]))
            if isinstance(member, property | cached_property):
                function = getattr(member, "fget", None) or member.func
            else:
                member = getattr(cls, name, None)
                function = getattr(member, "__func__", member)
            ours = inspect.isfunction(function) and function.__module__.startswith("kernreg.")
            is_default = name in getattr(cls, "__dataclass_fields__", ())
            if ours and not is_default and (name == "__call__" or not name.startswith("_")):
                found.setdefault(function, (f"{label}.{name}", member))
    return dict(found.values())


EXPORTED = dict(exported(kernreg))
MEMBERS = members({label: each for label, each in EXPORTED.items() if inspect.isclass(each)})
TOP_LEVEL = EXPORTED | dict(built_ins())
PUBLIC = TOP_LEVEL | MEMBERS


def is_a(subject, base):
    return inspect.isclass(subject) and issubclass(subject, base)


def sections(subject):
    # A class must not get by on the docstring of its base, but a method may.
    text = inspect.cleandoc(subject.__doc__ or "") if inspect.isclass(subject) else None
    return NumpyDocString(inspect.getdoc(subject) or "" if text is None else text)


def listed(entries):
    return [name.strip(" *\\") for entry in entries for name in entry.name.split(",")]


def arguments(subject):
    if not callable(subject) or is_a(subject, (BaseException, enum.Enum)):
        return {}
    found = inspect.signature(subject).parameters
    return {name: each for name, each in found.items() if name != "self" and name[0] != "_"}


def is_any(annotation):
    """Whether the type lets anything through. `dict[str, Any]` does not."""
    if isinstance(annotation, typing.ForwardRef):
        annotation = annotation.__forward_arg__
    if isinstance(annotation, str):
        return bool(re.search(r"\bAny\b", re.sub(r"\[.*\]", "", annotation)))
    if typing.get_origin(annotation) in (typing.Union, types.UnionType):
        return any(map(is_any, typing.get_args(annotation)))
    return annotation in (typing.Any, inspect.Parameter.empty)


def faults(subject, needs_example):
    doc, signature = sections(subject), arguments(subject)
    summary = " ".join(doc["Summary"]).strip()
    if not summary:
        yield "no summary"
    # The fields of a record that users only read may stand under Attributes.
    fields = [each for each in doc["Attributes"] if set(listed([each])) <= set(signature)]
    entries = doc["Parameters"] + doc["Other Parameters"] or fields
    names = listed(entries)
    if missing := [name for name in signature if name not in names]:
        yield f"Parameters lacks {missing}"
    if extra := [name for name in names if name not in signature]:
        yield f"Parameters has {extra}, which the signature lacks"
    if silent := listed(each for each in entries if not "".join(each.desc).strip()):
        yield f"nothing is said about {silent}"
    if untyped := [name for name, each in signature.items() if is_any(each.annotation)]:
        yield f"Any, or no type, on {untyped}"
    if needs_example and not any(">>>" in line for line in doc["Examples"]):
        yield "no example"


@pytest.mark.parametrize("label", PUBLIC)
def test_a_docstring_agrees_with_its_signature(label):
    needs_example = label in TOP_LEVEL and not is_a(PUBLIC[label], BaseException)
    found = list(faults(PUBLIC[label], needs_example))
    assert not found, f"{label}: {'; '.join(found)}"


def test_each_kind_of_fault_is_found():
    def careless(x: typing.Any | None, y: "int | typing.Any", z: dict[str, typing.Any]):
        """
        Parameters
        ----------
        x : int
        y, w : int
            Two numbers.
        """

    assert list(faults(careless, needs_example=True)) == [
        "no summary",
        "Parameters lacks ['z']",
        "Parameters has ['w'], which the signature lacks",
        "nothing is said about ['x']",
        "Any, or no type, on ['x', 'y']",
        "no example",
    ]
    assert {"kernreg.Kernel.gram", "kernreg.plot.spectrum", "kernel:rbf"} <= set(PUBLIC)


def test_the_api_page_has_every_public_name():
    shown = set(re.findall(r"^::: kernreg\.(\w+)$", API_PAGE, re.M))
    assert shown == set(kernreg.__all__) - {"hookimpl"}


def examples(label):
    return doctest.DocTestParser().get_doctest(PUBLIC[label].__doc__ or "", {}, label, None, 0)


@pytest.mark.parametrize("label", [label for label in PUBLIC if examples(label).examples])
def test_an_example_gives_what_it_shows(label, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(
        verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    )
    report = []
    with kernreg.testing.registered():
        runner.run(examples(label), out=report.append)
    pyplot.close("all")
    assert not report, "".join(report)


def unfitted(cls):
    """Set up so that it gets every attribute that the class can have."""
    if cls is kernreg.KernelSearchCV:
        return cls(kernreg.SVC(), {"C": [1, 2]}, cv=2)
    if cls is kernreg.MKL:
        return cls(kernreg.SVC(), ["rbf", "linear"])
    if cls is kernreg.FeatureMap:
        return cls("poly")
    if cls in (kernreg.KernelMachine, kernreg.KernelClassifier):
        cls = type("Concrete", (cls,), {"formulate": lambda self, data: kernreg.Dual(0, 0, 0)})
    return cls(kernel="linear")


@pytest.mark.parametrize(
    "label", [label for label, each in EXPORTED.items() if is_a(each, BaseEstimator)]
)
def test_the_attributes_are_those_of_a_fitted_model(label):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 2)), columns=["a", "b"])
    model = unfitted(EXPORTED[label]).fit(X, X["a"] > 0)
    fitted = {
        name for name in dir(model) if re.fullmatch(r"[^_].*_", name) and hasattr(model, name)
    }
    assert set(listed(sections(EXPORTED[label])["Attributes"])) == fitted
