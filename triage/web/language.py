"""Chinese and English. The catalogue is read as text when first needed, so nothing has to be compiled."""

import gettext
import io
from functools import cache
from pathlib import Path

from babel.messages.mofile import write_mo
from babel.messages.pofile import read_po
from starlette.requests import Request

from triage.advise.wording import Language

LANGUAGES: tuple[Language, ...] = ("en", "zh")
LANGUAGE_COOKIE = "triage_lang"
CATALOGUE = Path(__file__).with_name("locale") / "zh.po"
# What the folders in reproducers/ say of their bugs.
CORPUS_CATALOGUE = CATALOGUE.with_name("zh-corpus.po")


def translatable(text: str) -> str:
    """Marks a text for the catalogue, to be translated where it is shown."""
    return text


@cache
def translations(language: str, catalogue: Path = CATALOGUE) -> gettext.NullTranslations:
    if language == "en":
        return gettext.NullTranslations()
    compiled = io.BytesIO()
    write_mo(compiled, read_po(io.BytesIO(catalogue.read_bytes())))
    return gettext.GNUTranslations(io.BytesIO(compiled.getvalue()))


def from_the_corpus(language: str, text: str) -> str:
    """Any other text stays as it is. So does an empty one, under which gettext keeps a catalogue's header."""
    return text and translations(language, CORPUS_CATALOGUE).gettext(text)


def language_of(request: Request) -> Language:
    """The one in the address, or else the one last chosen, or else the browser's first that there is."""
    accepted = [part.strip()[:2].lower() for part in request.headers.get("accept-language", "").split(",")]
    wanted = [request.query_params.get("lang"), request.cookies.get(LANGUAGE_COOKIE), *accepted]
    return next((language for each in wanted for language in LANGUAGES if language == each), "en")
