"""Options that every learned mechanism shares, and what a saved one says about itself."""

import json
from pathlib import Path
from typing import Any, Literal

from safetensors import SafetensorError, safe_open

from auctionlab.scenarios.options.mechanisms import MechanismOptions
from auctionlab.scenarios.section import Count, FilePath, mistake

SAVED_FORMAT = 1
SUFFIX = ".safetensors"


class LearnedOptions(MechanismOptions):
    """A subclass's own fields say how it is trained. These say when, and where it is kept."""

    bids: Literal["truthful", "logged"] | None = None
    retrain_every_days: Count | None = None
    load: FilePath | None = None
    save: FilePath | None = None

    @property
    def on_logged_bids(self) -> bool:
        return self.bids == "logged" if self.bids else self.retrain_every_days is not None

    @property
    def follows_market(self) -> bool:
        return self.on_logged_bids or self.retrain_every_days is not None

    def settings(self) -> dict[str, Any]:
        """The options that decide what training gives."""
        return self.model_dump(mode="json", exclude=set(LearnedOptions.model_fields) - {"type"})

    def check(self, scenario: Any) -> None:
        if self.save and not self.save.endswith(SUFFIX):
            raise mistake(f"the file's name must end in {SUFFIX}.", "save")
        if self.save and Path(self.save).exists() and not saved_label(self.save):
            raise mistake(f"{self.save} is not a saved mechanism, and would be overwritten.", "save")
        if self.save and self.save == self.load:
            raise mistake("this would overwrite the file that is loaded. Choose another.", "save")
        if self.load:
            self._check_saved(self.load, len(scenario.page.slots))

    def _check_saved(self, path: str, slots: int) -> None:
        label = saved_label(path)
        if not label:
            problem = "is not a saved mechanism" if Path(path).exists() else "does not exist"
            raise mistake(f"{path} {problem}. Write one with mechanism.save.", "load")
        if label["format"] != SAVED_FORMAT:
            raise mistake(f"{path} has format {label['format']}. Upgrade auctionlab.", "load")
        if label["slots"] != slots:
            raise mistake(f"{path} fills {label['slots']} slots, and this page has {slots}.", "load")
        for name, own in self.settings().items():
            saved = label["settings"].get(name)
            if name in self.model_fields_set and own != saved:
                raise mistake(f"{path} was trained with {name}: {saved}. Remove this key, or match it.", name)


def saved_label(path: str) -> dict[str, Any] | None:
    """A saved mechanism's `format`, `slots` and `settings`. None if the file is anything else."""
    try:
        with safe_open(path, "np") as file:
            label = json.loads(file.metadata()["auctionlab"])
        return {"format": label["format"], "slots": label["slots"], "settings": dict(label["settings"])}
    except (OSError, SafetensorError, KeyError, TypeError, ValueError):
        return None
