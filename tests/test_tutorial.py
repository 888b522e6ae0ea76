"""The tutorial runs from its first command to its last line of Python."""

import os
import re
import shlex
import subprocess
import sys
import tomllib

from test_docs import TUTORIAL, code_of

from kernreg._cli import main


def install(package):
    """Write what `pip install -e` would, for a process that has the package on its path."""
    project = tomllib.loads((package / "pyproject.toml").read_text("utf-8"))["project"]
    [(name, module)] = project["entry-points"]["kernreg"].items()
    info = package / f"{module}-{project['version']}.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    (info / "entry_points.txt").write_text(f"[kernreg]\n{name} = {module}\n")


def test_the_tutorial_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    new, *later = map(shlex.split, re.findall(r"^kernreg (.*)", TUTORIAL.read_text("utf-8"), re.M))
    assert main(new) == 0
    [package] = tmp_path.iterdir()
    install(package)
    monkeypatch.setenv("PYTHONPATH", str(package), prepend=os.pathsep)
    monkeypatch.setenv("MPLBACKEND", "agg")
    commands = "".join(f"assert main({command!r}) == 0\n" for command in later)
    script = f"from kernreg._cli import main\n{commands}{code_of(TUTORIAL)}"
    (tmp_path / "page.py").write_text(script, "utf-8")
    done = subprocess.run([sys.executable, "page.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "best setting" in done.stdout
    assert (tmp_path / "kernel_pca.png").read_bytes().startswith(b"\x89PNG")
