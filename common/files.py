"""Writes that either finish or leave what was there."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import blake2b
from pathlib import Path
from uuid import uuid4

NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_CHECKSUM_BYTES = 32


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft path, which takes the place of `path` once the block has finished."""
    draft = path.with_name(f".{path.name}.{uuid4().hex}.draft")
    try:
        with naming_full_disk(path.parent):
            yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_checked(path: Path, body: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft, draft.open("wb") as file:
        file.writelines([_checksum(body), body])


def read_checked(path: Path) -> bytes | None:
    """What `write_checked` wrote. None if it is missing, unreadable or changed."""
    try:
        with path.open("rb") as file:
            checksum, body = file.read(_CHECKSUM_BYTES), file.read()
    except OSError:
        return None
    return body if checksum == _checksum(body) else None


def _checksum(body: bytes) -> bytes:
    return blake2b(body, digest_size=_CHECKSUM_BYTES).digest()


@contextmanager
def naming_full_disk(folder: Path) -> Iterator[None]:
    """A write to a full disk does not say where it was going."""
    try:
        yield
    except OSError as error:
        if error.errno in NO_SPACE and not error.filename:
            error.filename = str(folder)
        raise
