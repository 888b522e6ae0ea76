"""What a newcomer does, in one new virtual environment outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from samples import BACKENDS

ROOT = Path(__file__).parents[2]


class Newcomer:
    def __init__(self, home):
        self.home, self.source = home, None
        venv.create(home / "env")
        self.scripts = home / "env" / ("Scripts" if os.name == "nt" else "bin")

    def run(self, *command):
        inherited = ("PYTHON", "PYTEST", "GIT_", "VIRTUAL_ENV")
        env = {key: value for key, value in os.environ.items() if not key.startswith(inherited)}
        done = subprocess.run(command, cwd=self.home, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def call(self, script, *arguments):
        return self.run(self.scripts / script, *arguments)

    def install(self, *arguments):
        target = ["--python", self.scripts / "python"]
        self.run(sys.executable, "-m", "pip", *target, "install", "--no-compile", *arguments)

    def use(self, source):
        """Have kernreg installed from `source`, and from nowhere else."""
        if self.source is None:
            self.install(source, "pytest")
        elif self.source != source:
            self.install("--force-reinstall", "--no-deps", source)
        self.source = source


@pytest.fixture(scope="module")
def newcomer(tmp_path_factory):
    return Newcomer(tmp_path_factory.mktemp("newcomer"))


@pytest.fixture(scope="module")
def wheel(newcomer):
    folder = newcomer.home / "wheels"
    newcomer.run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", folder, ROOT)
    (built,) = folder.glob("kernreg_svm-*.whl")
    return built


@pytest.fixture(scope="module")
def git_url(newcomer):
    """A repository of the working tree, so that the code under test is what gets installed."""
    repository = newcomer.home / "repository"
    shutil.copytree(
        ROOT / "kernreg", repository / "kernreg", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, repository)
    git = ["git", "-C", repository, "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Snapshot"]):
        newcomer.run(*git, *step)
    return f"git+{repository.as_uri()}"


def test_from_scaffold_to_a_fit_by_name(newcomer, wheel):
    newcomer.use(wheel)
    newcomer.call("kernreg", "new", "kernel", "cauchy")
    newcomer.install("./kernreg-cauchy")
    output = newcomer.call("pytest", "-v", "kernreg-cauchy")
    for backend in BACKENDS:
        assert f"test_separates_two_circles[{backend}] PASSED" in output
    listed = [line.split()[:3] for line in newcomer.call("kernreg", "plugins").splitlines()]
    assert ["cauchy", "kernreg-cauchy", "0.1.0"] in listed
    assert_backends_agree(newcomer, "--kernel", "cauchy")


@pytest.mark.parametrize("source", ["wheel", "git_url"])
def test_an_install_runs_the_comparison(newcomer, source, request):
    newcomer.use(request.getfixturevalue(source))
    where = newcomer.call("python", "-c", "import kernreg; print(kernreg.__file__)")
    assert Path(where.strip()).resolve().is_relative_to((newcomer.home / "env").resolve())
    assert_backends_agree(newcomer)


def assert_backends_agree(newcomer, *options):
    result = json.loads(newcomer.call("kernreg", "compare", "iris", "--json", *options))
    assert sorted(row["solver"] for row in result["backends"]) == sorted(BACKENDS)
    assert result["agree"]
