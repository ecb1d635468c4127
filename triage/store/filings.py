"""Filing what a report says under new or known bugs."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import Connection, func, select

from triage.domain.bug import Role
from triage.domain.filing import Entry, Filing
from triage.domain.report import Reported
from triage.domain.signature import Signature
from triage.store.database import insert
from triage.store.reproducers import save_reproducer
from triage.store.tables import bugs, claims, filings, members


@dataclass(frozen=True)
class Filed:
    bug_id: int
    reported: Reported
    missing: tuple[str, ...]
    # The bug was known from an earlier report.
    duplicate: bool


def file_report(connection: Connection, report_id: int, new: Sequence[Filing]) -> None:
    """Reading a report again keeps its bugs' numbers, and every reproducer that has been filed."""
    rows = connection.execute(select(filings).where(filings.c.report_id == report_id).order_by(filings.c.id))
    known = {row.label: row for row in rows}
    has_members = select(members.c.filing_id).join(filings).where(filings.c.report_id == report_id)
    filled = set(connection.scalars(has_members))
    labels = {filing.label for filing in new}
    # A bug that was waiting for a model takes the first one that turns up.
    vacant = [row for label, row in known.items() if label not in labels and row.id not in filled]
    for filing in new:
        fields = {"label": filing.label, "reported": asdict(filing.reported), "missing": filing.missing}
        if row := known.get(filing.label) or (vacant.pop(0) if vacant else None):
            filing_id = row.id
            connection.execute(filings.update().where(filings.c.id == filing_id), fields)
            connection.execute(claims.delete().where(claims.c.filing_id == filing_id))
        else:
            bug_id = _bug_with_same_original(connection, filing) or new_bug(connection, filing)
            filing_id = insert(connection, filings, bug_id=bug_id, report_id=report_id, **fields)
        for claim in filing.claims:
            connection.execute(claims.insert(), {"filing_id": filing_id, **asdict(claim)})
        for entry in filing.entries:
            add_member(connection, filing_id, entry)


def new_bug(connection: Connection, filing: Filing, split_from: int | None = None) -> int:
    fields = {"title": filing.title, "title_is_final": filing.title_is_final, "description": filing.description}
    return insert(connection, bugs, split_from=split_from, **fields)


def add_member(connection: Connection, filing_id: int, entry: Entry) -> None:
    reproducer_id = entry.reproducer.id
    save_reproducer(connection, entry.reproducer)
    same = (members.c.filing_id == filing_id) & (members.c.reproducer_id == reproducer_id)
    if connection.scalar(select(members.c.id).where(same)) is None:
        fields = {"role": entry.role, "label": entry.label, "assumptions": entry.assumptions}
        minimized_id = reproducer_id if entry.is_minimal else None
        insert(
            connection, members, filing_id=filing_id, reproducer_id=reproducer_id, minimized_id=minimized_id, **fields
        )


def record_minimized(connection: Connection, bug_id: int, original_id: str, smallest: Entry) -> None:
    of_the_bug = members.c.filing_id.in_(select(filings.c.id).where(filings.c.bug_id == bug_id))
    originals = of_the_bug & (members.c.reproducer_id == original_id) & members.c.minimized_id.is_(None)
    for filing_id in list(connection.scalars(select(members.c.filing_id).where(originals))):
        add_member(connection, filing_id, smallest)
    connection.execute(members.update().where(originals), {"minimized_id": smallest.reproducer.id})


def split_off(connection: Connection, bug_id: int, filing: Filing) -> int | None:
    """Files a bug of its own beside `bug_id`, under the same report. None if it has been filed before."""
    if _bug_with_same_original(connection, filing):
        return None
    source = select(filings.c.report_id).where(filings.c.bug_id == bug_id).order_by(filings.c.id).limit(1)
    new_id = new_bug(connection, filing, split_from=bug_id)
    fields = {"label": filing.label, "reported": asdict(filing.reported), "missing": ()}
    filing_id = insert(connection, filings, bug_id=new_id, report_id=connection.scalar(source), **fields)
    for entry in filing.entries:
        add_member(connection, filing_id, entry)
    return new_id


def suggest_title(connection: Connection, bug_id: int, title: str) -> None:
    connection.execute(bugs.update().where((bugs.c.id == bug_id) & ~bugs.c.title_is_final), {"title": title})


def filed_under(connection: Connection, report_id: int) -> list[Filed]:
    others = filings.alias()
    first_report = select(func.min(others.c.report_id)).where(others.c.bug_id == filings.c.bug_id)
    query = select(filings, first_report.scalar_subquery().label("first_report"))
    return [
        Filed(row.bug_id, reported_from_json(row.reported), tuple(row.missing), row.first_report != report_id)
        for row in connection.execute(query.where(filings.c.report_id == report_id).order_by(filings.c.id))
    ]


def reported_from_json(data: dict[str, Any]) -> Reported:
    return Reported(**{**data, "signatures": tuple(map(Signature.from_json, data["signatures"]))})


def _bug_with_same_original(connection: Connection, filing: Filing) -> int | None:
    originals = [entry.reproducer.id for entry in filing.entries if entry.role is Role.ORIGINAL]
    same = members.c.reproducer_id.in_(originals) & (members.c.role == Role.ORIGINAL)
    query = select(filings.c.bug_id, filings.c.reported).join(members).where(same).order_by(filings.c.id)
    for row in connection.execute(query):
        # One model can show two faults, as in two products.
        theirs = reported_from_json(row.reported)
        pairs = [(mine, other) for mine in filing.reported.signatures for other in theirs.signatures]
        agree = not pairs or any(mine.agrees_with(other) for mine, other in pairs)
        if agree and theirs.product == filing.reported.product:
            return int(row.bug_id)
    return None
