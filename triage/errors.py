"""Errors meant for the user. Each message names the cause and, where there is one, the remedy."""


class TriageError(Exception):
    """The job could not be done."""

    exit_status = 1


class InputError(TriageError):
    """Bad usage, or input that cannot be read."""

    exit_status = 2


class ModelError(InputError):
    """A model or snippet that cannot be made into a reproducer."""


class LimitError(ModelError):
    """It takes more time, memory or room than is allowed."""


class RunnerError(TriageError):
    """The runner's own fault, which says nothing about any model."""


class DiskFull(RunnerError):
    """It says nothing of the runner either, and the same thing works once there is room."""


class ConfinementError(TriageError):
    """Untrusted code cannot be confined on this machine."""
