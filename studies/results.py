"""A study's results, in memory and as a folder."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import pandas as pd

from auctionlab.common.errors import InputError
from auctionlab.scenarios import yaml_text

SCENARIO_FILE = "resolved-scenario.yaml"
_READABLE_FORMAT = 1


@dataclass(frozen=True, repr=False)
class Results:
    """A summary, the scenario behind it, and tables. Each table is also an attribute, such as ``effects``."""

    summary_file: ClassVar[str] = "summary.json"

    summary: dict[str, Any]
    scenario: dict[str, Any]
    """With every default filled in."""
    tables: dict[str, pd.DataFrame]

    def __getattr__(self, name: str) -> pd.DataFrame:
        tables = vars(self).get("tables", {})
        if name not in tables:
            raise AttributeError(f"no attribute or table '{name}'. The tables are: {', '.join(tables)}.")
        return tables[name]

    def __repr__(self) -> str:
        return (
            f"<{type(self).__name__} of {self.summary['name']!r}, with the tables {', '.join(self.tables)}>"
        )

    @cached_property
    def scenario_text(self) -> str:
        return yaml_text.dump(self.scenario)

    def write(self, folder: Path) -> None:
        """Write into an empty folder."""
        (folder / "tables").mkdir()
        for name, table in self.tables.items():
            table.to_parquet(folder / "tables" / f"{name}.parquet", index=False)
        (folder / SCENARIO_FILE).write_text(self.scenario_text, encoding="utf-8")
        text = json.dumps(self.summary | {"tables": list(self.tables)}, indent=1, allow_nan=False)
        (folder / self.summary_file).write_text(text + "\n", encoding="utf-8")

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            summary = json.loads((folder / cls.summary_file).read_text(encoding="utf-8"))
            if summary["format"] > _READABLE_FORMAT:
                raise InputError(
                    f"{folder}: these results have format {summary['format']}. Upgrade auctionlab."
                )
            scenario = yaml_text.parse((folder / SCENARIO_FILE).read_bytes(), str(folder / SCENARIO_FILE))
            tables = {
                name: pd.read_parquet(folder / "tables" / f"{name}.parquet") for name in summary.pop("tables")
            }
        except InputError:
            raise
        except (OSError, ValueError, KeyError) as error:
            raise InputError(f"{folder}: not a whole folder of results: {error}") from None
        return cls(summary, scenario, tables)
