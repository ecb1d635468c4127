"""Filing what a report says under new or known bugs."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import Connection, func, select

from triage.domain.bug import Role
from triage.domain.filing import Entry, Filing
from triage.messages import Message
from triage.store.database import insert
from triage.store.records.reproducers import save_reproducer
from triage.store.tables import bugs, claims, filings, members, reproducers


@dataclass(frozen=True)
class Filed:
    bug_id: int
    # The bug was known from an earlier report.
    duplicate: bool


def file_report(connection: Connection, report_id: int, new: Sequence[Filing], complete: bool = True) -> None:
    """Reading a report again keeps its bugs' numbers, and what staff have added.

    A `complete` reading also takes back the reproducers that it no longer gives. Their runs stay stored.
    """
    rows = connection.execute(select(filings).where(filings.c.report_id == report_id).order_by(filings.c.id))
    known = {row.label: row for row in rows}
    real = select(members.c.filing_id).join(filings).where(filings.c.report_id == report_id, ~members.c.stand_in)
    filled = set(connection.scalars(real.where(members.c.role == Role.ORIGINAL)))
    labels = {filing.label for filing in new}
    # A bug that was waiting for the poster's model takes the first one that turns up.
    vacant = [row for label, row in known.items() if label not in labels and row.id not in filled]
    for filing in new:
        if row := known.get(filing.label) or (vacant.pop(0) if vacant else None):
            connection.execute(filings.update().where(filings.c.id == row.id), _fields(filing))
            connection.execute(claims.delete().where(claims.c.filing_id == row.id, ~claims.c.by_staff))
            _fill(connection, row.id, filing, complete)
            if filing.title_is_final:
                _add_translations(connection, row.own_bug_id, filing)
        else:
            file_new_bug(connection, report_id, filing)


def file_new_bug(connection: Connection, report_id: int, filing: Filing, split_from: int | None = None) -> int:
    texts = {"title": filing.title, "title_is_final": filing.title_is_final, "description": filing.description}
    bug_id = insert(connection, bugs, split_from=split_from, **texts)
    filing_id = insert(connection, filings, bug_id=bug_id, own_bug_id=bug_id, report_id=report_id, **_fields(filing))
    _fill(connection, filing_id, filing, complete=False)
    return bug_id


def _add_translations(connection: Connection, bug_id: int, filing: Filing) -> None:
    """A folder that is imported again may now have the same words in both languages."""
    row = connection.execute(select(bugs.c.title, bugs.c.description).filter_by(id=bug_id)).one()
    same = {name: new for name, old in row._asdict().items() if str(new := getattr(filing, name)) == str(old)}
    if same:
        connection.execute(bugs.update().filter_by(id=bug_id), same)


def _fields(filing: Filing) -> dict[str, Any]:
    return {"label": filing.label, "reported": filing.reported, "missing": filing.missing}


def _fill(connection: Connection, filing_id: int, filing: Filing, complete: bool) -> None:
    for claim in filing.claims:
        connection.execute(claims.insert(), {"filing_id": filing_id, **asdict(claim)})
    held = select(members, reproducers.c.structure).join(reproducers, reproducers.c.id == members.c.reproducer_id)
    rows = connection.execute(held.where(members.c.filing_id == filing_id)).all()
    # Another torch makes other random weights of the same code, and that is no new reproducer.
    rebuilt = {row.structure: row for row in rows if row.role != Role.MINIMIZED}
    kept: set[str | None] = set()
    for entry in filing.entries:
        row = rebuilt.get(entry.reproducer.structure) if entry.is_random else None
        kept.add(row.reproducer_id if row else entry.reproducer.id)
        if row is None:
            add_member(connection, filing_id, entry)
    kept |= {row.minimized_id for row in rows if row.reproducer_id in kept}
    if gone := [row.id for row in rows if complete and row.reproducer_id not in kept]:
        connection.execute(members.delete().where(members.c.id.in_(gone)))


def add_member(connection: Connection, filing_id: int, entry: Entry) -> None:
    reproducer_id = entry.reproducer.id
    save_reproducer(connection, entry.reproducer)
    place = {"filing_id": filing_id, "reproducer_id": reproducer_id}
    if connection.scalar(select(members.c.id).filter_by(**place)) is None:
        fields = {
            "role": entry.role,
            "label": entry.label,
            "assumptions": entry.assumptions,
            "stand_in": entry.stand_in,
        }
        insert(connection, members, **place, **fields, minimized_id=reproducer_id if entry.is_minimal else None)
    elif entry.role is not Role.MINIMIZED:
        connection.execute(members.update().filter_by(**place, role=entry.role), {"assumptions": entry.assumptions})


def record_minimized(connection: Connection, bug_id: int, original_id: str, smallest: Entry) -> None:
    of_the_bug = members.c.filing_id.in_(select(filings.c.id).where(filings.c.bug_id == bug_id))
    originals = of_the_bug & (members.c.reproducer_id == original_id)
    for filing_id, earlier in connection.execute(
        select(members.c.filing_id, members.c.minimized_id).where(originals)
    ).all():
        # What an interrupted reduction had left, unless another original has come down to the same.
        of_the_filing = members.c.filing_id == filing_id
        sharers = connection.scalar(select(func.count()).where(of_the_filing, members.c.minimized_id == earlier))
        if earlier and sharers == 1:
            outdone = (members.c.reproducer_id == earlier) & (members.c.role == Role.MINIMIZED)
            connection.execute(members.delete().where(of_the_filing, outdone))
        add_member(connection, filing_id, smallest)
    connection.execute(members.update().where(originals), {"minimized_id": smallest.reproducer.id})


def bug_with_original(connection: Connection, reproducer_id: str) -> int | None:
    held = (members.c.reproducer_id == reproducer_id) & (members.c.role == Role.ORIGINAL) & ~members.c.stand_in
    found: int | None = connection.scalar(select(func.min(filings.c.bug_id)).join(members).where(held))
    return found


def suggest_title(connection: Connection, bug_id: int, title: Message) -> None:
    connection.execute(bugs.update().where((bugs.c.id == bug_id) & ~bugs.c.title_is_final), {"title": title})


def filed_under(connection: Connection, report_id: int) -> list[Filed]:
    rows = connection.execute(select(filings).where(filings.c.report_id == report_id).order_by(filings.c.id)).all()
    own = {row.own_bug_id for row in rows}
    return [Filed(row.bug_id, row.bug_id not in own) for row in rows]
