"""`save` and `load`, and the wording of their errors."""

import json
import os
from pathlib import Path
from typing import Any

from sklearn.base import BaseEstimator

from kernreg import __version__
from kernreg._base.atomic import replacing
from kernreg._base.errors import InputError, PluginError
from kernreg._model_file.archive import Archive, dump_manifest, write_archive
from kernreg._model_file.damage import Damage, TooLarge, Unsavable, require
from kernreg._model_file.models import build_model, describe_model
from kernreg._model_file.rebuild_check import require_same_decisions
from kernreg._model_file.records import Record
from kernreg._model_file.values import Decoder, Encoder
from kernreg._svm.wrappers import unwrap

FORMAT = "kernreg-model"
VERSION = 1


def save(model: BaseEstimator, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to one file of JSON and arrays, which every later release can load.

    The model is first rebuilt from what would be written, and must decide as before. A file
    already at `path` is replaced whole or not at all.

    Parameters
    ----------
    model : estimator
        One of the five estimators, alone or in a pipeline after scikit-learn's plain scalers.
        Of a fitted search, the best estimator is saved.
    path : str or path
        The file to write.

    Raises
    ------
    InputError
        If the format has no place for part of the model, or the file cannot be written.

    Examples
    --------
    >>> import kernreg
    >>> model = kernreg.SVC().fit([[0], [1], [5]], ["low", "low", "high"])
    >>> kernreg.save(model, "model.krm")
    """
    path, encoder = _as_path(path), Encoder()
    header = {"format": FORMAT, "version": VERSION, "written_by": __version__}
    try:
        manifest = dump_manifest(header | {"model": describe_model(model, encoder)})
        decoder = Decoder(encoder.arrays.__getitem__)
        rebuilt = build_model(Record(json.loads(manifest)["model"], decoder, "model"))
        require_same_decisions(unwrap(model).svm, unwrap(rebuilt).svm)
        with replacing(path) as file:
            write_archive(file, manifest, encoder.arrays)
    except Unsavable as fault:
        raise InputError(f"This model cannot be saved: {fault}.") from fault
    except TooLarge as fault:
        raise InputError(f"This model is too large to save: {fault}. Use pickle.") from fault
    except (Damage, PluginError) as fault:
        raise InputError(
            f"This model cannot be saved, since it would not load: {str(fault).rstrip('.')}. "
            "Undo any change made to it after fitting, and see that its kernel can be rebuilt "
            "from its fields."
        ) from fault


def load(path: str | os.PathLike[str]) -> BaseEstimator:
    """Return the model that `save` wrote. It predicts bit for bit as the saved one did.

    The only code that a file can name is that of kernels which are already installed or
    registered.

    Parameters
    ----------
    path : str or path
        The file to read.

    Returns
    -------
    estimator
        The fitted estimator or pipeline.

    Raises
    ------
    InputError
        If the file is unreadable, damaged, too large or from a newer release.
    PluginError
        If the model's kernel is not installed.

    Examples
    --------
    >>> import kernreg
    >>> kernreg.save(kernreg.SVC(C=10).fit([[0], [1], [5]], [0, 0, 1]), "model.krm")
    >>> kernreg.load("model.krm").predict([[0.5], [4.5]])
    array([0, 1])
    """
    path = _as_path(path)
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a regular file. Name a file that kernreg saved.")
        with path.open("rb") as file:
            if file.read(2) != b"PK":
                raise InputError(
                    f"{path} is not a kernreg model file, or its start is damaged. Name a file "
                    "written by kernreg.save or by the kernreg command; pickles are never loaded."
                )
            archive = Archive(file)
            manifest = archive.manifest()
            _require_known_version(manifest, path)
            archive.require_room()
            return build_model(Record(manifest.get("model"), Decoder(archive.array), "model"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except Damage as fault:
        raise InputError(
            f"The model file {path} is damaged: {fault}. Restore it from a copy, or fit again."
        ) from fault
    except TooLarge as fault:
        raise InputError(
            f"The model file {path} is too large to load: {fault}. "
            "If the model is a small one, the file is damaged: restore it from a copy."
        ) from fault


def _as_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise InputError(
            f"path must be the name of a file, not {path!r:.60}. "
            "The calls are save(model, path) and load(path)."
        )
    return Path(path)


def _require_known_version(manifest: Any, path: Path) -> None:
    ours = isinstance(manifest, dict) and manifest.get("format") == FORMAT
    require(ours, "its manifest is not that of a kernreg model")
    number = manifest.get("version")
    require(type(number) is int and number >= 1, "its format version is not a number from 1 up")
    if number > VERSION:
        raise InputError(
            f"{path} has format version {number}, from a newer kernreg "
            f"({manifest.get('written_by')!r:.40}); this one reads up to version {VERSION}. "
            "Upgrade kernreg."
        )
