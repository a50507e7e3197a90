"""Finished units of work, kept until their study is over so that a killed one can resume."""

import json
import sys
import sysconfig
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
from pydantic import BaseModel

from auctionlab.common.cache import Arrays, cache_folder, store
from auctionlab.common.digests import code_version, digest
from auctionlab.common.files import read_checked
from auctionlab.scenarios.plugins import Registrations
from auctionlab.scenarios.registry import custom_entries
from auctionlab.scenarios.schema import Scenario
from auctionlab.scenarios.section import ResolvedPath

_KEPT_SECONDS = 30 * 86_400
_NOT_INPUTS = {"name", "description", "replications"}
_LIBRARIES = ("numpy", "numba", "scipy", "torch")


class Units:
    def __init__(self) -> None:
        self.folder = cache_folder() / "units"
        self._held: set[str] = set()
        self._files: dict[str, str] = {}

    def key(self, *inputs: Any) -> str:
        """A digest of the code and the inputs. A scenario counts with the content of its files."""
        return digest(self._code, *(self._content(i) if isinstance(i, Scenario) else i for i in inputs))

    def load(self, key: str) -> Arrays | None:
        """A unit that was saved whole, if there is one."""
        self._held.add(key)
        body = read_checked(self.folder / key)
        return None if body is None else dict(np.load(BytesIO(body)))

    def save(self, key: str, arrays: Arrays) -> None:
        self._held.add(key)
        body = BytesIO()
        np.savez(body, allow_pickle=False, **arrays)
        store(self.folder / key, body.getvalue())

    def discard(self) -> None:
        """Remove this study's units, and those of studies that were given up long ago."""
        for path in self.folder.glob("*"):
            with suppress(OSError):  # another run of the same study was first, or the cache is read-only
                if path.name in self._held or time.time() - path.stat().st_mtime > _KEPT_SECONDS:
                    path.unlink()

    @cached_property
    def _code(self) -> str:
        return digest(code_version(), [version(name) for name in _LIBRARIES])

    @cached_property
    def _users_code(self) -> str:
        custom = Registrations()
        modules = [path.read_bytes() for path in _users_modules()]
        return digest(list(custom.files.values()), cloudpickle.dumps(custom.entries), modules)

    def _content(self, scenario: Scenario) -> list[str]:
        for path in _read_paths(scenario):
            if path not in self._files:
                files = sorted(Path(path).rglob("*")) if Path(path).is_dir() else [Path(path)]
                self._files[path] = digest(*(digest(file.read_bytes()) for file in files if file.is_file()))
        text = scenario.model_dump_json(exclude=_NOT_INPUTS)
        uses_plugins = any(json.dumps(entry.name, ensure_ascii=False) in text for entry in custom_entries())
        return [
            text,
            self._users_code if uses_plugins else "",
            *map(self._files.__getitem__, _read_paths(scenario)),
        ]


def _read_paths(part: Any) -> Iterator[str]:
    if isinstance(part, ResolvedPath):
        yield part
    elif isinstance(part, BaseModel | Mapping):
        for name, inner in dict(part).items():
            if name != "save":
                yield from _read_paths(inner)


def _users_modules() -> list[Path]:
    """Loaded source that is not Python's own or installed: what a plugin may have imported from beside it."""
    installed = [Path(sysconfig.get_path("stdlib")), Path(__file__).parent.parent]
    files = {
        Path(file)
        for module in list(sys.modules.values())
        if (file := getattr(module, "__dict__", {}).get("__file__"))
    }
    own = (f for f in files if "site-packages" not in f.parts and not any(map(f.is_relative_to, installed)))
    return sorted(file for file in own if file.is_file())
