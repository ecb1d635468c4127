"""The catalogue and the code that uses it agree, in both languages."""

import ast
import re
import string

import pytest

from tests.support.desk import ROOT
from triage.messages import CUSTOMER_FOLDER, LANGUAGES, OPERATOR_FOLDER, CustomerMessage, Message, entries_of, verbatim

TOPICS = [path.stem for folder in (CUSTOMER_FOLDER, OPERATOR_FOLDER) for path in sorted(folder.glob("*.toml"))]
ENTRIES = {f"{topic}.{name}": entry for topic in TOPICS for name, entry in entries_of(topic).items()}
SOURCES = {path: path.read_text() for pattern in ("*.py", "*.html") for path in (ROOT / "triage").rglob(pattern)}


def placeholders(template):
    return {name for _, name, _, _ in string.Formatter().parse(template) if name is not None}


def calls_with_a_code():
    for path, text in SOURCES.items():
        for node in ast.walk(ast.parse(text)) if path.suffix == ".py" else ():
            first = node.args[0] if isinstance(node, ast.Call) and node.args else None
            if isinstance(first, ast.Constant) and isinstance(first.value, str):
                is_ours = re.search(r"(Message|message_of|Error)$", ast.unparse(node.func))
                if first.value in ENTRIES or (is_ours and re.fullmatch(r"[a-z-]+\.[a-z0-9-]+", first.value)):
                    yield f"{path.relative_to(ROOT)}:{node.lineno}", first.value, node


def test_every_entry_has_both_languages_with_the_same_arguments():
    assert len(set(TOPICS)) == len(TOPICS)
    for code, entry in ENTRIES.items():
        assert set(entry) == set(LANGUAGES), code
        assert code in ("common.translated", "known.words") or placeholders(entry["en"]) == placeholders(entry["zh"]), (
            code
        )


def test_every_call_gives_the_arguments_that_its_entry_takes():
    calls = list(calls_with_a_code())
    assert calls
    for where, code, call in calls:
        assert code in ENTRIES, where
        given = {keyword.arg for keyword in call.keywords}
        wanted = {name for template in ENTRIES[code].values() for name in placeholders(template)}
        assert None in given or given == wanted, where


def test_nothing_for_customers_names_our_commands_flags_or_settings():
    for code, entry in ENTRIES.items():
        if (CUSTOMER_FOLDER / f"{code.partition('.')[0]}.toml").exists():
            assert not re.search(r"\btriage\b|TRIAGE_|(?<![\w-])--[a-z]", " ".join(entry.values())), code


@pytest.mark.parametrize("why", [verbatim("run triage doctor"), [verbatim("within a list")]])
def test_a_message_for_customers_holds_none_for_operators(why):
    with pytest.raises(TypeError, match="for operators"):
        CustomerMessage("ask.other-file", name="a.onnx", why=why)
    stored = Message("ask.other-file", name="a.onnx", why=why).to_json()
    assert not isinstance(Message.from_json(stored), CustomerMessage)


def test_a_code_for_operators_makes_no_message_for_customers():
    with pytest.raises(TypeError, match="for operators"):
        CustomerMessage("common.verbatim", text="anything")


def test_a_stored_message_comes_back_whole_and_reads_in_either_language():
    ask = CustomerMessage("ask.other-file", name="{a}.pt", why=[CustomerMessage("ask.chip"), "<b>"])
    again = Message.from_json(ask.to_json())
    assert again == ask and isinstance(again, CustomerMessage)
    assert again.text("zh", str.upper).endswith("{A}.PT 的模型。该文件无法使用：目标芯片型号、<B>")
