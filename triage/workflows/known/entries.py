"""Lists, adds and removes known problems, and says where each one's answer stands."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy import Connection

from triage.domain.products import TOOLKIT2, version_key
from triage.domain.reproducer import digest
from triage.errors import InputError
from triage.known.checks import CheckOutcome
from triage.known.loading import decode_known_problem, parse_known_problem, shipped_texts
from triage.known.phrases import PHRASES
from triage.known.problem import Facts, KnownProblem
from triage.messages import Message
from triage.store.database import Database, storable
from triage.store.records import known_problems as stored
from triage.store.service.workers import clear_error


@dataclass(frozen=True)
class Entry:
    problem: KnownProblem
    # Its file.
    text: str
    # None for a shipped one.
    added_by: str | None
    is_on: bool
    # The last result on each release, oldest release first.
    outcomes: Mapping[str, CheckOutcome]
    # Where it needs no check: builds on which it has had one, and releases on which it held before it was shipped.
    checked_builds: frozenset[tuple[str, str]]
    shipped_as_holding: tuple[str, ...]

    @property
    def holds_on(self) -> list[str]:
        return [version for version, outcome in self.outcomes.items() if outcome is CheckOutcome.HOLDS]

    @property
    def stale_on(self) -> list[str]:
        return [version for version, outcome in self.outcomes.items() if outcome is not CheckOutcome.HOLDS]

    def is_given_for(self, facts: Facts) -> bool:
        """The newest checked release decides, of those up to the poster's if they name one."""
        checked = [
            each for each in self.outcomes if not facts.version or version_key(each) <= version_key(facts.version)
        ]
        is_withdrawn = facts.product in (None, TOOLKIT2) and checked and checked[-1] in self.stale_on
        return self.is_on and not is_withdrawn


def load_entries(connection: Connection) -> list[Entry]:
    """By id. One of staff's takes the place of a shipped one with the same id."""
    changes = stored.load_staff_entries(connection)
    files: dict[str, tuple[str, str | None]] = {name: (text, None) for name, text in shipped_texts().items()}
    files |= {row.id: (row.text, row.changed_by) for row in changes if row.text}
    switched_off = {row.id for row in changes if not row.text}
    checks = defaultdict(list)
    for row in stored.load_checks(connection):
        checks[row.digest].append(row)
    entries = []
    for name, (text, added_by) in sorted(files.items()):
        problem, own = decode_known_problem(text, name), checks[digest(text.encode())]
        holding = problem.recipe.holds_on if problem.recipe and added_by is None else ()
        outcomes = dict.fromkeys(holding, CheckOutcome.HOLDS) | {row.version: CheckOutcome(row.outcome) for row in own}
        outcomes = {version: outcomes[version] for version in sorted(outcomes, key=version_key)}
        builds = frozenset((row.version, row.build) for row in own)
        entries.append(Entry(problem, text, added_by, name not in switched_off, outcomes, builds, holding))
    return entries


def entry_named(connection: Connection, entry_id: str) -> Entry:
    for entry in load_entries(connection):
        if entry.problem.id == entry_id:
            return entry
    raise InputError("known-entry.unknown", id=entry_id)


def entries_digest(connection: Connection) -> str:
    """Changes whenever an answer could. It parses no entry, so it is cheap."""
    outcomes = {(row.digest, row.version): row.outcome for row in stored.load_checks(connection)}
    changes = [(row.id, row.text) for row in stored.load_staff_entries(connection)]
    return digest(repr((shipped_texts(), PHRASES, changes, sorted(outcomes.items()))).encode())[:16]


def add_entry(database: Database, text: str, file_name: str, by: str) -> Entry:
    """Replaces any of the same id. A shipped entry's own text switches that one on again."""
    text = storable(text).replace("\r\n", "\n")
    entry_id = parse_known_problem(text, file_name).id
    with database.write() as connection:
        if text.strip() == shipped_texts().get(entry_id, "").strip():
            stored.delete_staff_entry(connection, entry_id)
        else:
            stored.save_staff_entry(connection, entry_id, text, by)
        clear_error(connection, trouble_with(entry_id))
        return entry_named(connection, entry_id)


def remove_entry(database: Database, entry_id: str, by: str) -> Message:
    """Deletes one of staff's, or switches a shipped one off. Returns what it did."""
    with database.write() as connection:
        clear_error(connection, trouble_with(entry_id))
        if entry_named(connection, entry_id).added_by is None:
            stored.save_staff_entry(connection, entry_id, None, by)
            return Message("known-entry.switched-off", id=entry_id)
        stored.delete_staff_entry(connection, entry_id)
    return Message("known-entry.restored" if entry_id in shipped_texts() else "known-entry.removed", id=entry_id)


def trouble_with(entry_id: str) -> Message:
    """What its withdrawal is listed under, among the last errors."""
    return Message("known-entry.subject", id=entry_id)
