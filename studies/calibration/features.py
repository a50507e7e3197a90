"""Which of a log's other columns a model may learn from."""

from typing import Any

import numpy as np
import pandas as pd

from auctionlab.common.arrays import Array
from auctionlab.studies.calibration.options import Notes
from auctionlab.studies.calibration.reading import Cells

_MOST_CATEGORIES = 20_000


def usable_features(cells: Cells, notes: Notes) -> dict[str, Any]:
    usable = {}
    for name in sorted(cells.features):
        feature = cells.features.pop(name)
        if reason := _flaw(feature, cells.columns):
            notes.remarks.append(f"The column '{name}' is not used as a feature: {reason}.")
        else:
            usable[name] = feature
    return usable


def _flaw(feature: Any, columns: dict[str, Array]) -> str | None:
    are_labels = isinstance(feature, pd.Categorical)
    values = feature.codes + 1 if are_labels else np.nan_to_num(feature)
    if values.min() == values.max():
        return "it never varies"
    if are_labels and len(feature.categories) > _MOST_CATEGORIES:
        return f"it has over {_MOST_CATEGORIES:,} values"
    clicked = columns.get("clicked")
    if clicked is not None and 0 < clicked.mean() < 0.5:
        usual = values[clicked.argmin()]
        if (values[clicked] != usual).sum() >= 10 and (values[~clicked] == usual).all():
            return "it varies only after a click, so it is an outcome"
    if "user_id" in columns and (are_labels or not (values[:10_000] % 1).any()):
        pairs = pd.DataFrame(
            {"user": columns["user_id"][:200_000], "value": values[:200_000]}
        ).drop_duplicates()
        if pairs.value.nunique() > 0.8 * len(pairs) and len(pairs) < 1.25 * pairs.user.nunique():
            return "it identifies users"
    return None
