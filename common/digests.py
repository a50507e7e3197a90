"""Names for inputs and for the code, which change whenever they do."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

_COMPUTING_FOLDERS = ("studies", "simulator", "agents", "mechanisms", "prediction", "scenarios", "common")


def digest(*parts: Any) -> str:
    """A digest of arrays, options, dataclasses, plain values and collections of them."""
    state = blake2b(digest_size=20)
    for part in parts:
        if isinstance(part, np.ndarray) and part.dtype != object:
            state.update(f"{part.dtype}{part.shape}".encode())
            state.update(part.tobytes())
        elif isinstance(part, BaseModel):
            state.update(part.model_dump_json().encode())
        elif is_dataclass(part):
            state.update(digest(*(getattr(part, field.name) for field in fields(part))).encode())
        elif isinstance(part, Mapping):
            state.update(digest(*part.items()).encode())
        elif isinstance(part, list | tuple | np.ndarray):
            state.update(digest(*part).encode())
        elif isinstance(part, str | bytes | int | float | np.generic | None):
            state.update(repr(part).encode())
        else:
            raise TypeError(f"cannot digest a {type(part).__name__}")
        state.update(b"\0")
    return state.hexdigest()


@cache
def code_version() -> str:
    """A digest of the source that computes results, so that edited code never meets an old entry."""
    root = Path(__file__).parent.parent
    sources = sorted(path for folder in _COMPUTING_FOLDERS for path in (root / folder).rglob("*.py"))
    return digest(*(path.read_bytes() for path in sources))
