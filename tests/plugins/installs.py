"""Each way to install gives a package that runs. These are slow, so `make installs` runs them."""

import shutil
import sys

import pytest
from newcomer import ROOT, Newcomer, assert_backends_agree


@pytest.fixture(scope="module")
def newcomer(tmp_path_factory):
    return Newcomer(tmp_path_factory.mktemp("newcomer"))


@pytest.fixture(scope="module")
def wheel(newcomer):
    return newcomer.wheel()


@pytest.fixture(scope="module")
def sdist(newcomer):
    folder = newcomer.home / "sdists"
    newcomer.run(sys.executable, "-m", "uv", "build", "--sdist", "--out-dir", folder, ROOT)
    (built,) = folder.glob("kernreg_svm-*.tar.gz")
    return built


@pytest.fixture(scope="module")
def git_url(newcomer):
    """A repository of the working tree, so that the code under test is what gets installed."""
    repository = newcomer.home / "repository"
    shutil.copytree(
        ROOT / "kernreg", repository / "kernreg", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in ("pyproject.toml", "CMakeLists.txt", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, repository)
    git = ["git", "-C", repository, "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Snapshot"]):
        newcomer.run(*git, *step)
    return f"git+{repository.as_uri()}"


@pytest.mark.parametrize("source", ["wheel", "sdist", "git_url"])
def test_an_install_runs_the_comparison(newcomer, source, request):
    newcomer.use(request.getfixturevalue(source))
    assert_backends_agree(newcomer)
