import runpy
import tomllib

import pytest

import kernreg
from kernreg._cli.scaffold import scaffold
from kernreg.testing import registered


def run_its_tests(root, kind, name, capsys):
    """Register what the package's hook offers, and run its tests in this process."""
    (module,) = root.glob("*.py")
    offered = {}
    runpy.run_path(module)[f"register_{kind}s"](offered.__setitem__)
    assert list(offered) == [name]
    with registered(**{f"{kind}s": offered}):
        status = pytest.main([str(root), "--import-mode=importlib", "-p", "no:cacheprovider"])
    return status, capsys.readouterr().out


@pytest.mark.parametrize(
    ("kind", "right", "wrong"),
    [
        ("kernel", "1 / (1 + ", "-1 / (1 + "),
        ("solver", "options.tol / 2", "1.5"),
        ("machine", "p=-data.y", "p=data.y"),
    ],
)
def test_its_tests_pass_and_can_fail(tmp_path, capsys, kind, right, wrong):
    name = f"my-{kind}"
    root = scaffold(kind, name, tmp_path)
    status, output = run_its_tests(root, kind, name, capsys)
    assert status == pytest.ExitCode.OK, output
    module = root / f"kernreg_my_{kind}.py"
    module.write_text(module.read_text().replace(right, wrong))
    status, output = run_its_tests(root, kind, name, capsys)
    assert status == pytest.ExitCode.TESTS_FAILED
    assert "fails the check" in output


def test_package_metadata(tmp_path):
    root = scaffold("kernel", "two_words", tmp_path / "new")
    project = tomllib.loads((root / "pyproject.toml").read_text())["project"]
    assert root == tmp_path / "new" / "kernreg-two_words"
    assert project["dependencies"] == [f"kernreg-svm>={kernreg.__version__}"]
    assert project["entry-points"] == {"kernreg": {"two_words": "kernreg_two_words"}}


@pytest.mark.parametrize(
    ("kind", "name", "message"),
    [
        ("model", "mine", '"kernel" or a "solver"'),
        *[("kernel", name, "cannot name") for name in ("", "2d", "My", "a b", "../up", "a-", "é")],
        *[("kernel", name, "reserved") for name in ("rbf", "precomputed", "svm")],
        *[("solver", name, "reserved") for name in ("smo", "auto")],
        ("machine", "svdd", "reserved"),
    ],
)
def test_bad_names_write_nothing(tmp_path, kind, name, message):
    with pytest.raises(kernreg.InputError, match=message):
        scaffold(kind, name, tmp_path)
    assert not list(tmp_path.iterdir())


def test_nothing_is_overwritten(tmp_path):
    readme = scaffold("kernel", "mine", tmp_path) / "README.md"
    readme.write_text("my work")
    with pytest.raises(kernreg.InputError, match="exists already"):
        scaffold("solver", "mine", tmp_path)
    with pytest.raises(kernreg.InputError, match="Cannot write"):
        scaffold("solver", "mine", readme)
    assert readme.read_text() == "my work"
