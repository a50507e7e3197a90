"""What a calibration leaves: a summary, tables, and the files of the fitted scenario."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar, Self

from auctionlab.common.errors import InputError
from auctionlab.studies.results import Results

SCENARIO, MARKET, NETWORK = "scenario.yaml", "market.safetensors", "response-model.safetensors"
REPLAY, FROZEN_REPLAY, ALL_REQUESTS = "replay.yaml", "replay-frozen.yaml", "replay.safetensors"
ADVERTISERS = "advertisers.csv"
FILES = (SCENARIO, MARKET, NETWORK, ADVERTISERS)
REPLAY_FILES = (REPLAY, FROZEN_REPLAY, ALL_REQUESTS)


@dataclass(frozen=True, repr=False)
class Calibration(Results):
    summary_file: ClassVar[str] = "calibration.json"

    files: dict[str, bytes] = field(default_factory=dict)
    """The scenario and what it reads, by file name."""

    def write(self, folder: Path) -> None:
        super().write(folder)
        for name, content in self.files.items():
            (folder / name).write_bytes(content)

    @classmethod
    def read(cls, folder: Path) -> Self:
        results = super().read(folder)
        names = [name for name in (*FILES, *REPLAY_FILES) if name in results.summary["files"]]
        if missing := [name for name in names if not (folder / name).is_file()]:
            raise InputError(f"{folder}: not a whole folder of results: {missing[0]} is missing.")
        return replace(results, files={name: (folder / name).read_bytes() for name in names})
