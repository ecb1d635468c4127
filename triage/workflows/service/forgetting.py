"""Deletes a report for good, but for the small reproducers in which nothing is its customer's."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from sqlalchemy import Connection

from triage.domain.advice import Advice, Boundary
from triage.domain.bug import Bug, Member, Role
from triage.domain.filing import Entry
from triage.domain.neutral import neutral
from triage.domain.sharing import is_cut_down, quoting_nothing, title_for_anyone, values_kept
from triage.domain.viewing import reproducer_view
from triage.errors import InputError, TriageError
from triage.messages import Message
from triage.store.database import Database
from triage.store.derived.verdicts import hand_over_changes
from triage.store.forgetting import mentions, reports
from triage.store.forgetting.sweeping import compact, sweep
from triage.store.records import evidence
from triage.store.records.actions import UNATTENDED, Action, record_action
from triage.store.records.advice import change_advice
from triage.store.records.bugs import load_bugs
from triage.store.records.edits import set_fields
from triage.store.records.known_problems import load_staff_entries
from triage.store.records.merges import forget_likenesses
from triage.store.records.reproducers import load_reproducer
from triage.workflows.bugs.verdicts import changes_of, conclude


@dataclass(frozen=True)
class Forgetting:
    """What forgetting one report deletes, and what it leaves."""

    report_id: int
    title: str
    goes: tuple[Message, ...]
    stays: tuple[Message, ...]
    kept_reproducers: tuple[str, ...]


def preview(database: Database, report_id: int) -> Forgetting:
    with database.read() as connection:
        return _Plan(connection, report_id).told()


def forget(database: Database, report_id: int, by: str) -> Forgetting:
    """For one that is forgotten already, it clears the database's files again."""
    with database.write() as connection:
        plan = _Plan(connection, report_id)
        told = plan.told()
        plan.carry_out(by)
        sweep(connection)
    _compact(database, report_id)
    return told


def forget_expired(database: Database, retention: float) -> list[int]:
    with database.read() as connection:
        due = reports.reports_quiet_for(connection, retention)
    try:
        for report_id in due:
            with database.write() as connection:
                _Plan(connection, report_id).carry_out(UNATTENDED)
    finally:
        if due:
            with database.write() as connection:
                sweep(connection)
            _compact(database, due[0])
    return due


def _compact(database: Database, report_id: int) -> None:
    try:
        if not compact(database):
            raise TriageError("forget.being-read")
    except TriageError as error:
        raise TriageError("forget.not-cleared", report=report_id, why=error.message) from None


@dataclass(frozen=True)
class _Kept:
    bug_id: int
    entry: Entry
    # Runs are of one exact model, so a renamed one starts without any.
    has_history: bool
    boundary: Boundary | None


class _Plan:
    def __init__(self, connection: Connection, report_id: int) -> None:
        if (report := evidence.report_row(connection, report_id)) is None:
            raise InputError("forget.no-report", report=report_id)
        self._connection, self._report = connection, report
        self._filings = [] if reports.is_forgotten(report) else reports.filings_from(connection, report_id)
        self._bugs = {bug.id: bug for bug in load_bugs(connection, sorted({each.bug_id for each in self._filings}))}
        self._members = {each.id: reports.members_of(connection, each.id) for each in self._filings}
        self._shared = [bug for bug in self._bugs.values() if any(each.report_id != report_id for each in bug.sources)]

    def told(self) -> Forgetting:
        connection, report = self._connection, self._report
        kept = list({each.entry.reproducer.id: each for found in self._kept.values() for each in found}.values())
        kept_ids = tuple(each.entry.reproducer.id for each in kept)
        staying = {*(each.bug_id for each in kept), *(bug.id for bug in self._shared)}
        posts, files = evidence.posts_of(connection, report.id), evidence.attachment_sizes(connection, report.id)
        models = {row.reproducer_id for rows in self._members.values() for row in rows} - set(kept_ids)
        goes = [Message("forget.its-own", posts=len(posts), files=len(files), models=len(models))]
        goes += [Message("forget.bug-goes", bug=bug_id) for bug_id in self._bugs if bug_id not in staying]
        stays = [_about(each) for each in kept] + [Message("forget.shared-bug", bug=bug.id) for bug in self._shared]
        if others := reports.others_with(connection, report.id, models):
            stays.append(Message("forget.same-model", reports=others))
        learnt = re.compile(rf"^from_report = {report.id}$", re.MULTILINE)
        entries = (row.id for row in load_staff_entries(connection) if learnt.search(row.text or ""))
        stays += [*(Message("forget.known-problem", name=name) for name in entries), Message("forget.elsewhere")]
        return Forgetting(report.id, report.title, tuple(goes), tuple(stays), kept_ids)

    def carry_out(self, by: str) -> None:
        connection, report, roots = self._connection, self._report, list(self._bugs)
        if reports.is_forgotten(report):
            return
        kept, own = self._kept, [each.own_bug_id for each in self._filings]
        likened = [other for root in roots for other in forget_likenesses(connection, root)]
        mentions.drop_mentions(connection, report, roots)
        mentions.delete_notes(connection, [each for each in own if each not in (bug.id for bug in self._shared)])
        entries = {filing_id: [each.entry for each in found] for filing_id, found in kept.items()}
        reports.empty_report(connection, report, self._filings, entries)
        for each in (each for found in kept.values() for each in found):
            _set_boundary(connection, each)
        for bug in load_bugs(connection, roots):
            self._retitle(bug, own)
            self._keep_dates(bug)
        for root in roots:
            reports.delete_empty_bugs(connection, root)
        record_action(connection, by, Action.FORGET, report_id=report.id)
        linked = [other for bug in self._bugs.values() for other in bug.linked]
        conclude(connection, [bug.id for bug in load_bugs(connection, sorted({*roots, *likened, *linked}))])

    def _keep_dates(self, bug: Bug) -> None:
        """What stays of a model takes its place, and its fix or regression is no news."""
        before, staying = self._bugs[bug.id].originals, {each.reproducer_id for each in bug.originals}
        gone = [each for each in before if each.reproducer_id not in staying]
        for heir in bug.originals:
            earlier = [each.reproducer_id for each in gone if each.minimized_id == heir.reproducer_id]
            if earlier:
                hand_over_changes(self._connection, bug.id, earlier, changes_of(reproducer_view(bug, heir)))

    def _retitle(self, bug: Bug, own: Sequence[int]) -> None:
        """A bug's first title is its report's, and the title of one that is split off holds that."""
        ops = {op for member in bug.members for op in member.ops}
        for row in reports.stored_titles(self._connection, [bug.id, *bug.merged, *bug.linked]):
            is_staffs = row.title_is_final and row.id in (each.id for each in self._shared)
            is_made_from_it = row.title.code in ("title.split-off", "title.fault-by-route")
            if (row.id in own or is_made_from_it) and not is_staffs:
                title = title_for_anyone(row.id, row.title, ops)
                set_fields(self._connection, row.id, title=title, title_is_final=False, description=None)

    @cached_property
    def _kept(self) -> dict[int, list[_Kept]]:
        return {each.id: list(self._keep(self._bugs[each.bug_id], each.id)) for each in self._filings}

    def _keep(self, bug: Bug, filing_id: int) -> Iterator[_Kept]:
        for row in self._members[filing_id]:
            member = next(each for each in bug.members if each.reproducer_id == row.reproducer_id)
            if not _is_worth_keeping(bug, member):
                continue
            found = neutral(load_reproducer(self._connection, row.reproducer_id))
            if found and (row.stand_in or not values_kept(found[0], row.assumptions)):
                entry = Entry(found[0], assumptions=quoting_nothing(row.assumptions), is_minimal=True)
                advice = (each.advised.advice for each in bug.originals if each.minimized_id == row.reproducer_id)
                boundary = next((each.boundary for each in advice), None)
                yield _Kept(bug.id, entry, found[0].id == row.reproducer_id, boundary)


def _is_worth_keeping(bug: Bug, member: Member) -> bool:
    return member.role is not Role.CONTROL and is_cut_down(bug, member) and bool(bug.failing_cells(member))


def _set_boundary(connection: Connection, kept: _Kept) -> None:
    """The rest of the advice was about the original. A model that another report holds too keeps its own."""

    def with_it(advice: Advice) -> Advice:
        return advice if advice != Advice() else Advice(boundary=kept.boundary)

    change_advice(connection, kept.entry.reproducer.id, with_it)


def _about(kept: _Kept) -> Message:
    reproducer = kept.entry.reproducer
    code = "forget.kept" if kept.has_history else "forget.kept-renamed"
    return Message(code, id=reproducer.id[:12], operators=list(dict.fromkeys(reproducer.ops)), bug=kept.bug_id)
