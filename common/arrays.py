"""Array type names, and how loops over arrays are compiled."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast
from zlib import crc32

import numba
import numba.extending
from numpy.typing import NDArray

from auctionlab.common.kernel_cache import kept_on_disk

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])


@cache
def _source(path: str) -> int:
    return crc32(Path(path).read_bytes())


def _stamped(function: Function) -> Function:
    """Name a function after all that its module can compile into it.

    Numba's cache watches a function's own file alone, and would go on serving it with the old
    version of a helper or a constant from another.
    """
    parts: list[object] = [_source(function.__code__.co_filename)]
    for used in function.__globals__.values():
        if isinstance(used, int | float):
            parts.append(used)
        elif isinstance(used, ModuleType) and used.__name__.startswith("auctionlab."):
            parts.append(_source(str(used.__file__)))
        elif numba.extending.is_jitted(used):
            parts.append(used.py_func.__qualname__)
    function.__qualname__ += f"_{crc32(repr(parts).encode()):08x}"
    return function


def kernel(function: Function) -> Function:
    """Compile a loop. There is no fastmath, which would make sums depend on the block size."""
    return cast(Function, kept_on_disk(numba.njit(error_model="numpy")(_stamped(function))))


def inline(function: Function) -> Function:
    """Compile a small helper into the kernels that call it, so that their loops still vectorize."""
    return cast(Function, kept_on_disk(numba.njit(error_model="numpy", forceinline=True)(_stamped(function))))


@inline
def entry(row: Array, column: int) -> Any:
    """Read a row that may hold a single value for all of its columns."""
    return row[column if len(row) > 1 else 0]
