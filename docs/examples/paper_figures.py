"""Redraw the two figures of Rossius, Zenker and Ittner's note on fractional degrees.

Usage: python docs/examples/paper_figures.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import kernreg


def spirals(steps):
    """Lang and Witbrock's two spirals."""
    angle, radius = steps * np.pi / 16, 6.5 * (104 - steps) / 104
    arm = np.column_stack([radius * np.sin(angle), radius * np.cos(angle)])
    return np.vstack([arm, -arm]), np.repeat([1, -1], len(steps))


def panel(ax, model, X, y, title):
    kernreg.plot.decision_boundary(model, X, y, ax=ax)
    ax.get_legend().remove()
    ax.set(xlabel="", ylabel="", aspect="equal")
    ax.set_title(title, fontsize=11)


def spirals_figure():
    """The boundary as the degree varies (above), and as C does (below)."""
    train, test = spirals(np.arange(97)), spirals(np.arange(96) + 0.5)
    settings = [(degree, 1000) for degree in (2, 2.5, 3, 3.5)]
    settings += [(3.5, C) for C in (0.1, 1, 10, 100)]
    figure = Figure(figsize=(11, 6.3), layout="constrained")
    for ax, (degree, C) in zip(figure.subplots(2, 4).flat, settings, strict=True):
        model = kernreg.SVC(
            kernel="poly", degree=degree, gamma=0.1, coef0=1, C=C, indefinite="flip"
        ).fit(*train)
        panel(
            ax,
            model,
            *train,
            f"degree {degree}, C = {C}\n{model.score(*test):.0%} right on new points",
        )
        ax.set(xticks=[], yticks=[])
    return figure


def xor_figure():
    """XOR moved along the diagonal: as it is (above), and centred by the kernel (below)."""
    corners, y = np.array([[-1, -1], [1, 1], [-1, 1], [1, -1]]) / 2, [1, 1, -1, -1]
    figure = Figure(figsize=(11, 5.8), layout="constrained")
    for row, center in zip(figure.subplots(2, 4), (False, True), strict=True):
        for ax, c in zip(row, (0, 0.5, 1, 2), strict=True):
            kernel = kernreg.get_kernel("poly", degree=2, gamma=1, coef0=1, center=center)
            model = kernreg.SVC(kernel=kernel, C=np.inf, tol=1e-8).fit(corners + c, y)
            panel(ax, model, corners + c, y, f"around ({c}, {c})")
            ax.set(xticks=[c - 0.5, c + 0.5], yticks=[c - 0.5, c + 0.5])
        row[0].set_ylabel(f"center={center}", fontsize=11)
    return figure


def save(figure, path):
    figure.savefig(path, dpi=100)
    with Image.open(path) as image:  # A palette makes the file several times smaller.
        small = image.convert("RGB").quantize(64, Image.Quantize.FASTOCTREE)
    small.save(path, optimize=True)


if __name__ == "__main__":
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
    folder.mkdir(parents=True, exist_ok=True)
    save(spirals_figure(), folder / "spirals.png")
    save(xor_figure(), folder / "xor.png")
