"""What a reply may and may not say, for evidence written down here."""

import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tests.support.evidence import SIGNATURES, bug, member, place, runs
from triage.advise.rewrites.catalogue import rewrites_for
from triage.domain.advice import Advised, Workaround
from triage.domain.answers.measured import Regression
from triage.domain.answers.mended import offers
from triage.domain.answers.newcomer import as_a_newcomers
from triage.domain.answers.to_a_report import Addressee, answer_to
from triage.domain.bug import Source
from triage.domain.mending import MendedModel, Mending
from triage.domain.operators import onnx_operators
from triage.domain.places import Place
from triage.domain.report import Claim, ClaimKind, Reported
from triage.domain.signature import REFUSED, Signature
from triage.domain.viewing import view_of
from triage.messages import CustomerMessage, Message, verbatim
from triage.messages.markup import literal
from triage.workflows.replies.reply import in_words

FIXED = member(runs("2.3.0", "mismatch"), runs("2.3.2", "pass"))
WRONG_VALUES = (SIGNATURES["mismatch"],)
LEVEL_2 = Workaround("optimization", CustomerMessage("workaround.setting", setting="optimization_level=2"), "variant")


def answer_of(subject, **addressee):
    view = view_of(subject)
    return answer_to(view, Addressee(view.reports[-1], **addressee))


def reply_to(subject, lang="en", **addressee):
    return in_words(answer_of(subject, **addressee), lang, "plain")


def test_the_answer_comes_first_then_what_to_do_and_then_the_evidence():
    subject = bug(FIXED, signatures=WRONG_VALUES)
    answer, remedy, evidence = reply_to(subject).split("\n\n")
    assert answer == "We have reproduced it. It is fixed in rknn-toolkit2 2.3.2."
    assert "Use rknn-toolkit2 2.3.2." in remedy
    assert "the PC simulator (rk3588): gives wrong values on 2.3.0; passes on 2.3.2" in evidence
    assert "not run it on a board" in evidence
    assert {each.basis for each in answer_of(subject).findings} == {"measured"}
    assert not answer_of(subject).needs_person


@pytest.mark.parametrize(
    ("broken", "advice"),
    [
        ({"2.3.2": 1}, "Use rknn-toolkit2 2.5.0. 2.3.2 has the fix too, but breaks"),
        ({"2.5.0": 1}, "Use rknn-toolkit2 2.3.2.\n"),
        ({"2.3.2": 2, "2.5.0": 1}, "Use rknn-toolkit2 2.5.0, unless your models have one of these"),
    ],
)
def test_of_the_releases_with_the_fix_the_one_that_breaks_least_is_named(broken, advice):
    fixed = member(runs("2.3.0", "mismatch"), runs("2.3.2", "pass"), runs("2.5.0", "pass", 1))
    regressions = {version: [Regression(7, ("ReduceMean", "Gemm"))] * count for version, count in broken.items()}
    text = reply_to(bug(fixed), regressions=regressions)
    assert advice in text
    assert text.count("Use rknn-toolkit2") == 1
    assert ("ReduceMean + Gemm" in text) == (len(broken) == 2)


@pytest.mark.parametrize("after", [[], runs("2.6.0", "pass", 1)])
def test_a_fix_that_a_later_release_undoes_is_called_one_nowhere(after):
    subject = bug(member(runs("2.3.0", "error"), runs("2.3.2", "pass"), runs("2.5.0", "error", 1), after))
    assert view_of(subject).status == "open"
    assert "is fixed" not in reply_to(subject)


def test_with_nothing_to_say_it_claims_nothing_and_goes_to_a_person():
    missing = (
        Message("work.nothing-yet", why=Message("work.no-toolkit")),
        verbatim("Traceback"),
        CustomerMessage("ask.chip"),
    )
    subject = replace(bug(), sources=(Source(Reported("rknn-toolkit2"), 1, missing=missing),))
    assert (answer_of(subject).findings, answer_of(subject).needs_person) == ([], True)
    assert reply_to(subject, "zh") == "您好，感谢反馈。\n\n请提供以下信息\n- 目标芯片型号\n"


def test_a_stand_ins_failure_is_no_reproduction_of_a_report_that_tells_of_none():
    stand_in = replace(member(runs("2.3.2", "error")), stand_in=True)
    assert view_of(bug(stand_in)).status == "not-reproduced"
    assert "reproduced it" not in reply_to(bug(stand_in))
    assert "reproduced it, with a model that we built" in reply_to(bug(stand_in, signatures=(Signature(kind=REFUSED),)))


def test_a_newcomer_is_told_nothing_of_another_products_passes():
    text = reply_to(bug(member(runs("2.3.2", "pass")), product="rknn-toolkit"), is_newcomer=True)
    assert "2.3.2" not in text and "passes" not in text


def to_a_newcomer(subject, version, product="rknn-toolkit2"):
    view = view_of(subject)
    report = as_a_newcomers(view, view.reports[-1], product, version)
    return in_words(answer_to(view, Addressee(report, is_newcomer=True)), "en", "plain")


def test_a_newcomer_is_answered_for_the_version_in_their_log():
    assert "Use rknn-toolkit2 2.3.2." in to_a_newcomer(bug(FIXED), "2.3.0")
    on_the_fix = to_a_newcomer(bug(FIXED), "2.3.2")
    assert "On your version, 2.3.2, the problem has not shown" in on_the_fix and "Use rknn" not in on_the_fix
    assert "On your version" not in to_a_newcomer(bug(FIXED), "2.3.2", product="rknn-toolkit")


def test_a_newcomer_is_told_of_the_models_of_every_report():
    still = replace(member(runs("2.3.0", "mismatch"), runs("2.3.2", "mismatch")), reproducer_id="other")
    merged = replace(bug(FIXED, still), sources=(bug(still).sources[0], replace(bug(FIXED).sources[0], report_id=2)))
    text = to_a_newcomer(merged, "2.3.2")
    assert "passes on 2.3.2" in text and "gives wrong values on 2.3.0, 2.3.2" in text and "On your version" not in text


def test_a_range_is_given_where_releases_are_untested():
    assert "We have not run 2.3.0" in reply_to(bug(member(runs("2.2.0", "error"), runs("2.3.2", "pass"))))


def test_passes_of_another_product_are_no_fix_and_claims_stay_hearsay():
    promise = Claim(ClaimKind.PROMISED, "rknn-toolkit", "1.3.3", "soon", needs_driver=True)
    text = reply_to(bug(FIXED, product="rknn-toolkit", claims=[promise]))
    measured, reported = text.split("Reported, but not measured by us")
    assert "neither confirmed nor ruled out" in measured
    assert "rknn-toolkit2" not in measured
    assert "fixed in" not in measured
    assert "Use rknn-toolkit2" not in text
    assert "promised for 1.3.3. That takes a new driver too." in reported


def test_a_reported_fix_is_not_passed_on_without_the_report_against_it():
    fixed = Claim(ClaimKind.FIXED, "rknn-toolkit", "1.3.2", "fixed!")
    claims = [fixed, replace(fixed, kind=ClaimKind.FAILS, route="pytorch")]
    assert "said to fail still on 1.3.2 by the pytorch route" in reply_to(
        bug(FIXED, product="rknn-toolkit", claims=claims)
    )


def test_a_contradicted_claim_is_called_so():
    claim = Claim(ClaimKind.FIXED, "rknn-toolkit2", "2.3.2", "fixed!")
    text = reply_to(bug(member(runs("2.3.0", "error"), runs("2.3.2", "error")), claims=[claim]))
    assert "it still fails there in our runs" in text
    assert "still fails on the newest release" in text


def test_a_flaky_bug_gets_its_rate_and_no_fix_or_workaround():
    flaky = member(runs("2.3.0", "crash", 2), runs("2.3.0", "pass", 8), runs("2.3.2", "pass"))
    text = reply_to(bug(replace(flaky, advised=Advised(passes={LEVEL_2: frozenset([place("2.3.0")])}))))
    assert "fails in 2 of 10 runs on 2.3.0" in text
    assert "fixed" not in text
    assert "What you can do" not in text


def test_board_results_name_their_driver():
    text = reply_to(bug(member(runs(place("2.3.2", "0.9.6"), "mismatch")), needs_board=True))
    assert "on a board (rk3588): gives wrong values on 2.3.2 with driver 0.9.6" in text
    assert "simulator" not in text


def test_a_workaround_is_verified_only_on_releases_where_it_mends_every_failure():
    failing = member(runs("2.2.0", "error"), runs("2.3.0", "error"), runs(place("2.3.0", chip="rk3566"), "error"))
    passes = {
        LEVEL_2: frozenset([place("2.2.0"), place("2.3.0")]),
        replace(LEVEL_2, summary=verbatim("never")): frozenset(),
    }
    workarounds = view_of(bug(replace(failing, advised=Advised(passes=passes)))).workarounds
    assert [(str(each.summary), each.passes_on) for each in workarounds] == [("optimization_level=2", ["2.2.0"])]


def test_the_nearest_good_release_of_a_regression_is_the_one_before():
    regressed = member(runs("2.2.0", "pass"), runs("2.3.0", "pass"), runs("2.3.2", "error"))
    text = reply_to(bug(regressed))
    assert "works in rknn-toolkit2 2.3.0 and fails from 2.3.2 on" in text
    assert "Use rknn-toolkit2 2.3.0." in text


@pytest.mark.parametrize("is_newcomer", [False, True])
def test_somebody_elses_model_is_never_called_the_posters_or_named(is_newcomer):
    first = bug(replace(FIXED, label="AcmeNet"), signatures=WRONG_VALUES)
    second = Source(first.reported[0], 2)
    text = reply_to(replace(first, sources=(*first.sources, second)), is_newcomer=is_newcomer)
    assert "not your own" in text
    assert "Your model" not in text
    assert "AcmeNet" not in text
    assert "We have reproduced it" not in text


def test_a_stand_in_is_called_one():
    stand_in = replace(member(runs("2.3.2", "error")), stand_in=True)
    assert "并非您的原模型" in reply_to(bug(stand_in), "zh")


@given(st.text(st.sampled_from("`*_[]()<>!#@&\\~|-+=1. \nab:/中")))
def test_any_text_stays_text_in_markdown(text):
    tokens = MarkdownIt("commonmark").enable("strikethrough").parse(f"- {literal(text, 'markdown')}")
    inline = [child for token in tokens if token.type == "inline" for child in token.children]
    assert {child.type for child in inline} <= {"text", "code_inline"}
    assert "".join(child.content for child in inline) == " ".join(text.split())
    assert not any("@" in child.content for child in inline if child.type == "text")


def test_no_tag_survives_in_bbcode():
    assert "[" not in literal("[url=x]a[/url] [*] [B]", "bbcode")
    assert literal("disable_rules=['a'] [1, 3]", "bbcode") == "disable_rules=['a'] [1, 3]"


def test_a_failure_of_other_releases_is_not_offered_as_the_posters():
    subject = bug(replace(FIXED, advised=Advised(passes={LEVEL_2: frozenset([place("2.3.0")])})), version="2.3.2")
    text = reply_to(subject)
    assert "On your version, 2.3.2, the problem has not shown" in text
    assert "The exact model file" in text
    assert "We have reproduced it" not in text
    assert "What you can do" not in text


def test_a_workaround_says_when_it_was_not_seen_to_work_on_the_posters_version():
    failing = member(runs("2.2.0", "error"), runs("2.3.0", "error"))
    failing = replace(failing, advised=Advised(passes={LEVEL_2: frozenset([place("2.3.0")])}))
    assert "not seen it work on your version, 2.2.0" in reply_to(bug(failing, version="2.2.0"))
    assert "not seen it work" not in reply_to(bug(failing, version="2.3.0"))


@pytest.mark.parametrize(("outcome", "lines"), [("error", 1), ("pass", 2)])
def test_chips_with_the_same_results_share_a_line(outcome, lines):
    text = reply_to(bug(member(runs("2.3.0", "error"), runs(place("2.3.0", chip="rk3566"), outcome))))
    results = [line for line in text.split("\n") if "rknn-toolkit2 on the PC simulator" in line]
    assert len(results) == lines
    assert all(chip in "".join(results) for chip in ("rk3566", "rk3588"))


def test_every_guess_that_matters_is_named_and_made_up_weights_only_when_nothing_shows():
    shape, weights = CustomerMessage("guess.input-shape", shape="[1, 8, 4]"), CustomerMessage("made-up.weights")
    assumptions = (shape, weights, Message("building.exported", version="2.4.0"))
    text = reply_to(bug(replace(FIXED, assumptions=assumptions), signatures=WRONG_VALUES))
    assert "input shape [1, 8, 4], a guess" in text
    assert "weights" not in text and "torch" not in text
    assert "weights are random" in reply_to(bug(replace(member(runs("2.3.2", "pass")), assumptions=assumptions)))


@pytest.mark.parametrize(
    ("told", "seen", "is_reproduced"),
    [
        ("mismatch", "crash", False),
        ("error", "mismatch", False),
        ("mismatch", "mismatch", True),
        ("crash", "error", False),
        ("said to crash", "error", True),
    ],
)
def test_a_failure_of_another_kind_is_not_called_a_reproduction(told, seen, is_reproduced):
    text = reply_to(
        bug(member(runs("2.3.2", seen)), version="2.3.2", signatures=(SIGNATURES.get(told, Signature(kind="crash")),))
    )
    assert ("We have reproduced it" in text) == is_reproduced
    assert ("The exact model file" in text) != is_reproduced


@pytest.mark.parametrize(
    "summary", {each.summary.code: each.summary for each in rewrites_for(sorted(onnx_operators()))}.values()
)
def test_a_rewrite_leaves_no_english_in_a_chinese_reply(summary):
    passes = {Workaround("rewrite", summary, "variant"): frozenset([place("2.3.0")])}
    text = reply_to(bug(replace(FIXED, advised=Advised(passes=passes))), "zh")
    (line,) = (each for each in text.split("\n") if "改写算子" in each)
    assert set(re.findall(r"\b[a-z]{2,}", line, re.ASCII)) <= {"edge", "padding", "pads", "axes"}


def test_a_second_version_that_the_poster_says_fails_counts_as_theirs():
    claims = [Claim(ClaimKind.FAILS, "rknn-toolkit2", version, "fails", post=0) for version in ("2.3.2", "2.3.0")]
    assert "We have reproduced it" in reply_to(bug(FIXED, version="2.3.2", claims=claims, signatures=WRONG_VALUES))
    by_another = [claims[0], replace(claims[1], post=1)]
    assert "On your version, 2.3.2" in reply_to(bug(FIXED, version="2.3.2", claims=by_another))


def test_a_stand_ins_like_failure_on_another_release_is_not_ruled_out():
    stand_in = replace(member(runs("2.2.0", "pass"), runs("2.3.0", "crash")), stand_in=True)
    text = reply_to(bug(stand_in, version="2.2.0", signatures=(SIGNATURES["crash"],)))
    assert "may not be the failure that you reported" in text
    assert "We have reproduced it" not in text


@pytest.mark.parametrize(("kind", "is_reproduced"), [("KeyError", True), ("InvalidArgument", False)])
def test_another_error_than_the_quoted_one_is_not_called_a_reproduction(kind, is_reproduced):
    quoted = Signature(kind=kind, message="Invalid rank for input")
    subject = bug(member(runs("2.3.2", "error")), signatures=(quoted,))
    text = reply_to(subject)
    assert ("We have reproduced it" in text) == is_reproduced


@pytest.mark.parametrize(("version", "is_advised"), [("1.5.2", True), ("2.3.2", False)])
def test_an_unseen_fault_on_an_old_release_is_first_to_be_tried_on_a_current_one(version, is_advised):
    subject = bug(version=version, signatures=(SIGNATURES["error"],))
    assert ("whether a current one" in reply_to(subject)) == is_advised
    assert answer_of(subject).needs_person


def test_a_release_that_the_poster_says_works_is_offered_meanwhile():
    works = Claim(ClaimKind.WORKS, "rknn-toolkit2", "2.1.0", "fine", post=0)
    text = reply_to(bug(version="2.3.2", claims=[works], operators=("Softmax",), needs_board=True))
    assert "treating it as a regression" in text and "Softmax" in text and "keep converting with 2.1.0" in text


def test_a_model_that_lost_a_statement_is_not_called_theirs():
    left_out = (CustomerMessage("guess.statement-left-out", statement="net.add(Odd())"),)
    text = reply_to(bug(replace(member(runs("2.3.2", "pass")), assumptions=left_out)))
    assert "Your model" not in text and "net.add(Odd())" in text


@pytest.mark.parametrize("needs_board", [True, False])
def test_health_on_the_simulator_is_not_offered_as_the_boards(needs_board):
    text = reply_to(bug(member(runs("2.3.2", "pass")), signatures=WRONG_VALUES, needs_board=needs_board))
    assert "Your model is healthy" in text
    assert ("cannot show a fault of the board: Your model is healthy" in text) == needs_board


@pytest.mark.parametrize(("has_their_weights", "code"), [(True, "mended.offer"), (False, "mended.changes")])
def test_a_mended_model_is_offered_only_with_the_posters_own_weights(has_their_weights, code):
    model = MendedModel(Place.of(place("2.3.0")), "mended", (LEVEL_2.summary,))
    (offer,) = offers([Mending("original", models=(model,))], "2.3.0", has_their_weights)
    assert offer.code == code and "optimization_level=2" in str(offer)
