"""Array type names, and how loops over arrays are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numpy.typing import NDArray

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a loop. There is no fastmath, which would make sums depend on the block size."""
    return cast(Function, numba.njit(cache=True, error_model="numpy")(function))


def inline(function: Function) -> Function:
    """Compile a small helper into the kernels that call it, so that their loops still vectorize."""
    return cast(Function, numba.njit(cache=True, error_model="numpy", forceinline=True)(function))


@inline
def entry(row: Array, column: int) -> Any:
    """Read a row that may hold a single value for all of its columns."""
    return row[column if len(row) > 1 else 0]
