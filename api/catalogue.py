"""What a scenario can name."""

from auctionlab.scenarios import registry, yaml_text
from auctionlab.scenarios.loader import bundled

_KINDS = {
    "mechanism": "mechanisms",
    "bidder": "bidders",
    "prediction": "prediction models",
    "response": "response models",
}


def choices() -> dict[str, dict[str, str]]:
    """The bundled scenarios, mechanisms, bidders and models: each name with a line about it."""
    registry.load_entry_points()
    titles = {name: yaml_text.parse(path.read_bytes(), name)["name"] for name, path in bundled().items()}
    return {"scenarios": titles} | {
        title: {name: entry.summary for name, entry in registry.entries(kind).items()}
        for kind, title in _KINDS.items()
    }
