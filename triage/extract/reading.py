"""Everything that can be read from a report without running anything."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace

from triage.domain.corrections import Corrections
from triage.domain.inputs import Shape
from triage.domain.logs import Failure, failures_in
from triage.domain.operators import operators_spoken_of
from triage.domain.products import TOOLKIT2
from triage.domain.report import Claim, ClaimKind, Post, Report, Reported
from triage.domain.runs import Route
from triage.domain.signature import CRASH, MISMATCH, Signature
from triage.errors import InputError
from triage.extract import facts
from triage.extract.claims import Said, claims_in
from triage.extract.keras_mending import mended_for_tensorflow
from triage.extract.keras_targets import tensorflow_targets
from triage.extract.listing import Listing, read_listing
from triage.extract.rknn_calls import Conversion, constants_of, read_conversion
from triage.extract.shapes import as_inputs, mentioned_shapes
from triage.extract.slicing import Script
from triage.extract.snippets import Snippet, snippet_of
from triage.extract.straighten import straighten
from triage.extract.targets import Target, find_targets
from triage.extract.tensorflow_loading import Loading, read_loading
from triage.extract.versions import mentions_in
from triage.extract.wording import CRASHES, WRONG_VALUES, clauses_of, says_it_fails, says_it_works, sentences_of
from triage.sources.decoding import decode_text

MAX_CANDIDATES = 12
_TEXT_SUFFIXES = (".py", ".log", ".txt", ".md")
_MAX_ATTACHED_TEXT = 2 << 20
_PYTORCH_ROUTE = re.compile(r"load_pytorch|loading pytorch model|aten::|torchscript", re.IGNORECASE)


@dataclass(frozen=True)
class Candidate:
    label: str
    snippet: Snippet
    routes: tuple[Route, ...]
    is_control: bool


@dataclass(frozen=True)
class Reading:
    reported: Reported
    conversion: Conversion
    candidates: tuple[Candidate, ...]
    claims: tuple[Claim, ...]
    failures: tuple[Failure, ...]
    shapes: tuple[Shape, ...]
    # The posts without their code. Failures' positions refer to it.
    prose: str
    # Where the opening post ends in it.
    opening_length: int
    loading: Loading


def read(report: Report) -> Reading:
    given = Corrections(**report.given)
    report = _with_attached_text(report)
    listings = [read_listing(post.text, place) for place, post in enumerate(report.posts)]
    by_post = ["\n".join(listing.prose) for listing in listings]
    prose = "\n".join(by_post)
    statements = [statement for listing in listings for statement in listing.statements]
    conversion = read_conversion(statements, prose, given)
    failures = tuple(failures_in(prose))

    # Others' replies often tell of other versions and boards.
    opener = report.posts[0].author if report.posts else None
    own = [place for place, post in enumerate(report.posts) if post.author == opener]
    own_text = "\n".join(report.posts[place].text for place in own)
    own_prose = "\n".join(by_post[place] for place in own)
    whole_text = "\n".join(post.text for post in report.posts)
    chip = facts.chip_in(conversion.chip or "", "") or facts.chip_in(own_text, own_prose)
    posted_on = min((post.posted_on for post in report.posts if post.posted_on), default=None)
    product = (
        given.product
        or facts.product_of(own_text, given.chip or chip, mentions_in(own_prose), posted_on)
        or facts.product_of(whole_text, None, mentions_in(prose), None)
    )
    said = [
        each
        for place, text in enumerate(by_post)
        for each in claims_in(text, place, product or TOOLKIT2, place == 0 or says_it_fails(text))
    ]
    signatures = _signatures(failures, own_prose)
    reported = Reported(
        product=product or TOOLKIT2,
        product_assumed=product is None,
        version=_reported_version([each for each in said if each.claim.post in own]),
        driver=facts.driver_in(own_prose),
        chip=chip,
        needs_board=facts.needs_board(own_prose, signatures),
        signatures=signatures,
        operators=_operators(report.title, failures, own_prose),
    )
    shapes = as_inputs(conversion.input_sizes + mentioned_shapes(prose))
    shapes = list(map(tuple, given.input_shapes)) if given.input_shapes else shapes
    candidates = tuple(_as_given(each, given) for each in _candidates(listings, by_post, conversion, shapes))
    claims, opening = _distinct_claims(said), len(by_post[0]) if by_post else 0
    reported, loading = given.apply(reported), read_loading(statements, whole_text)
    return Reading(reported, conversion, candidates, claims, failures, tuple(shapes), prose, opening, loading)


def _with_attached_text(report: Report) -> Report:
    """Attached scripts and logs are read as part of the opening post."""
    texts = []
    for name, data in report.attachments.items():
        if name.lower().endswith(_TEXT_SUFFIXES) and len(data) <= _MAX_ATTACHED_TEXT:
            with suppress(InputError):
                texts.append(f"```\n{decode_text(data, name)}\n```")
    if not texts:
        return report
    opening, *replies = report.posts or (Post(""),)
    return replace(report, posts=(replace(opening, text="\n".join([opening.text, *texts])), *replies))


def _as_given(candidate: Candidate, given: Corrections) -> Candidate:
    snippet = candidate.snippet
    if given.input_shapes:
        snippet = replace(snippet, programs=tuple(replace(each, example=()) for each in snippet.programs))
    if given.opset:
        snippet = replace(snippet, opset=given.opset, sets_opset=False)
    routes = tuple(map(Route, given.routes)) if given.routes and snippet.framework == "pytorch" else candidate.routes
    return replace(candidate, snippet=snippet, routes=routes)


def _operators(title: str, failures: tuple[Failure, ...], prose: str) -> tuple[str, ...]:
    sentences = sentences_of(prose)
    troubled = [sentence for sentence in sentences if says_it_fails(sentence)][:50]
    spoken_of = [op for text in (title, *troubled) for op in operators_spoken_of(text)]
    named = [op for failure in failures for op in failure.signature.ops] + spoken_of
    return tuple(dict.fromkeys(named or [op for text in sentences[:50] for op in operators_spoken_of(text)]))[:20]


def mentions_label(text: str, label: str) -> bool:
    return bool(re.search(rf"(?<![A-Za-z0-9_]){re.escape(label)}(?![A-Za-z0-9_])", text))


def _signatures(failures: tuple[Failure, ...], prose: str) -> tuple[Signature, ...]:
    signatures = [failure.signature for failure in failures]
    words = "\n".join(sentences_of(prose))
    if WRONG_VALUES.search(words):
        signatures.append(Signature(kind=MISMATCH))
    if CRASHES.search(words) and not signatures:
        signatures.append(Signature(kind=CRASH))
    return tuple(signatures)


def _reported_version(said: list[Said]) -> str | None:
    failing = [each for each in said if each.claim.kind is ClaimKind.FAILS]
    first_post = [each for each in failing if each.claim.post == failing[0].claim.post]
    banners = [each for each in first_post if " version:" in each.claim.quote]
    return (banners or first_post)[0].claim.version if failing else None


def _distinct_claims(said: list[Said]) -> tuple[Claim, ...]:
    stated = {(each.claim.version, each.claim.post) for each in said if not each.implied}
    kept = (each.claim for each in said if not each.implied or (each.claim.version, each.claim.post) not in stated)
    return tuple({replace(claim, quote=claim.quote.strip()): None for claim in kept})[:200]


def _candidates(
    listings: list[Listing], by_post: list[str], conversion: Conversion, shapes: list[Shape]
) -> tuple[Candidate, ...]:
    statements = mended_for_tensorflow(listings, shapes)
    script = Script(straighten(statements))
    targets = tensorflow_targets(script) or find_targets(script)
    if not targets:
        return ()

    def post_of(target: Target) -> int:
        return min(script.statements[place].post for place in target.places)

    # Code in a reply that tells of no failure is advice, not another bug.
    first = min(map(post_of, targets))
    targets = [each for each in targets if post_of(each) == first or says_it_fails(by_post[post_of(each)])]
    targets = targets[:MAX_CANDIDATES]
    prose = "\n".join(by_post)
    constants = constants_of(statements)
    controls = [_is_control(target, script, prose) for target in targets]
    seen: Counter[str] = Counter()
    candidates = []
    for target, is_control in zip(targets, controls, strict=True):
        seen[target.label] += 1
        label = target.label + (f" #{seen[target.label]}" if seen[target.label] > 1 else "")
        snippet = snippet_of(target, script, constants, prose, shapes)
        routes = _routes(target, conversion, prose)
        candidates.append(Candidate(label, snippet, routes, is_control and not all(controls)))
    return tuple(candidates)


def _routes(target: Target, conversion: Conversion, prose: str) -> tuple[Route, ...]:
    if target.framework == "onnx":
        return (Route.ONNX,)
    direct = target.traced or Route.PYTORCH in conversion.routes or bool(_PYTORCH_ROUTE.search(prose))
    by_onnx = not direct or target.exported or Route.ONNX in conversion.routes or "onnx" in prose.lower()
    return (*([Route.ONNX] if by_onnx else []), *([Route.PYTORCH] if direct else []))


def _is_control(target: Target, script: Script, prose: str) -> bool:
    """By what is said of it by name, or else by the remarks at its code."""
    clauses = [clause for sentence in sentences_of(prose) for clause in clauses_of(sentence)]
    by_name = [] if target.bare else [clause for clause in clauses if mentions_label(clause, target.label)]
    remarks = [script.statements[place].remarks for place in reversed(target.places)]
    nearest_first = [line for text in remarks for line in reversed(text.split("\n"))]
    for words in by_name + nearest_first:
        if says_it_fails(words) or says_it_works(words):
            return says_it_works(words)
    return False
