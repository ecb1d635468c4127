"""Saving and loading reports."""

import json

from sqlalchemy import Connection, select

from triage.domain.report import Post, Report
from triage.domain.reproducer import digest
from triage.store.blobs import load_blob, save_blob
from triage.store.database import insert
from triage.store.tables import attachments, posts, reports


def save_report(connection: Connection, report: Report) -> int:
    """A known source is left alone, unless its content has changed: then it is to be read again."""
    content = _content_digest(report)
    known = connection.execute(select(reports).where(reports.c.key == report.key)).first()
    if known and known.content_digest == content:
        return int(known.id)
    fields = {
        "title": report.title,
        "raw_id": save_blob(connection, report.raw),
        "content_digest": content,
        "is_read": False,
    }
    if known:
        report_id = int(known.id)
        connection.execute(reports.update().where(reports.c.id == report_id), fields)
        for table in (posts, attachments):
            connection.execute(table.delete().where(table.c.report_id == report_id))
    else:
        report_id = insert(connection, reports, key=report.key, source=report.source, **fields)
    for place, post in enumerate(report.posts):
        row = {"author": post.author, "posted_on": post.posted_on, "text": post.text}
        connection.execute(posts.insert(), {"report_id": report_id, "place": place, **row})
    for name, data in report.attachments.items():
        blob_id = save_blob(connection, data)
        connection.execute(attachments.insert(), {"report_id": report_id, "name": name, "blob_id": blob_id})
    return report_id


def load_report(connection: Connection, report_id: int) -> Report:
    row = connection.execute(select(reports).where(reports.c.id == report_id)).one()
    its_posts = connection.execute(select(posts).where(posts.c.report_id == report_id).order_by(posts.c.place))
    files = connection.execute(select(attachments).where(attachments.c.report_id == report_id)).all()
    return Report(
        row.key,
        row.source,
        row.title,
        load_blob(connection, row.raw_id),
        tuple(Post(post.text, post.author, post.posted_on) for post in its_posts),
        {file.name: load_blob(connection, file.blob_id) for file in sorted(files, key=lambda file: file.name)},
    )


def read_report_id(connection: Connection, report: Report) -> int | None:
    """Its id, if it has been stored and read with this very content."""
    same = (reports.c.key == report.key) & (reports.c.content_digest == _content_digest(report))
    found: int | None = connection.scalar(select(reports.c.id).where(same & reports.c.is_read))
    return found


def unread_report_ids(connection: Connection) -> list[int]:
    return list(connection.scalars(select(reports.c.id).where(~reports.c.is_read).order_by(reports.c.id)))


def mark_read(connection: Connection, report_id: int) -> None:
    connection.execute(reports.update().where(reports.c.id == report_id), {"is_read": True})


def _content_digest(report: Report) -> str:
    texts = [" ".join(post.text.split()) for post in report.posts]
    return digest(json.dumps([texts, sorted(map(digest, report.attachments.values()))]).encode())
