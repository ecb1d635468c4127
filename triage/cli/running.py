"""Commands that run models."""

from pathlib import Path
from typing import Annotated

import typer

from triage.cli.output import AsJson, TerminalProgress, exit_if_faults, print_json, printable, say

commands = typer.Typer()

Toolkits = Annotated[
    list[str] | None, typer.Option("--toolkit", metavar="SPEC", help="Only this toolkit, such as rknn-toolkit2==2.3.2.")
]
_NO_TOOLKIT = "No toolkit is installed, so nothing was run. Try `triage toolkit install rknn-toolkit2==2.3.2`."


@commands.command()
def add(
    source: Annotated[str, typer.Argument(help="A saved post, an ONNX file, or - for standard input.")],
    attach: Annotated[list[Path] | None, typer.Option(metavar="FILE", help="A file that came with the post.")] = None,
    toolkits: Toolkits = None,
    no_run: Annotated[bool, typer.Option("--no-run", help="Build and store the reproducers only.")] = False,
    as_json: AsJson = False,
) -> None:
    """File a report: build its reproducers, run them on every toolkit, and minimize those that fail."""
    from triage.cli.tables import print_bug
    from triage.sources.files import read_report
    from triage.workflows import add as workflow
    from triage.workflows.lab import open_lab

    report = read_report(source, attach or ())
    with open_lab(TerminalProgress()) as lab:
        runners = lab.runners(toolkits or ())
        added = workflow.add(lab, report, [] if no_run else runners)
    if as_json:
        print_json(added.document)
    else:
        for bug in added.document["bugs"]:
            print_bug(bug)
            print()
        shown = {ask for bug in added.document["bugs"] for ask in bug["missing"]}
        for ask in (ask for ask in added.document["missing"] if ask not in shown):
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
    from triage.cli.tables import console, table
    from triage.workflows import rerun as workflow
    from triage.workflows.lab import open_lab

    with open_lab(TerminalProgress()) as lab:
        runners = lab.runners(toolkits or (), runner)
        summary = workflow.rerun(lab, bugs or (), runners, force, minimize)
    if as_json:
        print_json(summary)
    else:
        print(f"{summary['runs']} runs. {len(summary['changed'])} of {summary['bugs']} bugs changed status.")
        rows = [
            (each["id"], each["was"], each["status"], each["title"], each["summary"]) for each in summary["changed"]
        ]
        if rows:
            console().print(table(("Bug", "Was", "Status", "Title", "Verdict"), rows))
    regressions = [f"Bug {bug_id} has regressed." for bug_id in summary["regressed"] if fail_on_regression]
    exit_if_faults([*summary["faults"], *regressions, *([] if runners else [_NO_TOOLKIT])])


@commands.command("minimize")
def minimize_model(
    model: Annotated[Path, typer.Argument(help="An ONNX file.")],
    toolkit: Annotated[str, typer.Option(metavar="SPEC", help="The toolkit on which it fails.")],
    folder: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Where to write the result.")],
    chip: Annotated[str | None, typer.Option(help="The target chip, if not the product's default.")] = None,
    as_json: AsJson = False,
) -> None:
    """Minimize one failing model and write it out as `export` does. Nothing is stored."""
    from triage.workflows.lab import open_lab
    from triage.workflows.minimize_file import minimize_file

    with open_lab(TerminalProgress()) as lab:
        summary = minimize_file(lab, model, lab.runners([toolkit])[0], chip, folder)
    if as_json:
        print_json(summary)
    else:
        sizes = f"{summary['original_nodes']} nodes to {len(summary['ops'])} in {summary['checks']} checks"
        print(printable(f"{summary['title']}\nReduced from {sizes}, and written to {folder}."))
