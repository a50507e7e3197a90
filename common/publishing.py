"""Output folders that hold one whole set of results, whatever stops a command or runs beside it."""

import json
import shutil
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout

from auctionlab.common.errors import InputError
from auctionlab.common.files import naming_full_disk, replacing

MANIFEST = ".auctionlab-files.json"
_LOCK, _CLAIM, _IN_USE = ".auctionlab.lock", ".auctionlab-claim.lock", "in-use"


@contextmanager
def _refusing_unwritable(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{folder}: cannot write results here: {error.strerror}") from None


@contextmanager
def claiming_unused(folders: Iterable[Path]) -> Iterator[Path]:
    """Yield the first of `folders` that holds nothing, and that no other process has claimed."""
    for folder in folders:
        if _is_used(folder):
            continue
        claim = FileLock(folder / _CLAIM, blocking=False)
        with _refusing_unwritable(folder):
            folder.mkdir(parents=True, exist_ok=True)
            try:
                claim.acquire()
            except Timeout:
                continue
        try:
            if not _is_used(folder):  # its last holder may have just finished
                yield folder
                return
        finally:
            claim.release()


def _is_used(folder: Path) -> bool:
    return folder.is_file() or any(folder.glob("[!.]*"))


@contextmanager
def publishing(folder: Path, marker: str, names: Iterable[str]) -> Iterator[Path]:
    """Yield a draft folder, whose files replace the earlier results in `folder` once all are written.

    `names` are the top-level files and folders to come. The file `marker` leaves first and arrives
    last, so a folder that holds it is whole. Files that auctionlab did not write are never touched.
    """
    draft = folder / f".draft-{uuid4().hex}"
    in_use = FileLock(draft / _IN_USE)
    with _refusing_unwritable(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / _LOCK):
            _refuse_foreign(folder, [marker, *names])
            _remove_abandoned_drafts(folder)
            (draft / "files").mkdir(parents=True)
            in_use.acquire()
    try:
        with naming_full_disk(folder):
            yield draft / "files"
        # Ctrl-C stops only the main thread, so it cannot split the exchange.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(_exchange, draft / "files", folder, marker).result()
    finally:
        in_use.release()
        shutil.rmtree(draft, ignore_errors=True)


def _remove_abandoned_drafts(folder: Path) -> None:
    """A killed run leaves its draft behind, but not its lock."""
    for draft in folder.glob(".draft-*"):
        with suppress(OSError):  # Timeout, if its run is alive
            with FileLock(draft / _IN_USE, blocking=False):
                pass
            shutil.rmtree(draft)


def _files(folder: Path) -> set[str]:
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def _owned(folder: Path) -> set[str]:
    try:
        listed = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
    except (FileNotFoundError, ValueError):
        return set()
    return {name for name in listed if (folder / name).resolve().is_relative_to(folder.resolve())}


def _refuse_foreign(folder: Path, names: Iterable[str]) -> None:
    owned = _owned(folder)
    for name in names:
        if (folder / name).exists() and not any(Path(file).is_relative_to(name) for file in owned):
            raise InputError(
                f"{folder / name} was not written by auctionlab and would be overwritten. "
                "Move it, or choose another output folder."
            )


def _exchange(draft: Path, folder: Path, marker: str) -> None:
    def record(names: set[str]) -> None:
        with replacing(folder / MANIFEST) as manifest:
            manifest.write_text(json.dumps(sorted(names), indent=1), encoding="utf-8")

    with FileLock(folder / _LOCK):
        old, new = _owned(folder), _files(draft)
        _refuse_foreign(folder, new)
        record(old | new)
        for name in sorted(old, key=lambda name: name != marker):
            (folder / name).unlink(missing_ok=True)
        for name in sorted(new, key=lambda name: name == marker):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).replace(folder / name)
        for parent in {(folder / name).parent for name in old - new} - {folder}:
            if parent.is_dir() and not any(parent.iterdir()):
                parent.rmdir()
        record(new)
