"""What a reply needs beside its bug's view."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import Connection, select

from triage.domain.report import Fact
from triage.store.derived.cells import facets
from triage.store.derived.verdicts import only_hunted
from triage.store.tables import posts, reports


@dataclass(frozen=True)
class Thread:
    key: str
    source: str
    opening: str


def threads(connection: Connection, report_ids: Collection[int]) -> dict[int, Thread]:
    first_post = (posts.c.report_id == reports.c.id) & (posts.c.place == 0)
    query = select(reports.c.id, reports.c.key, reports.c.source, posts.c.text).outerjoin(posts, first_post)
    rows = connection.execute(query.where(reports.c.id.in_(report_ids)))
    return {row.id: Thread(row.key, row.source, row.text or "") for row in rows}


def facts_not_corrected(connection: Connection, report_id: int) -> list[Fact]:
    query = select(reports.c.reading, reports.c.given, reports.c.corrections).filter_by(id=report_id)
    return [
        fact
        for row in connection.execute(query)
        for fact in row.reading
        if fact.name not in {**row.given, **row.corrections.to_json()}
    ]


def regressed_in(connection: Connection, product: str, versions: Collection[str]) -> dict[str, list[int]]:
    """For each release, the bugs that fail on it and had passed on an earlier one. Hunted ones come last."""
    found: dict[str, list[int]] = {f"{product} {version}": [] for version in versions}
    query = select(facets.c.value, facets.c.bug_id).where(facets.c.kind == "regressed-on", facets.c.value.in_(found))
    for release, bug_id in connection.execute(query.order_by(only_hunted(facets.c.bug_id), facets.c.bug_id)).all():
        found[release].append(bug_id)
    return dict(zip(versions, found.values(), strict=True))
