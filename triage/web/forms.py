"""Reading what a form has sent."""

import secrets
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Depends, HTTPException
from starlette.datastructures import FormData, UploadFile

from triage.domain.corrections import Corrections
from triage.errors import InputError
from triage.sources.limits import MAX_ATTACHED_BYTES, MAX_TEXT_BYTES, MB
from triage.store.database import storable
from triage.web.visit import Visit

# Encoded for a form, a byte may take three.
_MAX_FIELD = 3 * MAX_TEXT_BYTES
_MAX_FILES = 100


class Fields:
    def __init__(self, data: FormData | None = None) -> None:
        self._data = data or FormData()

    def __contains__(self, name: str) -> bool:
        return name in self._data

    def __getitem__(self, name: str) -> str:
        """Empty for one that was not sent."""
        value = self._data.get(name)
        return storable(value).replace("\r\n", "\n") if isinstance(value, str) else ""

    def word(self, name: str) -> str | None:
        return self[name].strip() or None

    def number(self, name: str) -> int:
        text = self[name].strip().removeprefix("#")
        if not (text.isdecimal() and len(text) < 10 and int(text)):
            raise InputError(f"{self[name][:40]!r} is not a number.")
        return int(text)

    def facts(self) -> Corrections:
        on_board = {"yes": True, "no": False}.get(self["needs_board"])
        return Corrections(self.word("product"), self.word("version"), self.word("driver"), self.word("chip"), on_board)

    def files(self, name: str) -> dict[str, bytes]:
        # With no file chosen, a browser still sends one that has no name.
        uploads = [each for each in self._data.getlist(name) if isinstance(each, UploadFile) and each.filename]
        if len({each.filename for each in uploads}) < len(uploads):
            raise InputError("Two files have the same name. Rename one.")
        return {str(each.filename): each.file.read() for each in uploads}


async def _sent(visit: Visit) -> AsyncIterator[Fields]:
    length = visit.request.headers.get("content-length", "")
    if not length.isdecimal():
        raise HTTPException(411)
    if int(length) > MAX_ATTACHED_BYTES + _MAX_FIELD:
        raise HTTPException(413, f"The files are larger than the {MAX_ATTACHED_BYTES // MB} MB allowed together.")
    async with visit.request.form(max_files=_MAX_FILES, max_part_size=_MAX_FIELD) as data:
        yield Fields(data)


Sent = Annotated[Fields, Depends(_sent)]


async def _with_token(visit: Visit, fields: Sent) -> Fields:
    """A form that changes anything must repeat the cookie, which no other site can read."""
    if not secrets.compare_digest(fields["token"].encode(), visit.token.encode()):
        raise HTTPException(403, visit.gettext("This form has expired. Go back, reload the page and send it again."))
    return fields


Submitted = Annotated[Fields, Depends(_with_token)]
