"""A new virtual environment outside the checkout."""

import json
import os
import subprocess
import sys
import venv
from pathlib import Path

from samples import BACKENDS

ROOT = Path(__file__).parents[1]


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
        where = Path(self.call("python", "-c", "import kernreg; print(kernreg.__file__)").strip())
        assert where.resolve().is_relative_to((self.home / "env").resolve())

    def wheel(self, *options):
        folder = self.home / "wheels"
        self.run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", folder, *options, ROOT)
        (built,) = folder.glob("kernreg_svm-*.whl")
        return built


def assert_backends_agree(newcomer, *options):
    result = json.loads(newcomer.call("kernreg", "compare", "iris", "--json", *options))
    assert sorted(row["solver"] for row in result["backends"]) == sorted([*BACKENDS, "linear"])
    assert result["agree"]
