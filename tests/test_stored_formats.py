"""What users stored in format 1 must open in every later version. Never write these files again."""

from pathlib import Path

import pandas as pd
import pytest
from markets import arms, textbook

import auctionlab

STORED = Path(__file__).parent / "stored" / "format-1"


@pytest.mark.parametrize(
    ("study", "table", "rows", "says"),
    [
        ("run", "advertiser_days", 4 * 2 * 2 * 8, "The sweep"),
        ("plan", "trials", 3 * 3, "True effect"),
        ("audit", "arms", 2, "vcg"),
    ],
)
def test_results_open_whole_and_give_a_report(study, table, rows, says, tmp_path):
    results = auctionlab.load_results(STORED / study)
    assert len(results.tables[table]) == rows
    assert results.tables.keys() == {path.stem for path in (STORED / study / "tables").iterdir()}
    assert says in auctionlab.save(results, tmp_path).read_text(encoding="utf-8")
    assert auctionlab.load_scenario(STORED / study / "resolved-scenario.yaml").advertiser_count == 8


def test_a_saved_mechanism_earns_what_it_did():
    mechanism = {"type": "dna", "load": str(STORED / "dna.safetensors")}
    revenue = arms(textbook({"mechanism": mechanism, "users.profiles": 4}))["baseline"]["metrics"]["revenue"]
    assert revenue["mean"] == pytest.approx(0.417, abs=0.005)


def test_a_saved_model_predicts_what_it_did():
    frame = pd.DataFrame({"shop": ["a", "b"], "price": [0.5, 0.5]})
    assert auctionlab.load_model(STORED / "esmm.safetensors").predict(frame).pctr.tolist() == pytest.approx(
        [0.478702, 0.100181], rel=1e-4
    )


def test_a_fitted_market_runs_as_it_did():
    results = auctionlab.run(STORED / "fitted" / "scenario.yaml", {"days": 20, "replications": 2}, jobs=1)
    assert results.advertisers.advertiser.nunique() == 8
    assert results.summary["arms"]["baseline"]["metrics"]["revenue"]["mean"] == pytest.approx(0.12, rel=0.25)
