"""Progress bars on stderr. Long work announces itself here, and is shown only inside `showing`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_display: ContextVar["Progress | None"] = ContextVar("display", default=None)
_noted: set[str] = set()


@contextmanager
def showing(enabled: bool = True) -> Iterator[None]:
    if not enabled:
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
    )
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as display:
        token = _display.set(display)
        _noted.clear()
        try:
            yield
        finally:
            _display.reset(token)


def is_shown() -> bool:
    return _display.get() is not None


def note(message: str) -> None:
    """Print a line above the bars, once."""
    if (display := _display.get()) is not None and message not in _noted:
        _noted.add(message)
        display.console.print(message, markup=False, highlight=False, soft_wrap=True)


@contextmanager
def task(description: str, total: float) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances a bar by an amount."""
    display = _display.get()
    if display is None:
        yield lambda amount: None
        return
    bar = display.add_task(description, total=total)
    yield lambda amount: display.advance(bar, amount)
    display.update(bar, completed=total)
