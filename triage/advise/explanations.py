"""Explains wrong values by testing hypotheses against them. Where none fits, it says nothing."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from triage.domain.advice import Explanation
from triage.domain.comparison import MAX_PEAK_ERROR, distance
from triage.domain.tensors import Array

_FLOAT16_MAX = 65504.0
# With fewer different values than this, almost any hypothesis fits by chance.
_MIN_DISTINCT_VALUES = 4
_MAX_PERMUTED = 4
_MAX_QUANTIZATION_ERROR = 0.1

# The model's outputs for other inputs, or None if it does not take them.
Evaluate = Callable[[tuple[Array, ...]], Sequence[Array] | None]


@dataclass(frozen=True)
class Observed:
    expected: tuple[Array, ...]
    actual: tuple[Array, ...]
    # Rows or columns are missing, as in a printed tensor that is abridged, so places in it mean nothing.
    has_gaps: bool = False
    # Its end is missing, so the channels cannot be turned round.
    cut_off: bool = False
    # The rest is known only of our own runs.
    inputs: tuple[Array, ...] = ()
    evaluate: Evaluate | None = None
    overflows: bool = False


def explain(observed: Observed) -> tuple[Explanation, ...]:
    """The hypotheses that together account for every wrong output."""
    if len(observed.expected) != len(observed.actual):
        return ()
    if _all_agree(observed.expected, observed.actual):
        return ()
    if found := _of_the_whole(observed):
        return (found,)
    explanations: list[Explanation] = []
    for expected, actual in zip(observed.expected, observed.actual, strict=True):
        if not _agree(expected, actual):
            of_this_one = _of_one_output(expected, actual, observed)
            if not of_this_one:
                return ()
            explanations += of_this_one
    return tuple(dict.fromkeys(explanations))


def explain_printed(expected: Array, actual: Array, has_gaps: bool, cut_off: bool) -> tuple[Explanation, ...]:
    """Of tensors that are cut off, the part that both still show is compared."""
    if cut_off:
        rank = max(expected.ndim, actual.ndim) if min(expected.ndim, actual.ndim) > 1 else 1
        shaped = [
            each.reshape((1,) * (rank - each.ndim) + each.shape if rank > 1 else -1) for each in (expected, actual)
        ]
        corner = tuple(map(slice, map(min, shaped[0].shape, shaped[1].shape)))
        expected, actual = shaped[0][corner], shaped[1][corner]
    return explain(Observed((expected,), (actual,), has_gaps, cut_off))


def _of_the_whole(observed: Observed) -> Explanation | None:
    too_large = any(np.abs(each[np.isfinite(each)]).max(initial=0) > _FLOAT16_MAX for each in observed.expected)
    if observed.overflows or too_large:
        return Explanation("overflow")
    if any(not np.isfinite(actual).all() for actual in observed.actual):
        return Explanation("nan")
    if 1 < len(observed.actual) <= _MAX_PERMUTED:
        for order in itertools.permutations(range(len(observed.actual))):
            if _all_agree([observed.expected[place] for place in order], observed.actual):
                return Explanation("permuted_outputs", str(list(order)))
    for explanation, inputs in _other_inputs(observed.inputs) if observed.evaluate else ():
        outputs = observed.evaluate(inputs) if observed.evaluate else None
        if outputs is not None and _all_agree(outputs, observed.actual) and all(map(_is_telling, outputs)):
            return explanation
    return None


def _other_inputs(inputs: tuple[Array, ...]) -> Iterator[tuple[Explanation, tuple[Array, ...]]]:
    def each_image(change: Callable[[Array], Array]) -> tuple[Array, ...]:
        return tuple(
            np.ascontiguousarray(change(each)).reshape(each.shape) if each.ndim == 4 else each for each in inputs
        )

    if any(each.ndim == 4 and each.shape[1] > 1 for each in inputs):
        yield Explanation("reversed_channels"), each_image(lambda image: image[:, ::-1])
        yield Explanation("layout"), each_image(_to_channels_last)
        yield Explanation("layout"), each_image(_read_as_channels_last)
    for order in itertools.permutations(range(len(inputs))) if 1 < len(inputs) <= _MAX_PERMUTED else ():
        permuted = tuple(inputs[place] for place in order)
        if list(order) != sorted(order) and all(a.shape == b.shape for a, b in zip(inputs, permuted, strict=True)):
            yield Explanation("permuted_inputs", str(list(order))), permuted


def _of_one_output(expected: Array, actual: Array, observed: Observed) -> list[Explanation]:
    if expected.size != actual.size or not _is_telling(expected):
        return []
    expected = expected.astype(np.float64)
    actual = actual.astype(np.float64).reshape(expected.shape)
    arrangements = list(_arrangements(expected, observed))
    # One exact cause is tried before any pair of causes, and the loose ones come last.
    for explanation, arranged in arrangements[1:]:
        if explanation and _agree(arranged, actual):
            return [explanation]
    tests = [_linear] if observed.has_gaps else [_edge_padding, _linear]
    for test, (explanation, arranged) in itertools.product(tests, arrangements):
        if found := test(arranged, actual):
            return [found, *filter(None, [explanation])]
    loose = (None if observed.has_gaps else _border(expected, actual)) or _quantization(expected, actual)
    return [loose] if loose else []


def _arrangements(expected: Array, observed: Observed) -> Iterator[tuple[Explanation | None, Array]]:
    yield None, expected
    if expected.ndim < 3 or observed.cut_off:
        return
    if expected.shape[-3] > 1:
        yield Explanation("reversed_channels"), np.flip(expected, -3)
    if expected.shape[-1] == 3 != expected.shape[-3]:
        yield Explanation("reversed_channels"), np.flip(expected, -1)
    if not observed.has_gaps:
        for change in (_to_channels_last, _read_as_channels_last):
            yield Explanation("layout"), change(expected).reshape(expected.shape)


def _to_channels_last(array: Array) -> Array:
    return np.moveaxis(array, -3, -1)


def _read_as_channels_last(array: Array) -> Array:
    *batch, channels, height, width = array.shape
    return np.moveaxis(array.reshape(*batch, height, width, channels), -1, -3)


def _edge_padding(expected: Array, actual: Array) -> Explanation | None:
    """Where whole outer rows and columns should be zero, they repeat their neighbours."""
    if expected.ndim < 2:
        return None
    margins = []
    for axis in (-2, -1):
        filled = np.flatnonzero(np.moveaxis(expected, axis, 0).reshape(expected.shape[axis], -1).any(axis=1))
        margins.append((int(filled[0]), expected.shape[axis] - 1 - int(filled[-1])))
    (top, bottom), (left, right) = margins
    inner = expected[..., top : expected.shape[-2] - bottom, left : expected.shape[-1] - right]
    padded = np.pad(inner, [(0, 0)] * (expected.ndim - 2) + margins, mode="edge")
    return Explanation("edge_padding") if inner.size < expected.size and _agree(padded, actual) else None


def _linear(expected: Array, actual: Array) -> Explanation | None:
    wanted, got = expected.ravel(), actual.ravel()
    if not np.isfinite(wanted).all() or not _is_telling(got):
        return None
    scale, offset = float(wanted @ got / (wanted @ wanted)), float(np.mean(got - wanted))
    slope, intercept = (float(each) for each in np.polyfit(wanted, got, 1))
    # The fit must remove nearly all of the error, and not just bring a small one under the tolerance.
    error = np.linalg.norm(got - wanted)
    for explanation, fit in (
        (Explanation("scale", f"{scale:.4g}"), wanted * scale),
        (Explanation("offset", f"{offset:.4g}"), wanted + offset),
        (Explanation("scale_and_offset", f"{slope:.4g}·x{intercept:+.4g}"), wanted * slope + intercept),
    ):
        if _agree(fit, got) and np.linalg.norm(got - fit) < 0.1 * min(error, np.linalg.norm(got - got.mean())):
            return explanation
    return _shift(expected, actual)


def _shift(expected: Array, actual: Array) -> Explanation | None:
    for axis, step in itertools.product(range(-min(2, expected.ndim), 0), (1, -1, 2, -2)):
        size = expected.shape[axis]
        kept = np.arange(max(0, step), size + min(0, step))
        moved = np.take(expected, kept - step, axis=axis)
        if 2 * len(kept) > size and _is_telling(moved) and _agree(moved, np.take(actual, kept, axis=axis)):
            is_smooth = _agree(moved, np.take(expected, kept, axis=axis))
            return None if is_smooth else Explanation("shift", f"{step:+d} on axis {expected.ndim + axis}")
    return None


def _border(expected: Array, actual: Array) -> Explanation | None:
    if expected.ndim < 3:
        return None
    # Half the tolerance: the inside must be clearly right, and not merely a little less wrong.
    is_wrong = np.abs(actual - expected) > MAX_PEAK_ERROR / 2 * np.abs(expected).max()
    for width in range(1, min(expected.shape[-2:]) // 4 + 1):
        inside = ..., slice(width, -width), slice(width, -width)
        if not is_wrong[inside].any() and _is_telling(expected[inside]) and _agree(expected[inside], actual[inside]):
            return Explanation("border", str(width))
    return None


def _quantization(expected: Array, actual: Array) -> Explanation | None:
    """The values lie on an even grid, each within a few steps of where it should be."""
    levels = np.unique(actual)
    if len(levels) < 2 * _MIN_DISTINCT_VALUES or distance(expected, actual).l2 > _MAX_QUANTIZATION_ERROR:
        return None
    span, gap = float(levels[-1] - levels[0]), float(np.diff(levels).min())
    steps = round(span / gap)
    if not 1 < steps <= 256:
        return None
    places = (levels - levels[0]) / (span / steps)
    on_grid = np.abs(places - np.round(places)).max() < 0.1
    close = np.abs(actual - expected).max() <= 4 * span / steps
    return Explanation("quantization", f"{span / steps:.3g}") if on_grid and close and math.isfinite(span) else None


def _is_telling(array: Array) -> bool:
    return len(np.unique(array.ravel()[:: max(1, array.size // 4096)])) >= _MIN_DISTINCT_VALUES


def _agree(expected: Array, actual: Array) -> bool:
    return distance(expected, actual).in_tolerances <= 1


def _all_agree(expected: Sequence[Array], actual: Sequence[Array]) -> bool:
    return all(map(_agree, expected, actual))
