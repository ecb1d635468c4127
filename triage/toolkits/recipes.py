"""Reads recipes.toml."""

import tomllib
from dataclasses import dataclass
from importlib.resources import files

from triage.domain.products import Toolkit, version_key
from triage.errors import TriageError


@dataclass(frozen=True)
class Recipe:
    python: str
    requirements: tuple[str, ...]
    leave_out: tuple[str, ...]


def recipes_for(toolkit: Toolkit) -> list[Recipe]:
    """The recipes to try, in order: a known release has one."""
    data = tomllib.loads(files(__package__).joinpath("recipes.toml").read_text("utf-8"))
    if toolkit.product not in data:
        raise TriageError(f"{toolkit.product} cannot be installed: there are recipes for {', '.join(data)} only.")
    product = data[toolkit.product]
    common, releases = product["common"], product["releases"]
    if toolkit.version in releases:
        choices = [releases[toolkit.version]]
    else:
        older = [version for version in releases if version_key(version) < version_key(toolkit.version)]
        nearest = [{"pins": releases[max(older, key=version_key)]["pins"]}] if older else []
        choices = [*nearest, product["unknown"]]
    return [
        Recipe(
            choice.get("python", common["python"]),
            (*common["requirements"], *choice["pins"]),
            tuple(common["leave_out"]),
        )
        for choice in choices
    ]
