"""Commands that run models."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from triage.cli import staff
from triage.cli.output import AsJson, TerminalProgress, exit_if_faults, print_json, printable, say
from triage.errors import InputError
from triage.messages import Message

commands = typer.Typer()
commands.add_typer(staff.commands)

Toolkits = Annotated[
    list[str] | None, typer.Option("--toolkit", metavar="SPEC", help="Only this toolkit, such as rknn-toolkit2==2.3.2.")
]
_Number = TypeVar("_Number", int, float)
_NO_TOOLKIT = Message("work.no-toolkit")


def _model_option(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="How to build and convert the model")


def numbers_in(text: str, kind: Callable[[str], _Number], option: str) -> list[_Number]:
    try:
        return [kind(part) for part in re.split(r"[x×*, ]+", text.strip("[]() "))]
    except ValueError:
        raise InputError("input.not-numbers", option=option, text=text) from None


@commands.command()
def add(
    source: Annotated[str, typer.Argument(help="A saved post, a thread's address, a model, or - for standard input.")],
    attach: Annotated[list[Path] | None, typer.Option(metavar="FILE", help="A file that came with the post.")] = None,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="Of the post and its text files, if they are misread: gbk, big5…")
    ] = None,
    toolkits: Toolkits = None,
    no_run: Annotated[bool, typer.Option("--no-run", help="Build and store the reproducers only.")] = False,
    product: staff.Product = None,
    version: staff.Version = None,
    driver: staff.Driver = None,
    chip: staff.Chip = None,
    needs_board: staff.NeedsBoard = None,
    kind: staff.Kind = None,
    input_shape: Annotated[list[str] | None, _model_option("One for each input, such as 1x3x32x32.")] = None,
    mean: Annotated[str | None, _model_option("The first input's mean for each channel, such as 0,0,0.")] = None,
    std: Annotated[str | None, _model_option("The first input's divisor for each channel.")] = None,
    quantize: Annotated[bool | None, _model_option("Whether the poster quantizes.")] = None,
    opset: Annotated[int | None, _model_option("The opset in which to export posted code.")] = None,
    route: Annotated[list[str] | None, _model_option("For PyTorch code: onnx, pytorch, or each in turn.")] = None,
    as_json: AsJson = False,
) -> None:
    """File a report: build its reproducers, run them on every toolkit, and minimize those that fail."""
    from triage.cli.tables import print_bug
    from triage.domain.corrections import Corrections
    from triage.domain.report import Report
    from triage.presentation.work_json import added_json
    from triage.settings import Settings
    from triage.sources.entry import read_source
    from triage.workflows import add as workflow
    from triage.workflows.bugs.edit import checked, kind_named
    from triage.workflows.workspace import open_workspace

    shapes = [numbers_in(shape, int, "--input-shape") for shape in input_shape] if input_shape else None
    means, divisors = (numbers_in(text, float, "--mean and --std") if text else None for text in (mean, std))
    given = Corrections(
        product,
        version,
        driver,
        chip,
        needs_board,
        shapes,
        means,
        divisors,
        quantize,
        opset,
        route or None,
        kind_named(kind),
    )

    def read(settings: Settings) -> Report:
        report = replace(read_source(source, attach or (), settings, encoding), given=checked(given).to_json())
        for file in report.unfetched:
            say(Message("attachment.not-read", file=file.name, why=file.why) if file.name else file.why)
        return report

    with open_workspace(TerminalProgress()) as workspace:
        runners = workspace.runners(toolkits or ())
        # Not kept here, so that its attachments are let go of once they are stored.
        added = workflow.add(workspace, read(workspace.settings), [] if no_run else runners)
    if as_json:
        print_json(added_json(added))
    else:
        for bug in added.bugs:
            print_bug(bug, is_duplicate=bug.id in added.duplicates)
            print()
        shown = {ask for bug in added.bugs for ask in bug.missing}
        for ask in (ask for ask in added.missing if ask not in shown):
            print(printable(f"Also ask the poster for: {ask}"))
    if not (runners or no_run):
        say(_NO_TOOLKIT)
    exit_if_faults(added.faults)


@commands.command()
def rerun(
    toolkits: Toolkits = None,
    runner: Annotated[str | None, typer.Option(metavar="NAME", help="Only this runner.")] = None,
    bugs: Annotated[
        list[int] | None, typer.Option("--bug", metavar="N", min=1, max=2**31 - 1, help="Only this bug.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Run everything again, not just what is missing.")] = False,
    minimize: Annotated[bool, typer.Option(help="Minimize what fails and has not been minimized.")] = True,
    fail_on_regression: Annotated[
        bool, typer.Option("--fail-on-regression", help="Exit with 1 if any of the bugs stands as regressed.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Run what the verdicts still lack, and say what changed."""
    from triage.workflows.parallel import start_ahead
    from triage.workflows.workspace import open_workspace

    with open_workspace(TerminalProgress()) as workspace:
        runners = workspace.runners(toolkits or (), runner)
        start_ahead(runners)
        from triage.cli.tables import console, table
        from triage.presentation.work_json import rerun_json
        from triage.workflows import rerun as workflow

        summary = workflow.rerun(workspace, bugs or (), runners, force, minimize)
    if as_json:
        print_json(rerun_json(summary))
    else:
        print(f"{summary.runs} runs. {len(summary.changed)} of {summary.bugs} bugs changed status.")
        rows = [(each.id, each.was, each.verdict.status, each.title, each.verdict.summary) for each in summary.changed]
        if rows:
            console().print(table(("Bug", "Was", "Status", "Title", "Verdict"), rows))
        for withdrawal in summary.withdrawn:
            print(withdrawal)
    regressions = [Message("work.regressed", bug=bug_id) for bug_id in summary.regressed if fail_on_regression]
    exit_if_faults([*summary.faults, *regressions, *([] if runners else [_NO_TOOLKIT])])


@commands.command()
def probe(
    toolkits: Toolkits = None,
    operators: Annotated[list[str] | None, typer.Option("--op", help="Only this operator's probes.")] = None,
    as_json: AsJson = False,
) -> None:
    """Run single-operator models on every toolkit, and file what changes between releases as bugs."""
    from triage.cli.tables import console, print_bugs, table
    from triage.presentation.work_json import probing_json
    from triage.workflows.running import probing
    from triage.workflows.workspace import open_workspace

    with open_workspace(TerminalProgress()) as workspace:
        runners = workspace.runners(toolkits or ())
        exit_if_faults([] if runners else [_NO_TOOLKIT])
        summary = probing.probe(workspace, runners, operators or ())
    if as_json:
        print_json(probing_json(summary))
    else:
        outcomes = sorted({outcome for counts in summary.outcomes.values() for outcome in counts})
        rows = ((spec, *(counts[each] for each in outcomes)) for spec, counts in summary.outcomes.items())
        console().print(table(("Toolkit", *outcomes), rows))
        print(f"\n{summary.changed} of {summary.probes} probes change between releases.")
        if summary.bugs:
            print_bugs(summary.bugs)
    exit_if_faults(summary.faults)


@commands.command("minimize")
def minimize_model(
    model: Annotated[Path, typer.Argument(help="An ONNX file.")],
    toolkit: Annotated[str, typer.Option(metavar="SPEC", help="The toolkit on which it fails.")],
    folder: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Where to write the result.")],
    chip: Annotated[str | None, typer.Option(help="The target chip, if not the product's default.")] = None,
    runner: Annotated[str | None, typer.Option(metavar="NAME", help="The board, if not the simulator.")] = None,
    as_json: AsJson = False,
) -> None:
    """Minimize one failing model and write it out as `export` does. Nothing is stored."""
    from triage.workflows.parallel import start_ahead
    from triage.workflows.workspace import open_workspace

    with open_workspace(TerminalProgress()) as workspace:
        chosen = workspace.runners([toolkit], runner)[0]
        start_ahead([chosen])
        from triage.presentation.work_json import minimized_json
        from triage.workflows.bugs.write_up import boundary_lines, side_finding_line
        from triage.workflows.minimizing.minimize_file import minimize_file

        chip = chip or next((board.chip for board in workspace.boards if board.name == runner), None)
        summary = minimize_file(workspace, model, chosen, chip, folder)
    if as_json:
        print_json(minimized_json(summary))
    else:
        page = summary.write_up
        sizes = f"{summary.original_nodes} nodes to {len(page.reproducer.ops)} in {summary.checks} checks"
        print(printable(f"{page.title}\nReduced from {sizes}, and written to {folder}."))
        for line in (*boundary_lines(page.boundary), *map(side_finding_line, page.side_findings)):
            print(printable(line))
