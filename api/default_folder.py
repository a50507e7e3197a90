"""Where a command writes when it is given no --out."""

from itertools import count
from pathlib import Path


def unused_folder(name: str) -> Path:
    """Earlier results are replaced only when --out names them."""
    folders = (Path("results", name if number == 1 else f"{name}-{number}") for number in count(1))
    return next(folder for folder in folders if not any(folder.glob("[!.]*")))
