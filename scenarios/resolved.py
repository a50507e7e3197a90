"""A scenario with its defaults filled in, and the keys in which two of them differ."""

from collections.abc import Iterator
from typing import Any

from auctionlab.scenarios.changes import written
from auctionlab.scenarios.problems import Keys, dotted
from auctionlab.scenarios.schema import Scenario


def resolved(scenario: Scenario) -> dict[str, Any]:
    """A scenario as plain data that runs the same, with its defaults filled in.

    A choice whose type some change replaces stays as it was written, since a change of type keeps
    the options that were given, and one type's defaults need not be another's.
    """
    data, given = _with_defaults(scenario), written(scenario)
    for key in _retyped(given):
        if isinstance(choice := _at(data, key), dict) and "type" in choice:
            kept = _at(given, key) or {"type": choice["type"]}
            for option in choice.keys() - kept.keys():
                del choice[option]
    return data


def _retyped(data: Any) -> Iterator[str]:
    """The choices whose type is changed by a dotted key, anywhere in a scenario."""
    for key, part in (
        data.items() if isinstance(data, dict) else enumerate(data) if isinstance(data, list) else ()
    ):
        if str(key).endswith(".type"):
            yield str(key).removesuffix(".type")
        yield from _retyped(part)


def _with_defaults(scenario: Scenario) -> dict[str, Any]:
    data = scenario.model_dump()
    for name, group in scenario.advertisers.items():
        data["advertisers"][name]["bidder"] = group.rule.model_dump()
    return data


def _at(data: Any, key: str) -> Any:
    for part in key.split("."):
        data = data.get(part) if isinstance(data, dict) else None
    return data


def value_at(scenario: Scenario, key: str) -> Any:
    """The value of a dotted key, given or by default. None if there is none."""
    return _at(_with_defaults(scenario), key)


def differences(before: Scenario, after: Scenario) -> dict[str, tuple[Any, Any]]:
    """Every dotted key whose value differs, with both values. None stands for absent.

    The defaults that come and go with a choice's type are not listed.
    """
    old, new = _with_defaults(before), _with_defaults(after)
    given = written(before), written(after)
    found = {}
    for keys, was, now in _differences(old, new, ()):
        in_both = all(keys[-1] in (_at(side, dotted(keys[:-1])) or side) for side in (old, new))
        if in_both or any(_at(side, dotted(keys)) is not None for side in given) or isinstance(keys[-1], int):
            found[dotted(keys)] = (was, now)
    return found


def _differences(old: Any, new: Any, keys: Keys) -> Iterator[tuple[Keys, Any, Any]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences(old.get(key), new.get(key), (*keys, key))
    elif old != new:
        yield keys, old, new
