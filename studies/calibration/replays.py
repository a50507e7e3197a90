"""Scenarios that replay every request of a log in order, with bids that adapt or stay as logged."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from auctionlab.common import progress
from auctionlab.scenarios.options.fitted import daily_requests
from auctionlab.studies.calibration import auctions, keeping
from auctionlab.studies.calibration.options import Notes
from auctionlab.studies.calibration.results import ALL_REQUESTS, FROZEN_REPLAY, REPLAY
from auctionlab.studies.calibration.writing import plain_data, scenario_text


def write_replays(
    completer: auctions.Completer, sample: keeping.Sample, data: dict[str, Any], notes: Notes, folder: Path
) -> None:
    """Each runs the log an even number of times, so that its long run is the whole log."""
    with progress.task("Keeping every request", 1):
        requests = keeping.keep_all(completer, sample)
        requests.save(folder / ALL_REQUESTS)
    header = requests.header
    replay = data | {
        "days": 2 * header.days * -(-data["warmup_days"] // header.days),
        "traffic": {
            "requests_per_day": daily_requests(header),
            "profile": data["traffic"].get("profile", "flat"),
        },
        "users": data["users"]
        | {"count": header.users, "response": {"type": "fitted", "file": ALL_REQUESTS}},
    }
    levels = dict(zip(requests.names, sample.levels, strict=True))

    def frozen(group: dict[str, Any]) -> dict[str, Any]:
        multipliers = [
            levels[name] / (value or 1) for name, value in zip(group["names"], group["value"], strict=True)
        ]
        return group | {
            "bidder": {"type": "frozen", "multipliers": plain_data(np.clip(multipliers, 1e-6, 1e6), 8)}
        }

    groups = {name: frozen(group) for name, group in data["advertisers"].items()}
    notes = replace(
        notes, fitted=notes.fitted | {"requests": f"All {header.requests:,}, in their own order."}
    )
    for file, bids, changes in (
        (REPLAY, "bids that adapt", {}),
        (
            FROZEN_REPLAY,
            "the logged bids",
            {"warmup_days": 0, "days": 2 * header.days, "advertisers": groups},
        ),
    ):
        name = f"{data['name']}, replayed with {bids}"
        text = scenario_text(replay | changes | {"name": name}, f"{name}. It reads {ALL_REQUESTS}.", notes)
        (folder / file).write_text(text, encoding="utf-8")
