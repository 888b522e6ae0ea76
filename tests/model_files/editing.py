"""Opens a model file without kernreg, and writes it back with changes."""

import io
import json
import zipfile

import numpy as np


def unpack(path):
    with np.load(path, allow_pickle=False) as archive:
        arrays = [archive[f"arrays/{number}"] for number in range(len(archive.files) - 1)]
        return json.loads(archive["model.json"]), arrays


def pack(path, manifest, arrays, compression=zipfile.ZIP_STORED):
    """An array may be given as the bytes of its member."""
    with zipfile.ZipFile(path, "w", compression) as archive:
        archive.writestr("model.json", json.dumps(manifest))
        for number, array in enumerate(arrays):
            if not isinstance(array, bytes):
                np.save(buffer := io.BytesIO(), array)
                array = buffer.getvalue()
            archive.writestr(f"arrays/{number}.npy", array)
    return path


def places(node):
    """Every (container, key) in a manifest."""
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in keys:
        yield node, key
        yield from places(node[key])
