import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from typer.main import get_command

import kernreg
from kernreg._cli.app import app

FIT, TUNE = "fit fruit.csv --target kind", "tune fruit.csv --target kind"
MISTAKES = {
    "fit nothing.csv": "There is no file",
    "fit fruit.csv": "--target",
    "fit fruit.csv --target knd": "Did you mean 'kind'",
    f"{FIT} --kernel rfb": "Did you mean 'rbf'",
    f"{FIT} --kernel precomputed": "takes LIBSVM text",
    f"{FIT} --kernel chi2": "--no-scale",
    f"{FIT} --solver osq": "Did you mean 'osqp'",
    f"{FIT} --degree 2": "has no parameter 'degree'",
    f"{FIT} --param gamma": "NAME=VALUE",
    f"{FIT} --param gamma=1 --gamma 2": "given twice",
    f"{FIT} --gamma wide": "'wide'",
    f"{FIT} -C -1": "-C must be",
    f"{FIT} -C 1 --nu 0.5": "-C does not apply",
    f"{FIT} --epsilon 1": "--epsilon does not apply",
    f"{FIT} --indefinite mend": "--indefinite must be one of",
    f"{FIT} --kernel sigmoid --indefinite raise": "is indefinite",
    f"{FIT} --task regression": "is not a number",
    f"{FIT} --text farm": "sequence kernel",
    f"{FIT} --cv 21": "Lower --cv",
    f"{FIT} -o fruit.csv": "would overwrite",
    f"{FIT} -o nowhere/model": "There is no folder",
    f"{FIT} -o .": "is a folder",
    f"{TUNE} --grid gama=1": "Did you mean 'gamma'",
    f"{TUNE} --grid C=1,much": "'much'",
    f"{TUNE} --grid C=,": "has no values",
    f"{TUNE} --grid C=1,2 -C 1": "both fixed",
    f"{TUNE} --gamma 1 -C 1": "nothing to search",
    f"{TUNE} -o same --report same": "would overwrite",
    f"{TUNE} --kernel rbf,linear --degree 2": "None of the kernels has",
    f"{FIT} --kernel rbf,linear": "Only `kernreg tune`",
    f"{TUNE} --scoring f1_makro": "Did you mean 'f1_macro'",
    f"{TUNE} --scoring RMSE": "Its name is neg_root_mean_squared_error",
    f"{TUNE} --scoring roc_auc": "--scoring roc_auc_ovr",
    f"{TUNE} --scoring r2": "does not apply to classification",
    f"{FIT} --scoring accuracy": "Add --cv",
    f"{TUNE} --groups farm": "only 2. Lower --cv",
    f"{TUNE} --groups kind": "the same column",
    "fit fruit.csv --target price --probabilities": "does not apply to regression",
    "predict fruit.csv fruit.csv": "not a kernreg model",
    "predict nothing fruit.csv": "Cannot read",
    "compare iris --solver smo,osq": "Did you mean 'osqp'",
    "check rbf --target kind": "need data",
    "new kernel rbf": "reserved",
}


@pytest.mark.parametrize("line", MISTAKES)
def test_a_mistake_gets_one_message(run, fruit, line):
    result = run(line, code=2)
    (error,) = (row for row in result.err.splitlines() if row.startswith("Error: "))
    assert MISTAKES[line] in error
    assert not result.out


def test_an_unknown_flag_is_a_mistake_too(run):
    assert "No such option" in run("fit iris --kernal rbf", code=2).err


def test_one_class_is_too_few(run, table):
    table("data.csv", {"x": [1.5, 2.5, 3.5], "y": ["a"] * 3})
    assert "--task outliers" in run("fit data.csv --target y", code=2).err


def test_a_target_with_mixed_units_is_not_taken_for_classes(run, fruit, table):
    prices = [f"{'$€'[i % 2]}{price}" for i, price in enumerate(fruit["price"])]
    table("data.csv", {"x": fruit["width"], "y": prices})
    assert "one unit" in run("fit data.csv --target y", code=2).err


def test_a_model_saved_from_python_is_explained(run):
    kernreg.save(kernreg.SVC().fit([[0.0], [1.0]], [0, 1]), "model")
    assert "kernreg.load" in run("predict model iris", code=2).err


@dataclass
class Raising(kernreg.Kernel):
    interrupt: bool = False

    @property
    def domain(self):
        raise KeyboardInterrupt if self.interrupt else ZeroDivisionError("oops")


def test_a_plugins_fault_is_located_and_an_interrupt_keeps_the_old_model(run):
    kernreg.register_kernel("raising", Raising)
    Path("model").write_text("old")
    assert Path(__file__).name in run("fit iris --kernel raising -o model", code=3).err
    run("fit iris --kernel raising --param interrupt=true -o model", code=130)
    assert Path("model").read_text() == "old"


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from kernreg._cli import main; main(['tune', '--help']);"
        "sys.exit(str({'numpy', 'sklearn', 'pandas', 'numba'} & set(sys.modules) or '') or None)"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert "Usage" in result.stdout


def test_messages_and_manual_name_exactly_the_flags_that_exist():
    commands = get_command(app).commands.values()
    names = (n for c in commands for p in c.params for n in (*p.opts, *p.secondary_opts))
    flags = {name for name in names if name.startswith("--")} | {"--help", "--version"}

    def named(*paths):
        texts = (path.read_text("utf-8") for path in paths)
        return {flag for text in texts for flag in re.findall(r"(?<![\w-])--[a-z][a-z0-9-]*", text)}

    source, docs = Path(kernreg.__file__).parent, Path(__file__).parents[2] / "docs"
    assert {"--drop"} < named(*source.glob("_tables/*.py"), *source.glob("_cli/*.py")) <= flags
    assert named(docs / "command-line.md", docs / "data-files.md") == flags


@pytest.mark.parametrize("flag", ["-o", "--report"])
def test_a_writable_file_in_a_locked_folder_is_refused_before_reading(run, monkeypatch, flag):
    Path("locked").mkdir()
    Path("locked/out").write_text("old")
    Path("link").symlink_to("locked/out")
    # No permission stops root, who may be running the tests.
    monkeypatch.setattr(os, "access", lambda path, _: Path(path).name != "locked")
    for name in ("locked/out", "link"):
        assert "may not write in the folder" in run(f"fit unread.csv {flag} {name}", code=2).err
