"""Bundles a small program with PyInstaller at its defaults, and runs it. It takes minutes."""

import subprocess
import sys
import tempfile
from pathlib import Path

PROGRAM = """
import kernreg

X, y = [[0], [1], [2], [3]], [0, 0, 1, 1]
for solver in ("auto", "osqp", "cvxopt", "clarabel"):
    assert kernreg.SVC(solver=solver, kernel="matern").fit(X, y).predict([[2.6]]) == [1]

kernreg.save(kernreg.SVC(kernel="spectrum").fit(["AAAA", "AAAC", "GGGG", "GGGT"], y), "model.krm")
assert kernreg.load("model.krm").predict(["GGGA"]) == [1]


class Inverse(kernreg.DistanceKernel):
    @staticmethod
    def formula(d2):
        return 1 / (1 + d2)


assert kernreg.SVC(kernel=Inverse()).fit(X, y).predict([[2.6]]) == [1]
print("The bundled program works.")
"""

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "program.py").write_text(PROGRAM, "utf-8")
        build = [sys.executable, "-m", "PyInstaller", "--log-level", "ERROR", "program.py"]
        subprocess.run(build, cwd=folder, check=True)
        subprocess.run([Path(folder, "dist/program/program")], cwd=folder, check=True)
