"""Logs and tables as people save them: the same cells as a clean file, or a refusal that names the row."""

import gzip

import numpy as np
import pandas as pd
import pytest

import auctionlab
from auctionlab import InputError
from auctionlab.common import sheets
from auctionlab.common.sheets import Spelling
from auctionlab.scenarios.advertiser_table import read_advertisers, write_advertisers
from auctionlab.studies.calibration.arranging import arrange
from auctionlab.studies.calibration.options import Notes, Options, logging_mechanism
from auctionlab.studies.calibration.reading import read_cells

NAMES = ["007", "7", "1234567890123456789", "1234567890123456788"]
TIMES = pd.date_range("2025-03-11 01:30:05", periods=30, freq="3h").repeat(2)
CLEAN = pd.DataFrame(
    {
        "request_id": np.arange(60) // 2,
        "timestamp": TIMES,
        "advertiser_id": NAMES * 15,
        "position": pd.array([1, None] * 30, "Int64"),
        "bid": [1250.5, 0.75] * 30,
        "price": [0.75, None] * 30,
        "clicked": [1, 0, 0, 0] * 15,
        "score": np.arange(60) / 8,
    }
)


def read(path, columns=None, **spelling):
    options = Options(
        logging_mechanism("gsp"),
        "utility",
        columns or {},
        (),
        (),
        "click",
        0.25,
        False,
        1,
        Spelling(**spelling),
    )
    return arrange(read_cells(path, options, Notes()), options, Notes())


def text(frame=CLEAN, **options):
    return frame.to_csv(index=False, **options)


def saved(tmp_path, content, name="log.csv"):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return tmp_path / name


def assert_is_the_clean_log(log):
    assert [log.names[code] for code in log.advertiser] == NAMES * 15
    assert log.position.tolist() == [1, 0] * 30
    assert log["bid"].tolist() == [1250.5, 0.75] * 30
    assert log["price"][::2].tolist() == [0.75] * 30
    assert log["clicked"].tolist() == [True, False, False, False] * 15
    assert log.features["score"].tolist() == CLEAN.score.tolist()
    assert log.first_day == np.datetime64("2025-03-11")
    assert log.seconds.tolist() == [5405 + 10_800 * request for request in range(30)]


SAVED = {
    "clean": text(),
    "semicolons and decimal commas": text(sep=";", decimal=","),
    "quoted decimal commas": text(decimal=","),
    "tabs": text(sep="\t"),
    "byte-order mark and CRLF": "\ufeff" + text(lineterminator="\r\n"),
    "other headers": text(CLEAN.rename(columns=lambda name: f" {name.replace('_', ' ').title()} ")),
    "title and empty rows": "Auction log, March\n\n"
    + text().replace("\n5,", "\n\n,,,,,,,\n  \n5,", 1)
    + "\n\n",
    "true and false": text(CLEAN.assign(clicked=CLEAN.clicked.map({1: "TRUE", 0: "false"}))),
    "thousands": text().replace("1250.5", '"1,250.50"'),
    "European thousands": text(sep=";", decimal=",").replace("1250,5", "1.250,50 €"),
    "NULL": text(na_rep="NULL"),
    "day first": text(date_format="%d/%m/%Y %H:%M:%S"),
    "month first": text(date_format="%m/%d/%Y %I:%M:%S %p"),
    "dots": text(date_format="%d.%m.%y %H:%M:%S"),
    "month names": text(date_format="%d %b %Y %H:%M:%S"),
    "offsets": text(CLEAN.assign(timestamp=TIMES.tz_localize("UTC").tz_convert("Asia/Tokyo"))),
    "milliseconds since 1970": text(CLEAN.assign(timestamp=TIMES.as_unit("ms").asi8)),
    "a spreadsheet's days": text(
        CLEAN.assign(timestamp=(TIMES - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1))
    ),
    "rows in reverse": text(CLEAN[::-1]),
    "an index column": CLEAN.to_csv(),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_saved_file_reads_as_the_clean_one(tmp_path, way):
    assert_is_the_clean_log(read(saved(tmp_path, SAVED[way])))


def test_gzip_parquet_xlsx_and_a_frame_read_alike(tmp_path):
    CLEAN.to_parquet(tmp_path / "log.parquet")
    CLEAN.to_excel(tmp_path / "log.xlsx", index=False, startrow=2)
    zipped = saved(tmp_path, gzip.compress(text().encode()), "log.csv.gz")
    for source in (zipped, tmp_path / "log.parquet", tmp_path / "log.xlsx", CLEAN):
        assert_is_the_clean_log(read(source))


def test_options_settle_what_a_file_cannot(tmp_path):
    assert_is_the_clean_log(read(saved(tmp_path, text().encode("utf-16")), encoding="utf-16"))
    assert_is_the_clean_log(read(saved(tmp_path, text(header=False)), header=list(CLEAN)))
    assert_is_the_clean_log(read(saved(tmp_path, text().replace("bid", "Max CPC")), {"bid": "max cpc"}))
    in_tokyo = text(CLEAN.assign(timestamp=TIMES.tz_localize("Asia/Tokyo").tz_convert("UTC")))
    assert_is_the_clean_log(read(saved(tmp_path, in_tokyo), timezone="Asia/Tokyo"))


def test_a_date_or_number_with_two_readings_needs_its_option(tmp_path):
    early = saved(
        tmp_path, text(CLEAN.assign(timestamp=TIMES - pd.Timedelta(days=7)), date_format="%d/%m/%Y %H:%M")
    )
    with pytest.raises(InputError, match=r"row 2, column 'timestamp'.*two ways.*--date-format"):
        read(early)
    assert read(early, date_format="%d/%m/%Y %H:%M").first_day == np.datetime64("2025-03-04")
    doubtful = saved(tmp_path, text(CLEAN[["request_id", "position"]].assign(bid="1.250"), sep=";"))
    with pytest.raises(InputError, match=r"row 2, column 'bid': '1.250'.*--decimal"):
        read(doubtful)
    assert [read(doubtful, decimal=mark)["bid"][0] for mark in ".,"] == [1.25, 1250]


@pytest.mark.parametrize(
    ("column", "cell", "cause"),
    [
        ("bid", "high", "not a number"),
        ("bid", "-1", "not an amount"),
        ("bid", "0,5", "decimal mark"),
        ("bid", "", "empty for an ad that was shown"),
        ("price", "", "paid for"),
        ("position", "0", "no position"),
        ("clicked", "2", "neither 1 nor 0"),
        ("timestamp", "soon", "not a time"),
        ("timestamp", "1970-01-01", "days from the log's middle"),
        ("advertiser_id", "1.23457E+18", "lost digits"),
        ("advertiser_id", "", "empty"),
        ("score", "tall", "--category"),
    ],
)
def test_a_wrong_cell_is_named_by_its_row_in_the_file(tmp_path, monkeypatch, column, cell, cause):
    monkeypatch.setattr(sheets, "_BLOCK_BYTES", 600)
    frame = CLEAN.astype(object)
    frame.loc[40, column] = cell
    content = "A title\n" + text(frame).replace("\n5,", "\n\n \n5,", 1)
    with pytest.raises(InputError, match=f"row 45, column '{column}'.*{cause}"):
        read(saved(tmp_path, content))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (text() + "Total,12\n", "row 62 has 2 cells"),
        (text().replace("score", "Bid"), "two columns"),
        (text().replace("007", "café").encode("cp1252"), "--encoding"),
        (text(header=False), "--header"),
        (text(CLEAN[:0]), "no rows"),
        (text(CLEAN[:10]), "too few"),
        ("", "known column"),
    ],
)
def test_a_file_that_is_no_log_says_why(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read(saved(tmp_path, content))


TABLE = pd.DataFrame(
    {
        "Name": ["007", "shop.example", "=1+1"],
        "Value": [1.5, 20, 3],
        "Budget": [None, 100.5, None],
        "Target": [None, 2, None],
        "Objective": ["Utility", None, "value"],
    }
)


@pytest.mark.parametrize("name", ["table.csv", "table.xlsx"])
def test_a_scenario_takes_its_advertisers_from_a_table_beside_it(tmp_path, name):
    TABLE.to_csv(tmp_path / "table.csv", index=False, sep=";", decimal=",")
    TABLE.replace("=1+1", "'=1+1").to_excel(tmp_path / "table.xlsx", index=False)
    groups = auctionlab.load_scenario(saved(tmp_path, f"advertisers: {name}", "s.yaml")).advertisers
    assert {
        key: (g.names, g.objective, g.value, g.daily_budget, g.target_roas) for key, g in groups.items()
    } == {
        "utility": (["007"], "utility", [1.5], None, None),
        "value": (["=1+1"], "value", [3], None, None),
        "value_roas_budgeted": (["shop.example"], "value", [20], [100.5], [2]),
    }


@pytest.mark.parametrize(
    ("column", "cell", "cause"),
    [("Name", "007", "earlier row"), ("Value", None, "no value"), ("Objective", "utility", "no target")],
)
def test_a_wrong_table_names_the_row(tmp_path, column, cell, cause):
    table = TABLE.copy()
    table.loc[1, column] = cell
    with pytest.raises(InputError, match=f"row 3, column '{column}'.*{cause}"):
        auctionlab.load_scenario({"advertisers": str(saved(tmp_path, text(table)))})


def test_exported_names_are_no_formulas_and_come_back_whole(tmp_path):
    names = ["=cmd()", "+1", "@a", "'quoted", "007"]
    write_advertisers({"all": {"names": names, "objective": "utility", "value": [1] * 5}}, tmp_path / "a.csv")
    assert list(pd.read_csv(tmp_path / "a.csv", dtype=str).name) == [
        "'=cmd()",
        "'+1",
        "'@a",
        "''quoted",
        "007",
    ]
    assert [row.name for row in read_advertisers(tmp_path / "a.csv", Spelling(), True)] == names


def test_a_formulas_error_is_not_an_empty_budget(tmp_path):
    TABLE.assign(Name=["a", "b", "c"], Budget=[None, "#REF!", 5]).to_excel(tmp_path / "a.xlsx", index=False)
    with pytest.raises(InputError, match="row 3, column 'Budget': '#REF!' is not a number"):
        read_advertisers(tmp_path / "a.xlsx", Spelling(), True)


def test_names_that_look_the_same_are_one_advertiser():
    spellings = ["Caf\u00e9 Rex", "b", "Cafe\u0301 Rex", "b", "Caf\u00e9\u00a0Rex", "b"]
    assert read(CLEAN.assign(advertiser_id=spellings * 10)).names == ["Caf\u00e9 Rex", "b"]
