"""The options of every built-in choice. Importing a module here registers its names."""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules


@cache
def register_built_ins() -> None:
    for module in iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
