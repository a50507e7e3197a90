"""How a command ends when it is told to stop."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Timer
from typing import Any

STOPPED_STATUS = 130


@contextmanager
def stopping_cleanly() -> Iterator[None]:
    """Ctrl-C and SIGTERM unwind the block, so that workers end and drafts are removed, and then exit."""
    asked = False

    def interrupt(*_: object) -> None:
        nonlocal asked
        asked = True
        if not _is_unwinding():
            raise KeyboardInterrupt

    def repeat_if_lost(lost: Any) -> None:
        """A finalizer, or a callback from the compiler, cannot pass an exception on."""
        if asked:
            again = Timer(0.05, signal.raise_signal, [signal.SIGTERM])
            again.daemon = True
            again.start()
        else:
            report_lost(lost)

    report_lost, sys.unraisablehook = sys.unraisablehook, repeat_if_lost
    numbers = [n for n in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(n) != signal.SIG_IGN]
    for number in numbers:
        signal.signal(number, interrupt)
    try:
        yield
    except BaseException:
        # Compiled code and imports can turn the interrupt into an error of any kind.
        if not asked:
            raise
        print("Stopped. A run, plan or audit resumes when it is started again.", file=sys.stderr)
        sys.exit(STOPPED_STATUS)
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_IGN)  # all that is left is to exit
        sys.unraisablehook = sys.unraisablehook if asked else report_lost


def _is_unwinding() -> bool:
    error = sys.exception()
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error is not None
