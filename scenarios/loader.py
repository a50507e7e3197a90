"""From a path, a bundled name or a mapping to a scenario whose every arm is known to be valid."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from auctionlab.common.errors import InputError
from auctionlab.scenarios import yaml_text
from auctionlab.scenarios.changes import changed, changed_live, market_only, under, with_changes, written
from auctionlab.scenarios.problems import Keys, Problem, ScenarioError, dotted, validated
from auctionlab.scenarios.schedule import on_day, scheduled_days
from auctionlab.scenarios.schema import Scenario
from auctionlab.scenarios.section import suggest
from auctionlab.scenarios.studies import Changes

ScenarioSource = Scenario | Mapping[str, Any] | str | PathLike[str]
MOST_BYTES = 4 * 2**20
_MOST_PROBLEMS_SHOWN = 10


def bundled() -> dict[str, Path]:
    return {path.stem: path for path in sorted((Path(__file__).parent / "bundled").glob("*.yaml"))}


def load_scenario(source: ScenarioSource, changes: Mapping[str, Any] | None = None) -> Scenario:
    """Read and check a scenario, after replacing the dotted keys in `changes`.

    Raises `InputError` with the file, line, key and likely fix of each mistake.
    """
    line_of, folder = None, Path.cwd()
    if isinstance(source, Scenario):
        data, folder = written(source), source.folder
    elif isinstance(source, Mapping):
        data = yaml_text.unshared(dict(source))
    else:
        path = Path(source) if Path(source).is_file() else bundled().get(str(source), Path(source))
        data, line_of = yaml_text.parse_with_lines(_read(path, source), str(source))
        folder = path.absolute().parent
        if not isinstance(data, dict):
            raise InputError(f"{source}:1: a scenario is a mapping of keys, such as 'advertisers:'.")
        data = {"name": Path(source).stem} | data
    try:
        scenario = validated(with_changes(data, changes or {}), folder)
        _check_arms(scenario)
    except ScenarioError as error:
        shown = error.problems[:_MOST_PROBLEMS_SHOWN]
        lines = (f"{_place(problem, source, line_of, changes or {})}{problem}" for problem in shown)
        raise InputError("\n".join(lines)) from None
    return scenario


def load_experiment(source: ScenarioSource, changes: Mapping[str, Any] | None = None) -> Scenario:
    """As `load_scenario`, with the default experiment where the scenario states none."""
    if (scenario := load_scenario(source, changes)).experiment is not None:
        return scenario
    try:
        return load_scenario(source, {**(changes or {}), "experiment": {}})
    except InputError as error:
        place = f"{source}: " if isinstance(source, str | PathLike) else ""
        raise InputError(str(error).replace("--set experiment: ", place)) from None


def parse_settings(settings: Iterable[str]) -> dict[str, Any]:
    """The changes that ``--set KEY=VALUE`` options spell."""
    changes = {}
    for setting in settings:
        key, equals, value = setting.partition("=")
        if not (equals and key.strip() and value.strip()):
            raise InputError(f"--set {setting}: expected KEY=VALUE, such as mechanism.reserve=0.3.")
        changes[key.strip()] = yaml_text.parse(value, f"--set {key}")
    return changes


def _read(path: Path, source: str | PathLike[str]) -> bytes:
    try:
        with path.open("rb") as file:
            text = file.read(MOST_BYTES + 1)
    except FileNotFoundError:
        fix = suggest(path.stem, bundled())
        raise InputError(f"{source}: no such file, and no bundled scenario of this name. {fix}") from None
    except OSError as error:
        raise InputError(f"{source}: cannot read the scenario: {error.strerror}.") from None
    if len(text) > MOST_BYTES:
        raise InputError(f"{source}: a scenario file holds at most {MOST_BYTES // 2**20} MiB.")
    return text


def _check_arms(scenario: Scenario) -> None:
    """Try every set of changes that a study of this scenario can come to."""
    alone = market_only(scenario)
    tried: list[tuple[Keys, Changes]] = [((), {})]
    tried += [(("variants", name), changes) for name, changes in scenario.variants.items()]
    tried += [(("sweep",), changes) for changes in (scenario.sweep.arms() if scenario.sweep else {}).values()]
    tried += [
        (("search", "over"), changes) for changes in (scenario.search.corners() if scenario.search else [])
    ]
    for keys, changes in tried:
        try:
            followed = changed_live(alone, changes)
            for day in scheduled_days(followed):
                on_day(followed, day)
        except ScenarioError as error:
            raise under(keys, error) from None
    for name, changes in (scenario.robustness.cases if scenario.robustness else {}).items():
        try:
            _check_arms(changed(alone, changes).model_copy(update={"variants": scenario.variants}))
        except ScenarioError as error:
            raise under(("robustness", "cases", name), error) from None


def _place(
    problem: Problem, source: object, line_of: yaml_text.LineOf | None, changes: Mapping[str, Any]
) -> str:
    where = f"{dotted(problem.keys)}."
    for key in changes:
        if where.startswith(f"{key}.") or f"{key}.".startswith(where):
            return f"--set {key}: "
    return f"{source}:{line_of(problem.keys)}: " if line_of else ""
