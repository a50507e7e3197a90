"""Compiled kernels on disk, where damage, a full disk or a second writer costs only a compilation.

Numba's own files have no checksum, and it names a file in its index before writing it, so it can load
broken code or another signature's. It has no public way to store them otherwise.
"""

import pickle
import sys
from contextlib import suppress
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from typing import Any

import cloudpickle
import numba

from auctionlab.common.files import read_checked, write_checked


def kept_on_disk(dispatcher: Any) -> Any:
    """Do what ``cache=True`` would, for a jitted function whose name changes whenever its source does."""
    with suppress(RuntimeError):  # Numba found no folder that it can write to
        dispatcher.enable_caching()
        files = _CheckedFiles(Path(dispatcher.stats.cache_path), dispatcher.py_func.__qualname__)
        dispatcher._cache._cache_file = files
    return dispatcher


@dataclass(frozen=True)
class _CheckedFiles:
    """Stands in for Numba's index and data files, with one checked file for each signature and processor."""

    folder: Path
    function: str

    def load(self, key: object) -> object:
        body = read_checked(self._path(key))
        made_for, code = pickle.loads(body) if body else (None, None)
        return code if made_for == key else None

    def save(self, key: object, code: object) -> None:
        with suppress(OSError):
            write_checked(self._path(key), cloudpickle.dumps((key, code)))

    def _path(self, key: object) -> Path:
        inputs = (self.function, key, numba.__version__, sys.implementation.cache_tag)
        return self.folder / f"{blake2b(repr(inputs).encode(), digest_size=16).hexdigest()}.kernel"
