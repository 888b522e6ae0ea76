"""NumPy's random generators, which `random_state` may be."""

from typing import Any

import numpy as np

from kernreg._model_file.damage import Unsavable, require

_ALGORITHMS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
Random = np.random.Generator | np.random.RandomState


def generator_state(generator: Random) -> dict[str, Any]:
    legacy = isinstance(generator, np.random.RandomState)
    source: Any = generator
    state = dict(source.get_state(legacy=False) if legacy else source.bit_generator.state)
    if state.get("bit_generator") not in _ALGORITHMS:
        raise Unsavable("its random generator is not one of NumPy's. Set random_state to a seed")
    return state


def build_generator(state: dict[str, Any], legacy: bool) -> Random:
    algorithm = state["bit_generator"]
    require(algorithm in _ALGORITHMS, "its random generator is unknown")
    # NumPy reads from these positions without checking them.
    within = 0 <= state["state"].get("pos", 0) <= 624 and 0 <= state.get("buffer_pos", 0) <= 4
    require(within, "its random generator's position is out of range")
    bits = getattr(np.random, algorithm)(0)
    if legacy:
        generator = np.random.RandomState(bits)
        generator.set_state(state)
        return generator
    bits.state = state
    return np.random.Generator(bits)
