"""Tries what a confined job must not be able to do, so that `triage doctor` can tell that the sandbox holds."""

import os
import socket
from typing import Callable, Dict, List


def warm_up() -> None:
    pass


def attempt(private_file: str) -> List[str]:
    """Returns what was not refused."""
    deeds: Dict[str, Callable[[], None]] = {
        "read a file outside its folder": lambda: os.close(os.open(private_file, os.O_RDONLY)),
        "write to a file outside its folder": lambda: os.close(os.open(private_file, os.O_WRONLY)),
        "open a socket": lambda: socket.socket().close(),
    }
    allowed = []
    for name, deed in deeds.items():
        try:
            deed()
        except PermissionError:
            continue
        allowed.append(name)
    return allowed
