"""The schema. A change here needs a migration, and a test holds the two equal."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from triage.domain.corrections import Corrections
from triage.domain.report import ClaimKind, Fact, Reported, Unfetched
from triage.domain.signature import Signature
from triage.domain.views import BugSummary, BugView
from triage.messages import Message
from triage.store.columns import Stored, StoredJSON, StoredMessage

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)


@dataclass(frozen=True)
class RunNotes:
    fallbacks: tuple[Message, ...]
    warnings: tuple[str, ...]


def _required(name: str, kind: Any, *more: Any, **options: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, *more, nullable=False, **options)


def _id() -> sa.Column[int]:
    return sa.Column("id", sa.Integer, primary_key=True)


def _created_at() -> sa.Column[Any]:
    return _required("created_at", sa.DateTime(timezone=True), default=lambda: datetime.now(UTC))


DIGEST = sa.String(64)
_MESSAGES = StoredJSON(tuple[Message, ...])

blobs = sa.Table("blobs", metadata, sa.Column("id", DIGEST, primary_key=True), _required("data", sa.LargeBinary))

reports = sa.Table(
    "reports",
    metadata,
    _id(),
    _required("key", sa.Text, unique=True),
    _required("source", sa.Text),
    _required("title", sa.Text),
    _required("raw_id", DIGEST, sa.ForeignKey("blobs.id")),
    # Of its posts and attachments, to tell when a source has changed.
    _required("content_digest", DIGEST),
    # Of how its text starts, to find the report that a longer copy of a thread continues.
    _required("opening_digest", DIGEST, index=True),
    _required("unfetched", StoredJSON(tuple[Unfetched, ...])),
    # What staff gave with it, and what they have corrected since.
    _required("given", sa.JSON),
    _required("corrections", StoredJSON(Corrections), server_default="{}"),
    # As it was read.
    _required("kind", sa.Text, server_default="bug"),
    _required("reading", StoredJSON(tuple[Fact, ...]), server_default="[]"),
    # As it has turned out, where staff or an answer have made it another.
    sa.Column("judged_kind", sa.Text),
    _required("state", sa.Text),
    sa.Column("owner", sa.Text),
    # When it last became unanswered, and when its first reply was sent.
    _required("asked_at", sa.Double, server_default="0"),
    sa.Column("first_answered_at", sa.Double),
    # False until its bugs are filed, so that an interrupted `add` can be finished.
    _required("is_read", sa.Boolean),
    # The product of which it takes a runner to finish reading it.
    sa.Column("waits_for", sa.Text),
    _created_at(),
    # All that the inbox counts and sorts by, so that it reads no report's row.
    sa.Index("ix_reports_waiting", "state", "asked_at", "owner", "kind", "judged_kind", "key", "id"),
)

posts = sa.Table(
    "posts",
    metadata,
    sa.Column("report_id", sa.Integer, sa.ForeignKey("reports.id"), primary_key=True),
    sa.Column("place", sa.Integer, primary_key=True),
    sa.Column("author", sa.Text),
    sa.Column("posted_on", sa.Date),
    _required("text", sa.Text),
    _required("is_pasted", sa.Boolean, server_default=sa.false()),
)

attachments = sa.Table(
    "attachments",
    metadata,
    sa.Column("report_id", sa.Integer, sa.ForeignKey("reports.id"), primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    _required("blob_id", DIGEST, sa.ForeignKey("blobs.id")),
)

bugs = sa.Table(
    "bugs",
    metadata,
    _id(),
    _required("title", StoredMessage),
    _required("title_is_final", sa.Boolean),
    sa.Column("description", StoredMessage),
    _required("not_a_bug", sa.Boolean, default=False),
    # The bug whose minimized reproducer went on failing after its original was fixed.
    sa.Column("split_from", sa.Integer, sa.ForeignKey("bugs.id"), index=True),
    sa.Column("merged_into", sa.Integer, sa.ForeignKey("bugs.id"), index=True),
    _created_at(),
)

notes = sa.Table(
    "notes",
    metadata,
    _id(),
    _required("bug_id", sa.Integer, sa.ForeignKey("bugs.id"), index=True),
    _required("text", sa.Text),
    _required("author", sa.Text),
    _created_at(),
)

# Derived, as an index for finding duplicates.
fingerprints = sa.Table(
    "fingerprints",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("bug_id", sa.Integer, sa.ForeignKey("bugs.id"), primary_key=True, index=True),
)

# Two bugs, the lower number first, that may be the same one or that staff have parted.
likenesses = sa.Table(
    "likenesses",
    metadata,
    sa.Column("bug_id", sa.Integer, sa.ForeignKey("bugs.id"), primary_key=True),
    sa.Column("other_id", sa.Integer, sa.ForeignKey("bugs.id"), primary_key=True, index=True),
    _required("reason", StoredMessage),
    _required("parted", sa.Boolean),
)

# What one report says about one bug. Merging bugs moves these rows, and with them all that hangs on them.
filings = sa.Table(
    "filings",
    metadata,
    _id(),
    _required("bug_id", sa.Integer, sa.ForeignKey("bugs.id"), index=True),
    # The bug that it was filed as. `bug_id` differs while that one is merged into another.
    _required("own_bug_id", sa.Integer, sa.ForeignKey("bugs.id")),
    _required("report_id", sa.Integer, sa.ForeignKey("reports.id")),
    _required("label", sa.Text),
    _required("reported", StoredJSON(Reported)),
    _required("missing", _MESSAGES),
    # Those that hold for this bug and not for the report's others, such as that it needs a board.
    _required("corrections", StoredJSON(Corrections), server_default="{}"),
    # The kind and version of each claim that staff have struck out.
    _required("struck_claims", StoredJSON(tuple[tuple[ClaimKind, str | None], ...]), server_default="[]"),
    sa.UniqueConstraint("report_id", "label"),
    # To get from many reports or drafts to their bugs without reading a row.
    sa.Index(None, "report_id", "bug_id", "id"),
)

claims = sa.Table(
    "claims",
    metadata,
    _id(),
    _required("filing_id", sa.Integer, sa.ForeignKey("filings.id"), index=True),
    _required("kind", sa.Text),
    _required("product", sa.Text),
    sa.Column("version", sa.Text),
    sa.Column("route", sa.Text),
    _required("needs_driver", sa.Boolean),
    sa.Column("post", sa.Integer),
    _required("quote", sa.Text),
    _required("by_staff", sa.Boolean),
)

reproducers = sa.Table(
    "reproducers",
    metadata,
    sa.Column("id", DIGEST, primary_key=True),
    _required("route", sa.Text),
    _required("options", sa.JSON),
    # Blob ids: by file name, then one per input and output.
    _required("files", sa.JSON),
    _required("inputs", sa.JSON),
    _required("expected", sa.JSON),
    _required("rounding", sa.JSON),
    _required("ops", sa.JSON),
    _required("input_shapes", sa.JSON),
    _required("structure", DIGEST),
    _created_at(),
)

members = sa.Table(
    "members",
    metadata,
    _id(),
    _required("filing_id", sa.Integer, sa.ForeignKey("filings.id")),
    _required("reproducer_id", DIGEST, sa.ForeignKey("reproducers.id"), index=True),
    _required("role", sa.Text),
    _required("label", sa.Text),
    _required("assumptions", _MESSAGES),
    _required("stand_in", sa.Boolean),
    sa.Column("minimized_id", DIGEST, sa.ForeignKey("reproducers.id")),
    sa.UniqueConstraint("filing_id", "reproducer_id"),
)

environments = sa.Table(
    "environments",
    metadata,
    _id(),
    _required("product", sa.Text),
    _required("version", sa.Text),
    _required("runner", sa.Text),
    _required("chip", sa.Text),
    # Empty for none, because a unique constraint does not compare NULLs.
    _required("driver", sa.Text),
    _required("build", DIGEST),
    _required("packages", sa.JSON),
    _required("built_at", sa.Double),
    sa.UniqueConstraint("product", "version", "runner", "chip", "driver", "build", name="uq_environments"),
)

# Append-only.
runs = sa.Table(
    "runs",
    metadata,
    _id(),
    _required("reproducer_id", DIGEST, sa.ForeignKey("reproducers.id")),
    _required("environment_id", sa.Integer, sa.ForeignKey("environments.id")),
    _required("outcome", sa.Text),
    _required("parent", sa.Text),
    sa.Column("stage", sa.Text),
    sa.Column("signature", StoredJSON(Signature)),
    sa.Column("reason", StoredMessage),
    _required("notes", StoredJSON(RunNotes)),
    _required("distances", sa.JSON),
    # Blob ids of the wrong outputs of a mismatch.
    _required("outputs", sa.JSON),
    _required("log_id", DIGEST, sa.ForeignKey("blobs.id")),
    _required("seconds", sa.Double),
    _created_at(),
    _required("time_limit", sa.Double, server_default="0"),
    sa.Column("cpu_seconds", sa.Double),
    sa.Index(None, "reproducer_id", "environment_id"),
)

# Runs that staff have declared the machine's fault. They stay on the record, and count as `infra`.
voided_runs = sa.Table(
    "voided_runs",
    metadata,
    sa.Column("run_id", sa.Integer, sa.ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True),
    _required("actor", sa.Text),
    _required("why", sa.Text),
    _created_at(),
)

# Derived from the tables above, and safe to rebuild.
verdicts = sa.Table(
    "verdicts",
    metadata,
    sa.Column("bug_id", sa.Integer, sa.ForeignKey("bugs.id"), primary_key=True),
    _required("status", sa.Text, index=True),
    # Those on which it was reported or run, as "product/runner/chip", one on each line.
    _required("tracks", sa.Text),
    _required("only_hunted", sa.Boolean),
    _required("summary", Stored(BugSummary)),
    _required("view", Stored(BugView)),
    sa.Index("ix_verdicts_listing", "tracks", "only_hunted", "status", "bug_id"),
)

# Append-only, but for what `forget` takes out or hands over.
transitions = sa.Table(
    "transitions",
    metadata,
    _id(),
    _required("bug_id", sa.Integer, sa.ForeignKey("bugs.id"), index=True),
    # "status", "change" or "retraction".
    _required("kind", sa.Text),
    # A status, or the kind of change.
    _required("value", sa.Text),
    sa.Column("reproducer_id", DIGEST, sa.ForeignKey("reproducers.id")),
    # The environment in which a change shows, in words.
    sa.Column("place", sa.Text),
    _created_at(),
)
