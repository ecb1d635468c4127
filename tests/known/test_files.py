"""An entry's file: what is refused, how its signs match, and how its texts reach a reply."""

import time
from functools import partial

import pytest

from tests.support.known import shipped_problems
from triage.errors import InputError
from triage.known.loading import decode_known_problem, parse_known_problem
from triage.known.problem import Facts, Text
from triage.known.recognition import Way, recognise
from triage.known.wording import message_from
from triage.messages.markup import literal

ENTRY = """
kind = "usage-error"
sources = ["https://vendor.example/faq"]
title = { en = "A port is busy", zh = "端口被占用" }
cause = { en = "Port {port} is busy.", zh = "端口 {port} 被占用。" }
remedy = { en = ["Run `free {port}` first."], zh = ["先执行 `free {port}`。"] }
ask_facts = ["chip", "driver"]
examples = ["E port 80 is busy"]
near_misses = ["port 80 is open"]

[[signs]]
line = 'port (?P<port>\\S+) is busy'
"""


def entry(old="", new="", more=""):
    assert old in ENTRY
    return parse_known_problem(ENTRY.replace(old, new, 1) + more, "busy-port.toml")


@pytest.mark.parametrize(
    ("old", "new", "field"),
    [
        ('"usage-error"', '"mistake"', "kind"),
        ('kind = "usage-error"', "", "kind"),
        ("ask_facts", "ask_fact", "ask_fact"),
        ("ask_facts", 'releases = "newer"\nask_facts', "releases"),
        (', zh = "端口被占用"', "", "title"),
        ("https://vendor", "ftp://vendor", "sources[0]"),
        ('"https://vendor.example/faq"', "", "sources"),
        ("(?P<port>", "((?P<port>", "signs[0].line"),
        ("line = 'port", "line = '(?=a)port", "signs[0].line"),
        ("line = 'port", "line = '(?&harbour)port", "(?&harbour) is none of board, "),
        ("line =", "unless =", "signs[0]"),
        ("line =", "question = true\nline =", "signs[0]"),
        ("Port {port}", "Port {number}", "cause.en"),
        ("A port is", "Port {port} is", "title.en"),
        ("{port}` first", "{port} first", "remedy.en"),
        ('first."', 'first.", "Try again."', "remedy"),
        ("E port 80 is busy", "all is well", "examples[0]"),
        ("port 80 is open", "port 81 is busy", "near_misses[0]"),
        ("[[signs]]", "[recipe]\n[[signs]]", "recipe"),
        ("[[signs]]", "[[signs]", "line 11"),
    ],
)
def test_a_wrong_file_is_named_with_its_field(old, new, field):
    with pytest.raises(InputError) as raised:
        entry(old, new)
    for language in ("en", "zh"):
        assert "busy-port.toml" in raised.value.message.text(language)
        assert field in raised.value.message.text(language)


def test_a_match_has_its_quotation_its_groups_and_what_is_still_missing():
    [found] = recognise([entry()], "帮忙看看\r\n\x1b[31mE PORT 八十 is busy\x1b[0m \ud800", Facts(chip="rk3588"))
    assert (found.way, found.quotation, found.groups) == (Way.LINE, "PORT 八十 is busy", {"port": "八十"})
    assert found.missing_facts == ("driver",)


@pytest.mark.parametrize(
    ("facts", "matches"),
    [
        (Facts(), True),
        (Facts("rknn-toolkit2", "2.0.0b0"), True),
        (Facts("rknn-toolkit2", "1.5.2"), False),
        (Facts("rknn-toolkit", "1.7.5"), False),
    ],
)
def test_only_a_stated_product_or_release_rules_an_entry_out(facts, matches):
    problem = entry("ask_facts", 'product = "rknn-toolkit2"\nreleases = ">=1.6"\nask_facts')
    assert bool(recognise([problem], "port 80 is busy", facts)) == matches


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ("Help\nHow do I unblock port 80?", True),
        ("Help\nHow do I unblock it? It is port 80.", False),
        ("Help\nI had to unblock port 80.", False),
        ("Help\nHow do I unblock port 80? It crashes.", False),
        ("Help\nHow do I unblock port 80?\nE build: KeyError: 'a'", False),
        ("Help\n```\nhow do I unblock port 80?\n```", False),
        ("Help\nHow do I unblock port 80?\n" + "And much else. " * 60, False),
        ("Unblock port 80\nIs that possible?", True),
        ("Unblock port 80\n![error](https://example.com/a.png?b)", False),
        ("How do I unblock port 80?\n" + "And much else. " * 60, True),
    ],
)
def test_words_count_only_in_a_plain_question_of_the_posters_own(text, matches):
    problem = entry(more="[[signs]]\nwords = ['unblock', 'port (?P<port>\\d+)']\nquestion = true")
    assert [found.way for found in recognise([problem], text, Facts())] == [Way.WORDS] * matches


@pytest.mark.parametrize(
    ("text", "matches"), [("Blocked port 80\nE build: failed", True), ("Help\nBlocked port 80", False)]
)
def test_a_sign_may_read_the_title_alone_whatever_the_log_shows(text, matches):
    sign = "[[signs]]\nwords = ['blocked port (?P<port>\\d+)']\nin_title = true\ndespite_failure = true"
    assert bool(recognise([entry(more=sign)], text, Facts())) == matches


def test_a_cause_comes_before_general_advice_and_the_first_error_before_later_ones():
    def names(text, facts):
        return [found.problem.id for found in recognise(shipped_problems(), text, facts)]

    submit = "E RKNN: failed to submit!, op id: 3, op name: Conv:a"
    assert names(submit, Facts(runtime="2.3.2", driver="0.7.2")) == ["driver-too-old", "failed-to-submit"]
    errors = ["Unsupport onnx opset 20, need <= 19!", "Dataset file a.txt not found!"]
    assert names("\n".join(errors), Facts()) == ["opset-too-new", "dataset-not-given"]


def test_no_pattern_or_post_makes_matching_slow():
    problems = [*shipped_problems(), entry("'port", "'(a+)+b|port")]
    started = time.process_time()
    for text in ("a" * 5_000_000, "a\n" * 2_000_000, "t\n" + " " * 99_000, "The input shape [" * 100_000):
        assert recognise(problems, text, Facts()) == []
    assert time.process_time() - started < 5


def in_markup(text, markup, **groups):
    escape = partial(literal, markup=markup)
    return message_from(Text(text, text), groups).text("en", escape, partial(escape, is_code=True))


@pytest.mark.parametrize(
    ("text", "markup", "written"),
    [
        ("Run `pip list` now, e.g. here.", "markdown", "Run `pip list` now, e.g. here."),
        ("Run `free {port}`.", "plain", "Run free b."),
        ("Port {port} is busy.", "markdown", "Port b is busy."),
        ("It is {odd}.", "markdown", "It is `` `{port}`<b> ``."),
        ("One\n\n# Two <b> @all", "markdown", "One `#` Two `<b>` `@all`"),
        ("1. First", "markdown", "`1. First`"),
        ("See [/list] and [{port}]", "bbcode", "See ［/list] and ［b]"),
    ],
)
def test_neither_an_entrys_prose_nor_the_posts_words_become_markup(text, markup, written):
    assert in_markup(text, markup, port="b", odd="`{port}`<b>") == written


@pytest.mark.parametrize(("said", "matches"), [("on my RK3568", True), ("在开发板上", True), ("on my laptop", False)])
def test_a_named_phrase_stands_for_each_of_its_wordings(said, matches):
    problem = decode_known_problem(ENTRY + "context = ['(?&board)']", "busy-port.toml")
    assert bool(recognise([problem], f"port 80 is busy {said}", Facts())) == matches
