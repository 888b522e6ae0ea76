"""Each tutorial runs from its first command to its last line of Python."""

import os
import re
import shlex
import subprocess
import sys
import tomllib

from test_docs import MACHINE_PAGE, TUTORIAL, code_of

from kernreg._cli import main


def install(package):
    """Write what `pip install -e` would, for a process that has the package on its path."""
    project = tomllib.loads((package / "pyproject.toml").read_text("utf-8"))["project"]
    [(name, module)] = project["entry-points"]["kernreg"].items()
    info = package / f"{module}-{project['version']}.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    (info / "entry_points.txt").write_text(f"[kernreg]\n{name} = {module}\n")


def follow(page, folder, monkeypatch):
    """Make the page's package, write the files that it shows, and run its commands and its code."""
    monkeypatch.chdir(folder)
    text = page.read_text("utf-8")
    new, *later = map(shlex.split, re.findall(r"^kernreg (.*)", text, re.M))
    assert main(new) == 0
    [package] = folder.iterdir()
    for path, code in re.findall(r"^```py\n# (\S+)\n(.*?)^```", text, re.S | re.M):
        assert (folder / path).exists()
        (folder / path).write_text(code, "utf-8")
    install(package)
    monkeypatch.setenv("PYTHONPATH", str(package), prepend=os.pathsep)
    monkeypatch.setenv("MPLBACKEND", "agg")
    commands = "".join(f"assert main({command!r}) == 0\n" for command in later)
    script = f"from kernreg._cli import main\n{commands}{code_of(page)}"
    (folder / "page.py").write_text(script, "utf-8")
    return run("page.py")


def run(*arguments):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_kernel_tutorial_runs(tmp_path, monkeypatch):
    assert "best setting" in follow(TUTORIAL, tmp_path, monkeypatch)
    assert (tmp_path / "kernel_pca.png").read_bytes().startswith(b"\x89PNG")


def test_the_page_on_machines_runs(tmp_path, monkeypatch):
    assert "lopsided" in follow(MACHINE_PAGE, tmp_path, monkeypatch)
    assert "9 passed" in run("-m", "pytest", "kernreg-lopsided")
