"""Kernels of our own that users do not choose by name, under their names in stored models.

`Kernel`'s operators make some of them, and they are kernels themselves; so they are looked up on
use, as plugins are.
"""

import pkgutil
from functools import cache
from typing import Any

UNLISTED = {
    "precomputed": "adapters:Precomputed",
    "function": "adapters:Function",
    "pairwise": "pairwise:Pairwise",
    "sum": "algebra:Sum",
    "product": "algebra:Product",
    "scaled": "algebra:Scaled",
    "shifted": "algebra:Shifted",
    "raised": "algebra:Raised",
    "normalized": "algebra:Normalized",
    "on_columns": "columns:OnColumns",
    "cached": "cached.cached_kernel:Cached",
}
# `Cached` opens a file, so it goes under its own class, which a reader can refuse to trust.
PICKLED = UNLISTED.keys() - {"cached"}


@cache
def unlisted(name: str) -> Any:
    return pkgutil.resolve_name(f"{__package__}.{UNLISTED[name]}")


def unlisted_name(cls: object) -> str | None:
    return next((name for name in UNLISTED if unlisted(name) is cls), None)
