"""Reading scenarios: mistakes are placed and explained, and files as people save them read the same."""

import subprocess
import sys

import joblib
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markets import mixed

import auctionlab
from auctionlab.scenarios import yaml_text
from auctionlab.scenarios.changes import arm, arms
from auctionlab.scenarios.distributions import DISTRIBUTIONS
from auctionlab.scenarios.loader import bundled, parse_settings
from auctionlab.scenarios.resolved import differences, resolved
from auctionlab.studies.runner import Runner

CLEAN = """\
name: Café
days: 4
traffic:
  requests_per_day: 100000
page: {slots: [1.0, 0.5]}
advertisers:
  shops:
    count: 3
    value: {dist: uniform, low: 1, high: 2}
mechanism: vcg
variants:
  higher:
    mechanism.reserve: 0.3
"""


def load(tmp_path, text, changes=None):
    path = tmp_path / "market.yaml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return auctionlab.load_scenario(path, changes)


@pytest.mark.parametrize(
    ("old", "new", "line", "says"),
    [
        ("days: 4", "dayz: 4", 2, ["dayz: unknown key", "'days'"]),
        ("days: 4", "days: 0", 2, ["days: should be greater than or equal to 1"]),
        ("days: 4", "days: true", 2, ["days: expected a number"]),
        ("days: 4", "days:", 2, ["days: no value"]),
        ("days: 4", "days: 4\ndays: 5", 3, ['duplicate key "days"']),
        ("days: 4", "format: 2", 2, ["Upgrade auctionlab"]),
        ("100000", "100,000", 4, ["traffic.requests_per_day", "no commas"]),
        ("100000", ".nan", 4, ["traffic.requests_per_day"]),
        ("name: Café", "name:\u00a0Café", 2, ["no-break spaces"]),
        ("  requests", "\trequests", 4, ["not tabs"]),
        ("[1.0, 0.5]", "[0.5, 1.0]", 5, ["page.slots", "best slot first"]),
        ("[1.0, 0.5]", "[1,0, 0,5]", 5, ["page.slots"]),
        ("count: 3", "Count: 3", 8, ["advertisers.shops.Count", "'count'"]),
        ("count: 3", "objective: utilty", 8, ["advertisers.shops.objective", "'utility'"]),
        ("count: 3", "target_roas: 2", 8, ["target_roas", "objective: value"]),
        ("count: 3", "bidder: dual", 8, ["advertisers.shops.bidder", "objective: value"]),
        ("count: 3", "bidder: balanced", 8, ["advertisers.shops.bidder", "defined for gsp"]),
        ("count: 3", "bidder: fixed", 8, ["bidder.multiplier", "required"]),
        ("uniform", "unifrom", 9, ["value.dist", "'uniform'"]),
        ("low: 1,", "low: 1,5,", 9, ["not 0,5"]),
        ("low: 1,", "low: 3,", 9, ["value.high", "below low"]),
        ("high: 2", "high:2", 9, ["space after the colon"]),
        ("    value: {dist: uniform, low: 1, high: 2}\n", "", 7, ["advertisers.shops.value", "required"]),
        ("vcg", "VCG", 10, ["unknown mechanism", "'vcg'"]),
        ("mechanism: vcg", "mechanism.reserve: 1", 10, ["Nest the keys"]),
        ("mechanism: vcg", "mechanism: !!python/object/apply:os.getcwd []", 10, ["not valid YAML"]),
        ("mechanism.reserve", "mechanism.reserv", 13, ["variants.higher.mechanism.reserv", "'reserve'"]),
        ("mechanism.reserve: 0.3", "mechanism: {reserve: 0.3}", 13, ["'type' is missing"]),
        (
            "mechanism.reserve: 0.3",
            "seed: 5",
            13,
            ["variants.higher.seed", "cannot change in a running market"],
        ),
        ("mechanism.reserve", "advertisers.shop.value", 13, ["no such group", "'shops'"]),
        ("higher", "baseline", 12, ["Rename"]),
        ("days: 4", "schedule: [{day: 1, set: {users.count: 5}}]", 2, ["schedule.0.set.users.count"]),
        ("days: 4", "sweep: {mechanism.reserve: [1, -1]}", 2, ["sweep.mechanism.reserve"]),
        ("days: 4", "search: {maximize: profit, over: {mechanism.reserve: [1]}}", 2, ["unknown metric"]),
        ("days: 4", "experiment: {treatment: hihger}", 2, ["experiment.treatment", "'higher'"]),
    ],
)
def test_a_mistake_names_its_file_line_key_and_fix(tmp_path, old, new, line, says):
    assert old in CLEAN
    with pytest.raises(auctionlab.InputError) as refusal:
        load(tmp_path, CLEAN.replace(old, new))
    assert str(refusal.value).startswith(f"{tmp_path / 'market.yaml'}:{line}: ")
    assert all(words in str(refusal.value) for words in says), str(refusal.value)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        f"---\n# notes\n\n{CLEAN}\n...\n".encode(),
        CLEAN.replace("100000", "1e5").replace("days: 4", 'days: "4"').encode(),
        CLEAN.replace("100000", "100_000").replace("0.3", ".3").encode(),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, saved):
    assert load(tmp_path, saved) == load(tmp_path, CLEAN)


def test_text_in_another_encoding_is_refused_and_not_garbled(tmp_path):
    with pytest.raises(auctionlab.InputError, match="Save it as UTF-8"):
        load(tmp_path, CLEAN.encode("cp1252"))


def test_groups_that_share_an_anchor_change_apart(tmp_path):
    text = CLEAN.replace("  shops:", "  shops: &shop").replace("mechanism: vcg", "  twins: *shop")
    groups = load(tmp_path, text, {"advertisers.twins.count": 9}).advertisers
    assert (groups["shops"].count, groups["twins"].count) == (3, 9)


BOMB = "a0: &a0 [1, 1, 1, 1]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("a: " + "[" * 5000 + "]" * 5000, "levels deep"),
        ("a: &loop [*loop]", "levels deep"),
        (f"a: &a {'[' * 20}{']' * 20}\nb: {'[' * 20}*a{']' * 20}", ":2: nested over 32"),
        (CLEAN + "".join(f"  v{n}: {{}}\n" for n in range(1000)), "1,001 items, and the limit is 1,000"),
        (BOMB, "values"),
        ("#" * 5_000_000, "MiB"),
        ("", "mapping of keys"),
        (
            CLEAN + "sweep: {a: {low: 0, high: 1, steps: 1000}, b: {low: 0, high: 1, steps: 1000}}",
            "1,000,000",
        ),
        (CLEAN.replace("count: 3", "count: 100000"), "users.profiles"),
        (CLEAN.replace("days: 4", "days: 10000\nreplications: 10000"), "GB of memory"),
    ],
    ids=range(10),
)
def test_what_is_too_large_is_refused(tmp_path, text, says):
    with pytest.raises(auctionlab.InputError, match=says):
        load(tmp_path, text)


@pytest.mark.parametrize(
    ("limit", "jobs", "workers"), [(1000, None, 64), (5, None, 4), (1, None, 1), (1, 8, 8)]
)
def test_workers_are_as_many_as_memory_allows(monkeypatch, limit, jobs, workers):
    monkeypatch.setenv("AUCTIONLAB_MEMORY_GB", str(limit))
    monkeypatch.setattr(joblib, "cpu_count", lambda: 64)
    nearly_a_gigabyte = mixed({"users.count": 40_000_000, "users.fatigue": {"clicks": 0.05}})
    runner = Runner(auctionlab.load_scenario(nearly_a_gigabyte), jobs)
    runner.choose_workers(seconds=3600)
    assert runner.workers == workers


def test_a_dotted_key_changes_one_option_and_a_section_replaces_all():
    variants = {
        "type": {"mechanism.type": "vcg"},
        "whole": {"mechanism": "vcg"},
        "rule": {"advertisers.autos.bidder.speed": 2},
    }
    scenario = auctionlab.load_scenario(mixed({"variants": variants}))
    found = {name: differences(arm(scenario, "baseline"), arm(scenario, name)) for name in variants}
    assert found["type"] == {"mechanism.type": ("gsp", "vcg")}
    assert found["whole"] == {"mechanism.type": ("gsp", "vcg"), "mechanism.reserve": (0.05, 0)}
    assert found["rule"] == {"advertisers.autos.bidder.speed": (1, 2)}


def test_a_mistake_in_a_setting_is_placed_there(tmp_path):
    assert parse_settings(["page.slots=[1, 0.5]", "name=a=b"]) == {"page.slots": [1, 0.5], "name": "a=b"}
    with pytest.raises(
        auctionlab.InputError, match=r"^--set mechanism\.reserve: .*greater than or equal to 0"
    ):
        load(tmp_path, CLEAN, {"mechanism.reserve": -1})


@pytest.mark.parametrize("name", bundled())
def test_a_bundled_scenario_loads_again_from_its_resolved_form(name, tmp_path):
    scenario = auctionlab.load_scenario(name)
    again = load(tmp_path, yaml_text.dump(resolved(scenario)))
    assert list(map(resolved, arms(again).values())) == list(map(resolved, arms(scenario).values()))


ANYTHING = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-3, 3)
    | st.floats()
    | st.sampled_from(["", "a.b", "gsp", "all", "type"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["type", "dist", "low", "a", 1]), inner, max_size=3)
    ),
    max_leaves=4,
)


def every_key(data, path=""):
    for key, value in data.items():
        yield f"{path}{key}"
        if isinstance(value, dict):
            yield from every_key(value, f"{path}{key}.")


@settings(max_examples=600, derandomize=True, deadline=None)
@given(
    st.dictionaries(
        st.sampled_from(list(every_key(resolved(auctionlab.load_scenario(mixed()))))), ANYTHING, max_size=2
    ),
    st.booleans(),
)
def test_any_value_at_any_key_is_taken_or_refused_in_words(changes, as_variant):
    try:
        scenario = auctionlab.load_scenario(mixed(), {"variants": {"v": changes}} if as_variant else changes)
    except auctionlab.InputError as refusal:
        assert ": " in str(refusal)
    else:
        assert scenario.advertisers


@pytest.mark.parametrize(
    ("terms", "mean", "sd"),
    [
        ({"dist": "uniform", "low": 1, "high": 3}, 2, 3**-0.5),
        ({"dist": "lognormal", "mean": 20, "sd": 6}, 20, 6),
        ({"dist": "exponential", "mean": 2}, 2, 2),
        ({"dist": "normal", "mean": 0, "sd": 1}, (2 / np.pi) ** 0.5, (1 - 2 / np.pi) ** 0.5),
        ({"dist": "quantiles", "values": [0, 1, 3]}, 1.25, (7 / 3 - 1.25**2) ** 0.5),
    ],
)
def test_each_distribution_has_its_moments(terms, mean, sd):
    distribution = DISTRIBUTIONS[terms["dist"]].model_validate(terms)
    draws = distribution.quantile((np.arange(200_000) + 0.5) / 200_000)
    assert (distribution.average(), draws.mean(), draws.std()) == pytest.approx((mean, mean, sd), rel=1e-3)


@pytest.mark.parametrize(
    ("work", "unused"),
    [
        ("auctionlab.load_scenario('quickstart')", ["mesa", "numba", "torch", "pandas"]),
        ("auctionlab.run('second-price', {'traffic.requests_per_day': 100}, out='out', jobs=1)", ["torch"]),
    ],
)
def test_heavy_libraries_load_only_when_needed(work, unused, tmp_path):
    code = f"import sys, auctionlab; {work}; print([name for name in {unused} if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).strip() == "[]"
