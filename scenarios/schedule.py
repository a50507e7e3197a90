"""What a scenario's schedule makes of it on a given day."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import Any

from auctionlab.scenarios.changes import apply_changes, checked_live, under, written
from auctionlab.scenarios.problems import Problem, ScenarioError, validated
from auctionlab.scenarios.schema import Scenario


def scheduled_days(scenario: Scenario) -> list[int]:
    """The days on which the schedule changes something."""
    days = {day for change in scenario.schedule for day in (change.day, change.until) if day is not None}
    return sorted(days)


def on_day(scenario: Scenario, day: int) -> Scenario:
    """The scenario with the scheduled changes that hold on `day`, the latest last."""
    in_order = sorted(enumerate(scenario.schedule), key=lambda pair: pair[1].day)
    holding = {index: change.set for index, change in in_order if change.holds_on(day)}
    if not holding:
        return scenario
    today = scenario.model_copy(update={"schedule": []})
    try:
        today = _after(today, holding.values())
    except ScenarioError:
        # One at a time finds the change to blame, and spells out a shorthand before the next one edits it.
        for index, changes in holding.items():
            try:
                today = _after(today, [changes])
            except ScenarioError as error:
                raise under(("schedule", index, "set"), error) from None
    return today.model_copy(update={"schedule": scenario.schedule})


def _after(scenario: Scenario, scheduled: Iterable[Mapping[str, Any]]) -> Scenario:
    data = deepcopy(written(scenario))
    for changes in scheduled:
        if any(key.partition(".")[0] == "schedule" for key in changes):
            raise ScenarioError(Problem(("schedule",), "a scheduled change cannot change the schedule."))
        apply_changes(data, changes)
    return checked_live(scenario, validated(data, scenario.folder))
