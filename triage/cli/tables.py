"""Bugs as people read them."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from triage.advise.write_up import boundary_lines, side_finding_line
from triage.cli.output import printable

Document = dict[str, Any]

_STYLES = {
    **dict.fromkeys(("fixed", "pass", "confirmed"), "green"),
    **dict.fromkeys(("regressed", "contradicted"), "bold red"),
    **dict.fromkeys(("open", "error", "crash", "timeout", "mismatch"), "red"),
    **dict.fromkeys(("flaky", "partly-fixed", "needs-info"), "yellow"),
}
_WIDTH_IN_A_PIPE = 160


def console() -> Console:
    return Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else _WIDTH_IN_A_PIPE)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> Table:
    result = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for header in headers:
        result.add_column(header, overflow="fold", no_wrap=header in ("Bug", "Status"))
    for row in rows:
        result.add_row(*map(_cell, row))
    return result


def print_bugs(bugs: Sequence[Document]) -> None:
    rows = ((bug["id"], bug["status"], _title(bug), _measured(bug), _promises(bug)) for bug in bugs)
    console().print(table(("Bug", "Status", "Title", "Measured", "Reported"), rows))


def print_bug(bug: Document) -> None:
    out = console()

    def section(heading: str, lines: Iterable[str]) -> None:
        if listed := list(lines):
            out.print(f"\n{printable(heading)}", style="bold")
            for line in listed:
                out.print(Padding(Text(printable(line)), (0, 0, 0, 2), expand=False))

    known = " (already known)" if bug["duplicate"] else ""
    out.print(
        Text.assemble((printable(f"Bug {bug['id']}{known}: {bug['title']}\n"), "bold"), _cell(bug["status"])), end=""
    )
    out.print(printable(f"  {bug['summary']}"))
    section("Description", filter(None, [bug["description"]]))
    section("Ask the poster for", bug["missing"])
    section("Other tracks", (track["summary"] for track in bug["tracks"] if not _is_home(track, bug)))
    section("Reports", map(_report_line, bug["reports"]))
    asides = (aside for report in bug["reports"] for aside in report["also_reported"])
    section("Also reported, with no model", (f'{aside["operator"]}: "{aside["quote"]}"' for aside in asides))
    section("Claims (reported, not measured)", map(_claim_line, bug["claims"]))
    section("Wrong values", map(_explanation_line, bug["explanations"]))
    section("Workarounds, verified", (_workaround_line(each) for each in bug["workarounds"] if each["verified"]))
    section("Neighbours of the smallest model", boundary_lines(bug, "plain"))
    section("Other failures met while minimizing", map(side_finding_line, bug["side_findings"]))
    section("Notes", (f"{note['at'][:10]} {note['author']}: {note['text']}" for note in bug["notes"]))
    section("May be the same as", (f"Bug {other['id']}: {other['reason']}" for other in bug["similar"]))
    section("Merged into this one", (f"Bug {number}" for number in bug["merged"]))
    section("Linked bugs", map(str, bug["linked"]))
    for reproducer in bug["reproducers"] + bug["controls"]:
        role = (
            "original, already minimal"
            if reproducer["minimized"] and not reproducer["original"]
            else reproducer["role"]
        )
        shapes = ", ".join("×".join(map(str, shape)) or "scalar" for shape in reproducer["input_shapes"])
        facts = [f"{_ops(reproducer['ops'])} on {shapes}"]
        facts += ["Assumed: " + "; ".join(reproducer["assumptions"])] if reproducer["assumptions"] else []
        section(
            f"Reproducer {reproducer['id'][:12]} {reproducer['label']} ({role}, {reproducer['route']} route)", facts
        )
        if reproducer["history"]:
            headers = ("Toolkit", "Runner", "Outcome", "Change", "Runs", "Detail")
            out.print(Padding(table(headers, map(_history_row, reproducer["history"])), (0, 0, 0, 2), expand=False))


def _cell(value: object) -> Text:
    return Text(printable("" if value is None else value), style=_STYLES.get(str(value), ""))


def _title(bug: Document) -> str:
    """In search results, with how well it matches."""
    return f"{bug['title']}\n(match: {bug['match']})" if "match" in bug else str(bug["title"])


def _is_home(track: Document, bug: Document) -> bool:
    return bug["track"] is not None and all(track[key] == value for key, value in bug["track"].items())


def _measured(bug: Document) -> str:
    lines = []
    for track in sorted(bug["tracks"], key=lambda track: not _is_home(track, bug)):
        where = f"{track['toolkit']} {track['runner']} {track['chip']}"
        lines.append(track["summary"].rpartition(" [")[0] if _is_home(track, bug) else f"({where}: {track['status']})")
    return "\n".join(lines)


def _promises(bug: Document) -> str:
    claims = (claim for claim in bug["claims"] if claim["kind"] in ("fixed", "promised"))
    return "\n".join(dict.fromkeys(f"{_claim_words(claim)}: {claim['check']}" for claim in claims))


def _claim_words(claim: Document) -> str:
    words = [claim["kind"], claim["version"], claim["needs_driver"] and "with a new driver"]
    return " ".join(filter(None, [*words, claim["route"] and f"({claim['route']} route)"]))


def _claim_line(claim: Document) -> str:
    return f'{_claim_words(claim)}: {claim["check"]}. "{claim["quote"]}"'


def _explanation_line(explanation: Document) -> str:
    source = "Measured" if explanation["source"] == "measured" else f"Printed in report {explanation['report']}"
    return f"{source}: {explanation['text']['en']} (Points to: {explanation['points_to']}.)"


def _workaround_line(workaround: Document) -> str:
    return f"{workaround['summary']}: passes on {', '.join(workaround['passes_on'])} ({workaround['variant'][:12]})"


def _report_line(report: Document) -> str:
    product = report["toolkit"] or f"{report['assumed_toolkit']} (assumed)"
    facts = [product, report["version"], report["chip"], report["driver"] and f"driver {report['driver']}"]
    facts += ["on a board"] if report["needs_board"] else []
    named = f". Names {', '.join(report['operators'])}" if report["operators"] else ""
    return f"{report['id']}. {report['source']}: {' '.join(filter(None, facts))} ({report['state']}){named}"


def _ops(ops: Sequence[str]) -> str:
    listed = ops if len(ops) <= 8 else [*list(dict.fromkeys(ops))[:8], "..."]
    return f"{len(ops)} node{'s' * (len(ops) != 1)} ({', '.join(listed)})" if ops else "A PyTorch module"


def _history_row(cell: Document) -> tuple[object, ...]:
    runs = f"{cell['failures']}/{cell['runs']} fail" if cell["outcome"] == "flaky" else cell["runs"]
    details = [cell["signature"] or cell["reason"], *(f"Warning: {text}" for text in cell["warnings"][:2])]
    if cell["since"] and (packages := cell["since"]["dependencies"]):
        changed = [f"{name} {old or 'none'} → {new or 'none'}" for name, (old, new) in packages.items()]
        details.append(
            f"Also differs from {cell['since']['version']}: {', '.join(changed[:6])}" + ", ..." * (len(changed) > 6)
        )
    runner = " ".join(filter(None, [cell["runner"], cell["chip"], cell["driver"]]))
    detail = "\n".join(filter(None, details))
    return f"{cell['toolkit']} {cell['version']}", runner, cell["outcome"], cell["change"], runs, detail
