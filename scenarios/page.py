"""The schema of the page on which ads are shown."""

from itertools import pairwise
from typing import Annotated

from pydantic import Field, field_validator

from auctionlab.scenarios.section import Rate, Section, mistake


class Page(Section):
    slots: Annotated[list[Rate], Field(min_length=1, max_length=100)] = [1.0]

    @field_validator("slots")
    @classmethod
    def _best_first(cls, slots: list[float]) -> list[float]:
        if any(lower > upper for upper, lower in pairwise(slots)):
            raise mistake("a slot cannot draw more clicks than the one above it. List the best slot first.")
        return slots
