"""Users' own mechanisms, bidders and models: registering them, and loading their files."""

import inspect
import sys
from collections.abc import Callable, Iterable
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from os import PathLike
from pathlib import Path
from traceback import extract_tb
from typing import Any, TypeVar
from zlib import crc32

from auctionlab.common.errors import InputError
from auctionlab.scenarios import registry

Class = TypeVar("Class", bound=type[Any])
_MODULE_PREFIX = "auctionlab_plugin_"
_loaded: dict[Path, bytes] = {}


def register(name: str) -> Callable[[Class], Class]:
    """Let scenarios name a subclass of `Mechanism`, `Bidder` or `Predictor`.

    Its options are the fields of its ``Options`` class.
    """

    def decorate(target: Class) -> Class:
        options = getattr(target, "Options", None)
        if not (isinstance(options, type) and issubclass(options, registry.Choice)):
            raise InputError(
                f"cannot register '{name}': {target.__name__} must subclass Mechanism, Bidder or "
                "Predictor, and its Options must subclass that class's Options."
            )
        summary = inspect.cleandoc(target.__doc__ or "").partition("\n")[0]
        registry.add(registry.Entry(name, summary, options, target))
        return target

    return decorate


def load_plugins(paths: Iterable[str | PathLike[str]]) -> None:
    """Run Python files that call `register`. A file runs again only once it has changed."""
    for given in paths:
        path = Path(given).resolve()
        try:
            source = path.read_bytes()
        except OSError as error:
            raise InputError(f"{given}: cannot read this plugin: {error.strerror}") from None
        _run(path, source)


def _run(path: Path, source: bytes) -> None:
    if _loaded.get(path) == source:
        return
    name = f"{_MODULE_PREFIX}{crc32(bytes(path))}"
    spec = spec_from_loader(name, SourceFileLoader(name, str(path)))
    assert spec is not None
    module = sys.modules[name] = module_from_spec(spec)
    try:
        # Compiled from its text, since cached bytecode misses an edit made within the same second.
        exec(compile(source, path, "exec"), vars(module))
    except Exception as error:
        lines = [frame.lineno for frame in extract_tb(error.__traceback__) if frame.filename == str(path)]
        where = f"{path}:{lines[-1]}" if lines else path
        raise InputError(f"{where}: the plugin failed: {type(error).__name__}: {error}") from error
    _loaded[path] = source


class Registrations:
    """What this process has registered, in a form that a worker can take over."""

    def __init__(self) -> None:
        self.files = dict(_loaded)
        self.entries = [
            entry
            for entry in registry.custom_entries()
            if not entry.target.__module__.startswith(_MODULE_PREFIX)
        ]

    def install(self) -> None:
        for path, source in self.files.items():
            _run(path, source)
        for entry in self.entries:
            registry.add(entry)
