"""`save` and `load`, and the wording of their errors."""

import json
import os
from typing import IO, Any

from sklearn.base import BaseEstimator

from kernreg import __version__
from kernreg._base.errors import InputError, PluginError
from kernreg._model_file.archive import Archive, dump_manifest, write_archive
from kernreg._model_file.damage import Damage, TooLarge, Unsavable, require
from kernreg._model_file.models import build_model, describe_model, predictor_of
from kernreg._model_file.open_files import name_of, reading, writing
from kernreg._model_file.rebuild_check import require_same_decisions
from kernreg._model_file.records import Record
from kernreg._model_file.values import Decoder, Encoder
from kernreg._svm.wrappers import unwrap

FORMAT = "kernreg-model"
VERSION = 3


def save(model: BaseEstimator, path: str | os.PathLike[str] | IO[bytes]) -> None:
    """Write a fitted model to one file of JSON and arrays, which every later release can load.

    The model is first rebuilt from what would be written, and must decide as before. A file
    already at `path` is replaced whole or not at all.

    Parameters
    ----------
    model : estimator
        A registered machine, alone or in a pipeline after scikit-learn's plain scalers.
        Of a fitted search, the best estimator is saved, and of an `MKL` its `estimator_`.
    path : str, path or open binary file
        The file to write. An open one is left open.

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
    encoder = Encoder()
    destination = writing(path)
    header = {"format": FORMAT, "version": VERSION, "written_by": __version__}
    try:
        manifest = dump_manifest(header | {"model": describe_model(model, encoder)})
        decoder = Decoder(encoder.arrays.__getitem__)
        rebuilt = build_model(Record(json.loads(manifest)["model"], decoder, "model"))
        require_same_decisions(predictor_of(unwrap(model).svm), unwrap(rebuilt).svm)
        with destination as file:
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


def load(path: str | os.PathLike[str] | IO[bytes]) -> BaseEstimator:
    """Return the model that `save` wrote. It predicts bit for bit as the saved one did.

    The only code that a file can name is that of kernels and machines which are already
    installed or registered.

    Parameters
    ----------
    path : str, path or open binary file
        The file to read. An open one is read from its position to its end, and left open.

    Returns
    -------
    estimator
        The fitted estimator or pipeline.

    Raises
    ------
    InputError
        If the file is unreadable, damaged, too large or from a newer release.
    PluginError
        If the model's kernel or machine is not installed.

    Examples
    --------
    >>> import kernreg
    >>> kernreg.save(kernreg.SVC(C=10).fit([[0], [1], [5]], [0, 0, 1]), "model.krm")
    >>> kernreg.load("model.krm").predict([[0.5], [4.5]])
    array([0, 1])
    """
    name = name_of(path)
    try:
        with reading(path) as file:
            archive = Archive(file)
            manifest = archive.manifest()
            _require_known_version(manifest, name)
            archive.require_room()
            return build_model(Record(manifest.get("model"), Decoder(archive.array), "model"))
    except Damage as fault:
        raise InputError(
            f"The model file {name} is damaged: {fault}. Restore it from a copy, or fit again."
        ) from fault
    except TooLarge as fault:
        raise InputError(
            f"The model file {name} is too large to load: {fault}. "
            "If the model is a small one, the file is damaged: restore it from a copy."
        ) from fault


def _require_known_version(manifest: Any, name: str) -> None:
    ours = isinstance(manifest, dict) and manifest.get("format") == FORMAT
    require(ours, "its manifest is not that of a kernreg model")
    number = manifest.get("version")
    require(type(number) is int and number >= 1, "its format version is not a number from 1 up")
    if number > VERSION:
        raise InputError(
            f"{name} has format version {number}, from a newer kernreg "
            f"({manifest.get('written_by')!r:.40}); this one reads up to version {VERSION}. "
            "Upgrade kernreg."
        )
