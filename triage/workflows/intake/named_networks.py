"""A stand-in for a whole network that a post names and does not give."""

import re
from collections.abc import Sequence
from dataclasses import replace

from triage.domain.filing import Entry
from triage.domain.runs import Route, RunnerKind
from triage.domain.signature import MISMATCH
from triage.errors import ModelError
from triage.messages import Message
from triage.reading.asks import OTHER_FORMAT
from triage.reading.code.candidates import Candidate, speaks_of_the_pytorch_route
from triage.reading.code.networks import Network, named_network
from triage.reading.prose.facts import ON_THE_SIMULATOR
from triage.reading.result import Reading
from triage.runners.protocol import Runner
from triage.workflows.posted_models import code_entries, hints_of
from triage.workflows.workspace import Workspace

# Raised by an installation or a script, whatever the model.
_NOT_THE_MODELS = ("ImportError", "ModuleNotFoundError", "FileNotFoundError", "PermissionError", "SyntaxError")
# A word in a file's name is a part of the model, or its ancestor, as often as the model.
_FILE_NAME = re.compile(r"\b\w+_\w+_[\w-]+\.(?:rknn|onnx)\b", re.ASCII)


def network_worth_building(reading: Reading, opening: str) -> Network | None:
    """Only where a run of it could show what the post tells of."""
    could_show = any(
        each.kind not in _NOT_THE_MODELS and each.stage != "config" for each in reading.reported.signatures
    )
    # Another framework's graph goes through another loader.
    if not could_show or OTHER_FORMAT.search(opening):
        return None
    return named_network(_FILE_NAME.sub("", opening), reading.shapes)


def can_show_it(reading: Reading, runners: Sequence[Runner]) -> bool:
    told = reading.reported
    # Values that are wrong on a board are often wrong on the simulator too, unless the poster has tried it.
    is_untried = any(each.family == MISMATCH for each in told.signatures) and not ON_THE_SIMULATOR.search(reading.prose)
    needs_board = told.needs_board and not is_untried
    needs_board &= not reading.conversion.options.failing_errors
    own = [each for each in runners if each.toolkit.product == told.product]
    return any(each.name != RunnerKind.SIMULATOR or not needs_board for each in own)


def network_entry(workspace: Workspace, network: Network, reading: Reading) -> Entry | None:
    """Raises RunnerError if the libraries cannot be had."""
    routes = reading.conversion.routes
    is_direct = Route.ONNX not in routes and (Route.PYTORCH in routes or speaks_of_the_pytorch_route(reading.prose))
    candidate = Candidate(network.name, network.snippet, (Route.PYTORCH if is_direct else Route.ONNX,), False)
    try:
        with workspace.progress.task(Message("building.task", label=network.name)):
            entry = code_entries(workspace, candidate, hints_of(reading))[-1]
    except ModelError as error:
        workspace.progress.note(Message("libraries.not-built", network=network.name, why=error.message))
        return None
    assumptions = (*entry.assumptions, *reading.conversion.assumptions)
    return replace(entry, label=network.name, assumptions=assumptions, stand_in=True)
