"""Checking a scenario's data, with each mistake put in plain words at its key."""

import re
from dataclasses import dataclass
from pathlib import Path
from reprlib import repr as brief
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from auctionlab.common.errors import InputError
from auctionlab.scenarios.schema import Scenario
from auctionlab.scenarios.section import scenario_folder, suggest

Keys = tuple[Any, ...]


@dataclass(frozen=True)
class Problem:
    keys: Keys
    message: str

    def __str__(self) -> str:
        return f"{dotted(self.keys)}: {self.message}" if self.keys else self.message


class ScenarioError(InputError):
    """Mistakes in a scenario, before they are traced to the lines of a file."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


def dotted(keys: Keys) -> str:
    return ".".join(map(str, keys))


def validated(data: Any, folder: Path) -> Scenario:
    """`folder` is where relative paths start."""
    token = scenario_folder.set(folder)
    try:
        return Scenario.model_validate(data)
    except ValidationError as error:
        raise ScenarioError(*map(_problem, error.errors())) from None
    finally:
        scenario_folder.reset(token)


def _problem(error: ErrorDetails) -> Problem:
    keys = tuple(key for key in error["loc"] if key != "[key]")
    return Problem((*keys, *error.get("ctx", {}).get("keys", ())), _message(error))


def _message(error: ErrorDetails) -> str:
    kind, given = error["type"], error["input"]
    if kind == "mistake":
        return error["msg"]
    if kind == "missing":
        return "this key is required. Add it."
    if given is None:
        return "no value is given. Give one, or remove the key."
    if kind == "literal_error":
        allowed = re.findall(r"'([^']*)'", error["ctx"]["expected"])
        return f"{brief(given)} is not allowed. {suggest(given, allowed)}"
    if kind in ("float_parsing", "int_parsing"):
        return f"{brief(given)} is not a plain number. Write it like 0.05 or 100000: no commas, units or %."
    if kind in ("model_type", "dict_type"):
        return f"expected keys and values, such as {{key: value}}, not {brief(given)}."
    if kind == "list_type":
        return f"expected a list in square brackets, such as [1.0, 0.6], not {brief(given)}."
    if kind == "too_long":
        return f"holds {len(given):,} items, and the limit is {error['ctx']['max_length']:,}."
    text = re.sub(r"^(Input|Value error,) ", "", error["msg"]).replace(" after validation", "")
    text = text[0].lower() + text[1:]
    return f"{text}." if kind == "too_short" else f"{text}, not {brief(given)}."
