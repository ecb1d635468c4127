"""The command that serves the status page."""

import typer

commands = typer.Typer()
