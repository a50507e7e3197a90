"""Fitted models, kept on disk and in memory under a digest of everything that went into them."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path
from safetensors.numpy import load, save

from auctionlab.common import progress
from auctionlab.common.digests import code_version, digest
from auctionlab.common.files import NO_SPACE, read_checked, write_checked

Arrays = dict[str, np.ndarray]
Built = TypeVar("Built")
_FEWEST_REMEMBERED, _MOST_REMEMBERED, _MOST_REMEMBERED_BYTES = 6, 24, 2**29
_recent: dict[str, tuple[Any, int]] = {}
_used: dict[Path, bytes | None] = {}
"""The fits that this process has met, each with its content where the cache could not keep it."""


def cache_folder() -> Path:
    return Path(os.environ.get("AUCTIONLAB_CACHE") or user_cache_path("auctionlab"))


def cached(kind: str, inputs: Any, compute: Callable[[], Arrays]) -> Arrays:
    """The arrays that `compute` gives for `inputs`. A damaged entry is computed again."""
    path = cache_folder() / kind / digest(code_version(), inputs)
    _used.setdefault(path)
    if (body := _read(path)) is None:
        with ExitStack() as stack:
            with suppress(OSError):  # the lock only saves two processes from doing the same fit
                path.parent.mkdir(parents=True, exist_ok=True)
                stack.enter_context(FileLock(path.with_suffix(".lock")))
            if (body := _read(path)) is None:
                body = save({name: np.asarray(array, order="C") for name, array in compute().items()})
                _used[path] = None if store(path, body) else body
    return load(body)


def store(path: Path, body: bytes) -> bool:
    """Write an entry, unless the cache is read-only. A full disk raises now, not when the work is done."""
    try:
        write_checked(path, body)
    except OSError as error:
        if error.errno in NO_SPACE:
            raise
        progress.note(
            f"The cache {cache_folder()} cannot be written to, so nothing is kept for the next run, "
            "nor for resuming this one. Set AUCTIONLAB_CACHE to another folder."
        )
        return False
    return True


def used_entries() -> dict[str, bytes]:
    """The entries that this process has read or made, for another machine to `adopt`."""
    folder = cache_folder()
    return {
        path.relative_to(folder).as_posix(): body
        for path in _used
        if path.is_relative_to(folder) and (body := _read(path))
    }


def adopt(entries: Mapping[str, bytes]) -> None:
    """Use another machine's fits, which a different processor might not repeat bit for bit."""
    for name, body in entries.items():
        path = cache_folder() / name
        if _read(path) != body:
            _used[path] = None if store(path, body) else body
            _recent.clear()


def _read(path: Path) -> bytes | None:
    return _used.get(path) or read_checked(path)


def remembered(inputs: Any, build: Callable[[], Built]) -> Built:
    """What `build` gives for `inputs`, shared by the few latest callers in this process."""
    name = digest(inputs)
    if name in _recent:
        _recent[name] = _recent.pop(name)
    else:
        built = build()
        parts = getattr(built, "__dict__", {}).values()
        _recent[name] = built, sum(part.nbytes for part in parts if isinstance(part, np.ndarray))
    while len(_recent) > _MOST_REMEMBERED or (
        len(_recent) > _FEWEST_REMEMBERED
        and sum(size for _, size in _recent.values()) > _MOST_REMEMBERED_BYTES
    ):
        del _recent[next(iter(_recent))]
    return _recent[name][0]
