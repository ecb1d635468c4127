"""The commands of the unattended service."""

import typer

commands = typer.Typer()
