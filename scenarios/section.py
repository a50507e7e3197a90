"""The base of every mapping in a scenario, and the number types that its keys share."""

from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic_core import PydanticCustomError


def mistake(message: str, *keys: str | int) -> PydanticCustomError:
    """An error for a validator to raise. `keys` lead from the value being checked to the wrong one."""
    return PydanticCustomError("mistake", "{message}", {"message": message, "keys": keys})


def suggest(word: object, known: Iterable[str]) -> str:
    """The likely fix for a word that is not among the `known` ones."""
    names = list(known)
    typed = str(word).strip().lower().replace(" ", "_").replace("-", "_")
    close = get_close_matches(typed, names, n=1, cutoff=0.7)
    close = close or [name for name in names if len(typed) > 2 and (typed in name or name in typed)]
    if close:
        return f"Did you mean '{close[0]}'?"
    return f"Use one of: {', '.join(names)}." if names else "Nothing can be set here."


def _plain_number(value: Any) -> Any:
    if isinstance(value, bool):
        raise mistake(f"expected a number, not {str(value).lower()}.")
    return value


Number = Annotated[float, BeforeValidator(_plain_number)]
Whole = Annotated[int, BeforeValidator(_plain_number)]
Positive = Annotated[Number, Field(gt=0)]
NonNegative = Annotated[Number, Field(ge=0)]
Share = Annotated[Number, Field(ge=0, le=1)]
Rate = Annotated[Number, Field(gt=0, le=1)]
Count = Annotated[Whole, Field(ge=1)]
MOST_MONEY = 1e15
Money = Annotated[Number, Field(ge=0, le=MOST_MONEY)]

scenario_folder: ContextVar[Path] = ContextVar("scenario_folder", default=Path())


class ResolvedPath(str):
    """An absolute path that a scenario names."""


def _beside_the_scenario(path: str) -> str:
    return ResolvedPath((scenario_folder.get() / Path(path).expanduser()).resolve())


FilePath = Annotated[str, Field(min_length=1), AfterValidator(_beside_the_scenario)]
"""A path, which if relative starts from the scenario file's folder."""


class Section(BaseModel):
    """A mapping with fixed keys. An unknown key is an error that names the nearest known one."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys_only(cls, data: Any) -> Any:
        if isinstance(data, Mapping):
            for name in data:
                if name not in cls.model_fields:
                    raise mistake(f"unknown key. {cls._advice(name, data)}", name)
        return data

    @classmethod
    def _advice(cls, name: Any, data: Mapping[Any, Any]) -> str:
        if data[name] is None and str(name).isdigit():
            return "A comma ends a value: write numbers as 0.5 and 100000, not 0,5 and 100,000."
        if data[name] is None and ":" in str(name):
            return "Put a space after the colon."
        if str(name).partition(".")[0] in cls.model_fields:
            return "Dotted keys belong in a variant or in --set. Nest the keys here."
        return suggest(name, cls.model_fields)

    def __deepcopy__(self, memo: Any = None) -> Any:
        return self
