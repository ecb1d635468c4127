"""A page about an exported reproducer, for those who will fix the bug."""

from collections.abc import Iterator
from typing import Any

from triage.advise.markup import Markup, joined, literal, section

Document = dict[str, Any]

WRITE_UP_FILE = "README.md"
_LOG_LINES = 25


def write_up(bug: Document, reproducer: Document, log: str) -> str:
    """`bug` needs only its title, summary and advice, and `reproducer` is one entry of a bug's document."""
    shapes = ", ".join("×".join(map(str, shape)) or "scalar" for shape in reproducer["input_shapes"])
    ops = _text(", ".join(reproducer["ops"]) or "A PyTorch module")
    model = [
        f"{ops}, on {shapes}, by the {reproducer['route']} route.",
        "`python repro.py` needs only the toolkit, and exits non-zero while the bug is there.",
    ]
    verified = (each for each in bug["workarounds"] if each["verified"] and each["kind"] != "release")
    sections = {
        "The model": model,
        "Measured": list(map(_cell_line, reproducer.get("history", ()))),
        "The original's wrong values": [each["text"]["en"] for each in bug["explanations"] if each["reproducer"]],
        "Neighbours, from one run each": list(boundary_lines(bug)),
        "What mends the original": [f"{_text(w['summary'])} on {', '.join(w['passes_on'])}" for w in verified],
        "Other failures met while minimizing": [_text(side_finding_line(each)) for each in bug["side_findings"]],
        "Assumed": list(map(_text, reproducer["assumptions"])),
    }
    ending = "\n".join(f"    {literal(line, 'plain')}" for line in log.splitlines()[-_LOG_LINES:] if line.strip())
    blocks = [section(heading, items, "markdown") for heading, items in sections.items()]
    return joined(
        [f"# {_text(bug['title'])}", _text(bug["summary"]), *blocks, ending and f"**The log ends**\n\n{ending}"]
    )


def boundary_lines(bug: Document, markup: Markup = "markdown") -> Iterator[str]:
    for limit in bug["boundary"]:
        passes = f"; passes with {', '.join(limit['passes'])}" if limit["passes"] else ""
        yield literal(f"{limit['parameter']}: fails with {', '.join(limit['fails'])}{passes}", markup)
    failing = [each["chip"] for each in bug["chips"] if each["outcome"] != "pass"]
    passing = [each["chip"] for each in bug["chips"] if each["outcome"] == "pass"]
    if failing:
        yield f"Chips: fails on {', '.join(failing)}" + (f"; passes on {', '.join(passing)}" if passing else "")


def side_finding_line(finding: Document) -> str:
    return (
        f"{finding['reproducer'][:12]}: {', '.join(finding['ops'][:8])} on {finding['toolkit']}: {finding['signature']}"
    )


def _cell_line(cell: Document) -> str:
    driver = f" with driver {cell['driver']}" if cell["driver"] else ""
    outcome = f"fails in {cell['failures']} of {cell['runs']} runs" if cell["outcome"] == "flaky" else cell["outcome"]
    change = f", {cell['change']}" if cell["change"] else ""
    detail = f": {_text(cell['signature'])}" if cell["signature"] else ""
    place = _text(f"{cell['toolkit']} {cell['version']}{driver}, {cell['runner']} ({cell['chip']})")
    return f"{place}: {outcome}{change}{detail}"


def _text(text: str) -> str:
    return literal(text, "markdown")
