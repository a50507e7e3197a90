"""A sheet's cells as numbers, flags, labels and times. What is wrong or ambiguous is refused by its row."""

import re
import warnings
from typing import Any, NoReturn
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from auctionlab.common.errors import InputError
from auctionlab.common.sheets import Sheet, Spelling

_MISSING = pa.array(["NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", r"\N", "-"])
_YES, _NO = pa.array(["1", "true", "t", "yes", "y"]), pa.array(["0", "false", "f", "no", "n"])
_UNITS = "$€£¥% \u00a0\u202f"
_GROUPING = " \u00a0\u202f'\u2019"
_EPOCH_UNITS = {"s": 1e6, "ms": 1e3, "us": 1.0, "ns": 1e-3}
"""In microseconds."""
_YEARS_1990_TO_2100 = (6.3e14, 4.1e15)
_SERIAL_DAYS = (32_874, 73_051)
"""The same years, as a spreadsheet counts days."""
_OFFSET = r":\d\d(\.\d+)?\s*(Z|UTC|GMT|[-+]\d\d(:?\d\d)?)$"


def _number_pattern(decimal: str) -> str:
    groups = _GROUPING + ("," if decimal == "." else ".")
    whole = rf"(\d+|[1-9]\d{{0,2}}([{groups}]\d{{3}})+)"
    return rf"^[-+]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?$"


class Column:
    """Some cells of one column, with their row numbers."""

    def __init__(self, sheet: Sheet, index: int, cells: pa.Array, rows: np.ndarray) -> None:
        self.sheet, self.index, self.cells, self.rows = sheet, index, cells, rows
        self.is_text = pa.types.is_string(cells.type)

    def refuse(self, wrong: Any, cause: str) -> None:
        """Stop at the first row for which `wrong` is true, if there is one."""
        if not isinstance(wrong, np.ndarray):
            wrong = wrong.fill_null(False).to_numpy(zero_copy_only=False)
        if wrong.any():
            self._stop(int(wrong.argmax()), cause)

    def _stop(self, place: int, cause: str) -> NoReturn:
        cell = self.cells[place].as_py()
        shown = "the empty cell" if cell is None else repr(str(cell)[:60])
        name = self.sheet.names[self.index].strip()
        raise InputError(f"{self.sheet.label}: row {self.rows[place]:,}, column '{name}': {shown} {cause}")

    def bare(self) -> pa.Array:
        """Text without signs of units, and null where it stands for a missing value."""
        return pc.replace_substring(pc.utf8_trim(self.without_missing().cells, _UNITS), "\u2212", "-")

    def without_missing(self) -> "Column":
        """With null for words such as NULL."""
        cells = pc.if_else(pc.is_in(self.cells, _MISSING), None, self.cells) if self.is_text else self.cells
        return Column(self.sheet, self.index, cells, self.rows)

    def is_numeric(self) -> bool:
        if not self.is_text:
            kind = self.cells.type
            return any(
                test(kind) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
            )
        either = f"{_number_pattern('.')}|{_number_pattern(',')}"
        return not pc.match_substring_regex(self.bare(), either).false_count

    def numbers(self, decimal: str | None) -> np.ndarray:
        """Floats, with NaN for an empty cell. With no `decimal` mark, a cell that holds one is refused."""
        if not self.is_text:
            if not (self.is_numeric() or self.cells.type in (pa.bool_(), pa.null())):
                self._stop(0, "is not a number.")
            numbers = self.cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        elif decimal == "." and not pc.match_substring_regex(self.cells, r"[^0-9.]|\..*\.|^\.$").true_count:
            numbers = self.cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
        else:
            numbers = self._spelled_numbers(decimal)
        self.refuse(np.isinf(numbers), "is not a finite number.")
        return numbers

    def _spelled_numbers(self, decimal: str | None) -> np.ndarray:
        text = self.bare()
        if decimal is None:
            doubt = "can be read with a decimal point or a decimal comma. Say which with --decimal . or ,"
            self.refuse(pc.match_substring_regex(text, r"\d[.,]\d"), doubt)
        mark = decimal or "."
        cause = f"is not a number with the decimal mark '{mark}'. Correct it, or see --decimal."
        self.refuse(pc.invert(pc.match_substring_regex(text, _number_pattern(mark))), cause)
        digits = pc.replace_substring_regex(text, f"[{_GROUPING}{',' if mark == '.' else '.'}]", "")
        numbers = pc.replace_substring(digits, ",", ".").cast(pa.float64())
        percent = pc.ends_with(self.cells, "%")
        return pc.if_else(percent, pc.divide(numbers, 100), numbers).to_numpy(zero_copy_only=False)

    def flags(self) -> np.ndarray:
        """1 and 0, with −1 for an empty cell."""
        text = pc.utf8_lower(self.cells.cast(pa.string()))
        if pc.match_substring(text, "0").true_count != pc.equal(text, "0").true_count:
            text = pc.replace_substring_regex(text, r"[.,]0+$", "")
        yes, no = (pc.is_in(text, words).to_numpy(zero_copy_only=False) for words in (_YES, _NO))
        empty = pc.or_(text.is_null(), pc.is_in(text, pc.utf8_lower(_MISSING))).to_numpy(zero_copy_only=False)
        self.refuse(~(yes | no | empty), "is neither 1 nor 0, nor true or false.")
        return yes.astype(np.int8) - empty

    def labels(self) -> pa.Array:
        """Ids as text, digit for digit. Spellings that look the same on screen are one id."""
        lost = "has lost digits, as a spreadsheet rounds a long id. Export the column again, as text."
        if pa.types.is_floating(self.cells.type):
            numbers = self.numbers(None)
            self.refuse(abs(numbers) >= 2**53, lost)
            if not np.nansum(numbers % 1):
                return pa.array(numbers, from_pandas=True).cast(pa.int64()).cast(pa.string())
        if self.is_text and pc.match_substring(self.cells, "+").true_count:
            self.refuse(pc.match_substring_regex(self.cells, r"^\d([.,]\d+)?[eE]\+\d\d$"), lost)
        if pa.types.is_nested(self.cells.type):
            self._stop(0, "is not a single value.")
        text = self.cells.cast(pa.string())
        if not (self.is_text and pc.string_is_ascii(text).false_count):
            return text
        distinct = pc.replace_substring_regex(text, "[\u00a0\u202f]", " ").dictionary_encode()
        composed = [normalize("NFC", label) for label in distinct.dictionary.to_pylist()]
        return pa.array(composed, pa.string()).take(distinct.indices)

    def times(self, spelling: Spelling) -> np.ndarray:
        """Microseconds since 1970 on the clock of `spelling.timezone`. Give it the whole column at once."""
        self.refuse(self.cells.is_null(), "is not a time. Fill it in, or leave the column out with --ignore.")
        pattern = spelling.date_format
        if pa.types.is_temporal(self.cells.type):
            times = pd.DatetimeIndex(self.cells.to_pandas(date_as_object=False))
        elif pattern in _EPOCH_UNITS or (not pattern and self._head().is_numeric()):
            times = self._counted_times(spelling)
        else:
            times = self._written_times(self.cells.cast(pa.string()), pattern)
        if times.tz:
            times = times.tz_convert(spelling.timezone or "UTC").tz_localize(None)
        return times.as_unit("us").asi8

    def _head(self) -> "Column":
        return Column(self.sheet, self.index, self.cells[:100], self.rows)

    def _counted_times(self, spelling: Spelling) -> pd.DatetimeIndex:
        counts = self.numbers(spelling.decimal or ("," if "," in str(self.cells[0]) else "."))
        self.refuse(np.isnan(counts), "is not a time.")
        is_serial = _SERIAL_DAYS[0] < counts.min() <= counts.max() < min(_SERIAL_DAYS[1], counts.min() + 1000)
        if is_serial and not spelling.date_format:
            return pd.to_datetime(counts, unit="D", origin="1899-12-30").round("ms")
        earliest, latest = _YEARS_1990_TO_2100
        likely = [unit for unit, size in _EPOCH_UNITS.items() if earliest < counts[0] * size < latest]
        looks_like_a_date = re.fullmatch(r"20\d\d[01]\d[0-3]\d(\d\d){0,3}", f"{counts[0]:.0f}")
        if not spelling.date_format and (not likely or looks_like_a_date):
            self._stop(0, "is a number of unknown unit. Give --date-format s, ms, us, ns or, say, %Y%m%d%H.")
        microseconds = counts * _EPOCH_UNITS[spelling.date_format or likely[0]]
        self.refuse(abs(microseconds) > latest, "is after the year 2100. Correct it, or see --date-format.")
        return pd.to_datetime(microseconds.round().astype(np.int64), unit="us", utc=True)

    def _written_times(self, text: pa.Array, pattern: str | None) -> pd.DatetimeIndex:
        first, distinct = text[0].as_py(), text.dictionary_encode()
        patterns = [pattern] if pattern else _likely_patterns(first)
        zoned, places = bool(re.search(_OFFSET, first)), distinct.indices.to_numpy()
        try:
            readings = {
                each: pd.to_datetime(distinct.dictionary.to_pandas(), format=each, errors="coerce", utc=zoned)
                for each in patterns
            }
        except ValueError as error:
            self.refuse(
                pc.match_substring_regex(text, _OFFSET), "has a time zone, and the first row has none."
            )
            self._stop(0, f"cannot be read with this --date-format: {error}")
        whole = {each: times for each, times in readings.items() if times.notna().all()}
        if not whole:
            best = max(readings.values(), key=lambda times: times.count())
            cause = "is not a time as the others are. Correct it, or see --date-format."
            self.refuse(best.isna().to_numpy()[places], cause)
        times, *others = whole.values()
        for other in others:
            choices = " or ".join(f"--date-format '{each}'" for each in whole)
            self.refuse((times != other).to_numpy()[places], f"can be read in two ways. Give {choices}.")
        return pd.DatetimeIndex(times)[places]


def _likely_patterns(first: str) -> list[str]:
    if re.match(r"\d{4}-\d\d-\d\d([T ][\d:.]+(Z|[-+][\d:]+)?)?$", first):
        return ["ISO8601"]
    if numeric := re.match(r"\d\d?([-/.])\d\d?\1(\d{4}|\d\d)\b(,? )?(.*)", first):
        mark, year, gap, clock = numeric.groups("")
        # The clock's own pattern is guessed at an hour that reads alike with and without AM and PM.
        sample = re.sub(r"^\d+", "10", clock).replace("PM", "AM").replace("pm", "am")
        hours = (guess_datetime_format(f"2024-01-30 {sample}".strip()) or "")[len("%Y-%m-%d ") :]
        rest = f"{mark}{'%Y' if len(year) == 4 else '%y'}{gap}{hours}"
        # Dates with dots have the day first everywhere.
        return [f"%d{mark}%m{rest}", f"%m{mark}%d{rest}"][: 1 if mark == "." else 2]
    if re.match(r"\d{4}|.*[A-Za-z]{3}", first):
        return ["mixed"]
    with warnings.catch_warnings(action="ignore"):
        return [guess_datetime_format(first) or "ISO8601"]


def decimal_mark(columns: list[Column], spelling: Spelling) -> str | None:
    """The mark that these cells prove, such as by 0,5 or 1,234.5. None where they prove neither."""
    if spelling.decimal or not (texts := [column for column in columns if column.is_text]):
        return spelling.decimal
    proofs, commas = {".": 0, ",": 0}, 0
    for text in (column.bare() for column in texts):
        commas += pc.match_substring(text, ",").true_count
        fits = {mark: pc.match_substring_regex(text, _number_pattern(mark)) for mark in proofs}
        for mark, other in (".,", ",."):
            proofs[mark] += pc.and_not(fits[mark], fits[other]).true_count
    if any(proofs.values()):
        return max(proofs, key=lambda mark: proofs[mark])
    return "." if texts[0].sheet.delimiter in (",", None) and not commas else None
