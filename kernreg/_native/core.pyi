from typing import Any

import numpy as np
from numpy.typing import NDArray

_Array = NDArray[Any]

def instruction_set() -> str: ...

class Matrix:
    @property
    def size(self) -> int: ...
    def block(self, rows: _Array, columns: _Array, threads: int) -> _Array: ...
    def product(
        self, rows: _Array, columns: _Array, weights: _Array, threads: int
    ) -> NDArray[np.float64]: ...

class PythonMatrix(Matrix):
    def __init__(self, gram: Any) -> None: ...
