"""The texts that the status page marks for translation."""

from babel.messages.extract import extract_from_dir

from triage.web.language import CATALOGUE


def marked_texts():
    methods = [("**.py", "python"), ("**.html", "jinja2.ext:babel_extract")]
    keywords = dict.fromkeys(("_", "gettext", "translatable"))
    found = extract_from_dir(CATALOGUE.parents[1], methods, {"**.html": {"silent": "false"}}, keywords)
    return list(dict.fromkeys(text for _, _, text, _, _ in found))
