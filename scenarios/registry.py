"""The names that a scenario can choose from, each with its options and the class behind it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from typing import Any, ClassVar, TypeVar

from pydantic import BeforeValidator

from auctionlab.common.errors import InputError
from auctionlab.scenarios.options import register_built_ins
from auctionlab.scenarios.section import Section, mistake, suggest


class Choice(Section):
    """A name and its options. Each kind of choice subclasses this."""

    kind: ClassVar[str]
    type: str

    def check(self, scenario: Any) -> None:
        """Raise `mistake` if this choice cannot work in the scenario that holds it."""

    def implementation(self) -> Any:
        """The class registered under this name, imported on first use."""
        target = entries(self.kind)[self.type].target
        if not isinstance(target, str):
            return target
        module, name = target.split(":")
        return getattr(import_module(module), name)


@dataclass(frozen=True)
class Entry:
    name: str
    summary: str
    options: type[Choice]
    target: Any
    """A class, or its path as ``module:Class`` so that checking a scenario need not import it."""


Options = TypeVar("Options", bound=type[Choice])
_entries: dict[str, dict[str, Entry]] = {}


def built_in(name: str, target: str, summary: str) -> Callable[[Options], Options]:
    """Register an options class under `name`. `target` is relative to the auctionlab package."""

    def decorate(options: Options) -> Options:
        add(Entry(name, summary, options, f"auctionlab.{target}"))
        return options

    return decorate


def add(entry: Entry) -> None:
    if not isinstance(entry.target, str):
        register_built_ins()
    known = _entries.setdefault(entry.options.kind, {})
    if entry.name in known and isinstance(known[entry.name].target, str):
        raise InputError(f"'{entry.name}' is a built-in {entry.options.kind}. Register another name.")
    known[entry.name] = entry


def entries(kind: str) -> dict[str, Entry]:
    register_built_ins()
    return _entries[kind]


def custom_entries() -> list[Entry]:
    """What users have registered in this process."""
    return [e for known in _entries.values() for e in known.values() if not isinstance(e.target, str)]


@cache
def load_entry_points() -> None:
    """Import the packages that add names through the ``auctionlab.plugins`` entry point."""
    for point in entry_points(group="auctionlab.plugins"):
        point.load()


def chosen(kind: str) -> BeforeValidator:
    """A validator that turns a name, or a mapping with ``type``, into that name's options."""

    def resolve(value: Any) -> Any:
        if isinstance(value, Choice):
            return value
        data = {"type": value} if isinstance(value, str) else value
        if not isinstance(data, Mapping):
            raise mistake(f"expected the name of a {kind}, or a mapping with 'type' and its options.")
        if "type" not in data:
            raise mistake(
                f"'type' is missing. Name the {kind} ({', '.join(entries(kind))}), or, in a variant, "
                "change one option with a dotted key such as mechanism.reserve."
            )
        name = str(data["type"])
        if name not in entries(kind):
            load_entry_points()
        if name not in entries(kind):
            fix = suggest(name, entries(kind))
            where = () if isinstance(value, str) else ("type",)
            raise mistake(f"unknown {kind} '{name}'. {fix} A {kind} of your own needs --plugin.", *where)
        return entries(kind)[name].options.model_validate(data)

    return BeforeValidator(resolve)
