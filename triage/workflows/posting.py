"""Posts an approved reply, once."""

import time
from collections.abc import Callable
from contextlib import closing

from triage.errors import TriageError
from triage.sources import posting
from triage.sources.addresses import thread_address
from triage.sources.client import SiteClient
from triage.sources.remote import site_of
from triage.store.database import DatabaseUnavailable, storable
from triage.store.drafts import DraftState, load_draft, update_draft
from triage.store.merges import root_of
from triage.store.verdicts import Document
from triage.workflows.approvals import is_current, record_posted
from triage.workflows.drafting import draft_replies
from triage.workflows.lab import Lab


def post_draft(lab: Lab, draft_id: int, pause: Callable[[float], None] = time.sleep) -> None:
    """Raises if it is still to be posted."""
    with lab.database.read() as connection:
        draft = load_draft(connection, draft_id)
    if draft["state"] not in (DraftState.APPROVED, DraftState.POSTING):
        return
    try:
        _post(lab, draft, pause)
    except DatabaseUnavailable:
        raise
    except TriageError as error:
        with lab.database.write() as connection:
            update_draft(connection, draft_id, error=storable(str(error), 1000))
        raise
    with lab.database.read() as connection:
        bug_id = root_of(connection, draft["bug_id"])
    draft_replies(lab.database, [bug_id])


def _post(lab: Lab, draft: Document, pause: Callable[[float], None]) -> None:
    address = thread_address(draft["source"], lab.settings.github_api)
    if address is None:
        raise TriageError(
            f"The thread's address is not known. Paste the reply, and run `triage draft pasted {draft['id']}`."
        )
    posting.check_credentials(address, lab.settings)
    with closing(SiteClient(site_of(address, lab.settings), lab.settings, pause)) as client:
        url = None
        was_tried = draft["state"] == DraftState.POSTING
        if not (was_tried and posting.holds_reply(client, address, lab.settings, draft["token"])):
            if not _claim(lab, draft):
                return
            try:
                url = posting.post_reply(client, address, lab.settings, draft["text"], draft["token"])
            except posting.Refused:
                with lab.database.write() as connection:
                    update_draft(connection, draft["id"], state=DraftState.APPROVED)
                raise
    with lab.database.write() as connection:
        record_posted(connection, draft, url)


def _claim(lab: Lab, draft: Document) -> bool:
    """Says whether it is still as it was approved, and still true."""
    with lab.database.write() as connection:
        stored = load_draft(connection, draft["id"])
        if (stored["state"], stored["text"]) != (draft["state"], draft["text"]):
            return False
        still_true = is_current(connection, draft)
        state = DraftState.POSTING if still_true else DraftState.OUTDATED
        update_draft(connection, draft["id"], state=state, error=None)
        return still_true
