"""Where the `triage` command starts, and how it ends when it is interrupted."""

import gc
import os
import signal
import sys
import threading
import time
from contextlib import suppress

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
# For this long after a signal, further ones leave the tidying up alone.
_PATIENCE_SECONDS = 3
# Imports make many objects and no garbage. At Python's 700, searching them takes a tenth of a quick command's time.
OBJECTS_BETWEEN_COLLECTIONS = 50_000


class _Interruption:
    """The first signal unwinds the command, so that verdicts are stored and children ended."""

    def __init__(self) -> None:
        self.number: int | None = None
        self._at = 0.0
        # nohup and a shell's background ask for some to be ignored.
        self._caught = [number for number in _SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
        for number in self._caught:
            signal.signal(number, self._receive)
        sys.unraisablehook = self._repeat_if_swallowed

    def stop_catching(self) -> None:
        for number in self._caught:
            signal.signal(number, signal.SIG_DFL)

    def _receive(self, number: int, _frame: object) -> None:
        if self.number is None:
            self.number, self._at = number, time.monotonic()
            raise KeyboardInterrupt
        if time.monotonic() - self._at > _PATIENCE_SECONDS:
            _die_of(number)

    def _repeat_if_swallowed(self, unraisable: "sys.UnraisableHookArgs") -> None:
        """Python drops an exception that is raised in a destructor."""
        if self.number is None:
            sys.__unraisablehook__(unraisable)
        elif unraisable.exc_type is KeyboardInterrupt:
            threading.Timer(0.05, os.kill, (os.getpid(), self.number)).start()
            self.number = None


def _die_of(number: int) -> None:
    """By the signal itself, or a shell's loop would go on to its next command. No thread is waited for."""
    with suppress(OSError, ValueError, RuntimeError):
        sys.stdout.flush()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    # The first process of a container survives that.
    os._exit(128 + number)


def main() -> None:
    interruption = _Interruption()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    try:
        # Not at the top: Ctrl-C may come during the imports.
        from triage.cli.app import run

        run()
    except BaseException as error:
        # Of any type, because libraries that are cut short turn an interrupt into errors of their own.
        if interruption.number and not (isinstance(error, SystemExit) and not error.code):
            _die_of(interruption.number)
        raise
    finally:
        interruption.stop_catching()
        # All is closed by now. Python's last search for garbage would take a fifth of a quick command's time.
        gc.freeze()
