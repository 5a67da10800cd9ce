"""Array types, and the one step from sparse to dense."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.intp]
Bools: TypeAlias = NDArray[np.bool_]
Matrix: TypeAlias = Any
"""A float64 matrix: a C-ordered array, or a SciPy CSR array where a dense one would be too large."""


def dense(matrix: Matrix) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def slices(length: int, step: float) -> list[slice]:
    """Cut ``range(length)`` into nearly equal pieces of at most ``step``, and of at least one."""
    count = -(-length // max(1, int(step)))
    return [slice(length * i // count, length * (i + 1) // count) for i in range(count)]
