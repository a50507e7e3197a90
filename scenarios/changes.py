"""Changing a scenario by dotted keys: the one path for --set, variants and the schedule."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from auctionlab.scenarios.groups import Group
from auctionlab.scenarios.problems import Keys, Problem, ScenarioError, dotted, validated
from auctionlab.scenarios.registry import Choice
from auctionlab.scenarios.schema import BASELINE, STUDY_KEYS, Scenario
from auctionlab.scenarios.section import suggest

_SHARED_BY_ARMS = (
    "format",
    "name",
    "description",
    "seed",
    "warmup_days",
    "days",
    "rounds_per_day",
    "replications",
    "variants",
    *STUDY_KEYS,
    "users.count",
    "users.profiles",
    "users.segments",
)


def written(scenario: Scenario) -> dict[str, Any]:
    """A scenario as plain data, with only the keys that were given."""
    return scenario.model_dump(exclude_unset=True)


def changed(scenario: Scenario, changes: Mapping[str, Any]) -> Scenario:
    """The scenario with each dotted key replaced. A value of None removes the key."""
    return validated(with_changes(written(scenario), changes), scenario.folder)


def with_changes(data: Any, changes: Mapping[str, Any]) -> Any:
    data = deepcopy(data)
    apply_changes(data, changes)
    return data


def apply_changes(data: Any, changes: Mapping[str, Any]) -> None:
    # Whole sections first, so that the order of a mapping's keys never matters.
    for key in sorted(changes, key=lambda key: str(key).count(".")):
        _replace(data, tuple(str(key).split(".")), deepcopy(changes[key]))


def _replace(data: Any, keys: Keys, value: Any) -> None:
    parent = data
    for depth, key in enumerate(keys):
        key = _existing_key(parent, keys[: depth + 1])
        if depth == len(keys) - 1:
            break
        child = parent[key] if isinstance(parent, list) else parent.get(key)
        if child is None:
            child = _default_at(data, keys[: depth + 1])
        parent[key] = {"type": child} if isinstance(child, str) else child
        parent = parent[key]
    if value is not None:
        parent[key] = value
    elif isinstance(parent, list) or key in parent:
        del parent[key]
    elif keys[:-1] == ("advertisers",):
        raise ScenarioError(Problem(keys, f"there is no such group to remove. {suggest(key, parent)}"))
    else:
        parent[key] = None


def _existing_key(parent: Any, keys: Keys) -> Any:
    """The last of `keys` as `parent` spells it: an index in a list, perhaps a number in a mapping."""
    key = keys[-1]
    if isinstance(parent, dict):
        return next((known for known in parent if str(known) == key), key)
    if not isinstance(parent, list):
        message = f"{dotted(keys[:-1])} is the single value {parent!r}. Replace it whole."
        raise ScenarioError(Problem(keys, message))
    if not (key.isdecimal() and int(key) < len(parent)):
        raise ScenarioError(Problem(keys, f"{dotted(keys[:-1])} has the items 0 to {len(parent) - 1}."))
    return int(key)


def _default_at(data: Any, keys: Keys) -> Any:
    """What stands at a key that was left out, so that one of its options can be set."""
    if len(keys) == 2 and keys[0] == "advertisers":
        fix = suggest(keys[1], map(str, data["advertisers"]))
        message = (
            f"there is no such group. {fix} To add a group, give it whole: {dotted(keys)}: {{value: 1}}."
        )
        raise ScenarioError(Problem(keys, message))
    if len(keys) == 3 and keys[0] == "advertisers" and keys[2] == "bidder":
        by_value = data["advertisers"][keys[1]].get("objective") == "value"
        return Group(value=1, objective="value" if by_value else "utility").rule.type
    field = Scenario.model_fields.get(keys[0])
    default: Any = field and field.default
    for key in keys[1:]:
        default = getattr(default, key, None)
    return (
        default.type
        if isinstance(default, Choice)
        else deepcopy(default)
        if isinstance(default, list)
        else {}
    )


def changed_live(scenario: Scenario, changes: Mapping[str, Any]) -> Scenario:
    """As `changed`, for a market that is running: keys that it cannot take over are refused."""
    return checked_live(scenario, changed(scenario, changes))


def checked_live(scenario: Scenario, after: Scenario) -> Scenario:
    for key in (*_SHARED_BY_ARMS, *(["users.response"] if scenario.fitted or after.fitted else [])):
        old, new = scenario, after
        for part in key.split("."):
            old, new = getattr(old, part), getattr(new, part)
        if old != new:
            message = "cannot change in a running market. Set it for the whole scenario, and run that apart."
            raise ScenarioError(Problem(tuple(key.split(".")), message))
    return after


def market_only(scenario: Scenario) -> Scenario:
    """The baseline alone, without the questions that the scenario asks of it."""
    return scenario.model_copy(update={"variants": {}} | dict.fromkeys(STUDY_KEYS))


def arm(scenario: Scenario, name: str) -> Scenario:
    """The scenario that one arm follows once the arms have parted."""
    alone = market_only(scenario)
    return alone if name == BASELINE else changed_live(alone, scenario.arm_changes[name])


def arms(scenario: Scenario) -> dict[str, Scenario]:
    alone = market_only(scenario)
    return {BASELINE: alone} | {
        name: changed_live(alone, keys) for name, keys in scenario.arm_changes.items()
    }


def under(keys: Keys, error: ScenarioError) -> ScenarioError:
    """The same problems, as found in the changes that stand at `keys`."""
    return ScenarioError(*(Problem((*keys, *problem.keys), problem.message) for problem in error.problems))
