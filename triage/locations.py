"""Where things are kept, and for whom. Apart from `settings` so that reading commands start quickly."""

import getpass
import os
from dataclasses import dataclass
from pathlib import Path

import platformdirs

_APP = "rknn-triage"


@dataclass(frozen=True)
class Locations:
    home: Path
    cache: Path
    database_url: str

    @classmethod
    def from_environment(cls) -> "Locations":
        home = _folder("TRIAGE_HOME", platformdirs.user_data_dir(_APP))
        cache = _folder("TRIAGE_CACHE", platformdirs.user_cache_dir(_APP))
        return cls(home, cache, os.environ.get("TRIAGE_DATABASE_URL") or f"sqlite:///{home / 'triage.db'}")


def _folder(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().resolve()


def shipped(name: str) -> Path:
    """A data folder that stands at the top of a checkout, and inside the package in a wheel."""
    package = Path(__file__).parent
    in_checkout = package.parent / name
    in_wheel = package / "_shipped" / name
    return in_wheel if in_wheel.is_dir() else in_checkout


def local_user() -> str:
    """A container may run under a number that has no name."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return "staff"
