"""Whether an output gives the reference answer. Of several references, the best counts."""

from functools import partial

import numpy as np
from rapidfuzz import fuzz, process

from iris_calib.rules.batch import Batch, once
from iris_calib.rules.kind import Measured, kind
from iris_calib.rules.text.english import NEGATIONS
from iris_calib.rules.text.words import (
    Words,
    among,
    echoed,
    naming,
    ratio,
    references,
    starts,
    words,
)

NO_WORDS, NO_NUMBERS = "the reference has no words", "the reference has no numbers"
# Letters. Fuzzy matching is quick up to STRETCH, and finds fewer than SHORT in any text.
SHORT, STRETCH, LONGEST = 4, 64, 512
reference_kind = partial(
    kind, dimension="completeness", direction="higher", needs=("expected",), version=2
)


@once
def _wanted(batch: Batch) -> Words:
    """Each reference's words, less the stop words that it can do without.

    "Not refundable", "vitamin A" and "The Who" can't.
    """
    given = words(batch, "expected")
    needed = ~given.vocabulary.is_stop | given.vocabulary.marking(NEGATIONS)
    last = starts(given.text[::-1])[::-1]
    return given[needed[given.word] | last | (given.terms.count() == 0)[given.text]].distinct


def _by_row(batch: Batch, given: Words) -> Words:
    return given.by_row(references(batch)[1], len(batch))


@once
def _misdated(batch: Batch) -> np.ndarray:
    """Whether each wanted word is a day that the output gives only in another month."""
    wanted = _wanted(batch)
    if not wanted.vocabulary.is_month[wanted.stem].any():
        return np.zeros(len(wanted.word), bool)
    days, dates = _by_row(batch, words(batch, "expected")).days()
    said_days, said_dates = words(batch, "output").days()
    right = days[among(dates, np.sort(said_dates))]
    wrong = days[among(days, np.sort(said_days)) & ~among(days, np.sort(right))]
    return among(_by_row(batch, wanted).keys, np.sort(wrong))


@once
def _given(batch: Batch) -> np.ndarray:
    """Whether each wanted word is in the output."""
    return _by_row(batch, _wanted(batch)).within(words(batch, "output")) & ~_misdated(batch)


@once
def _is_number(batch: Batch) -> np.ndarray:
    return _wanted(batch).vocabulary.is_number[_wanted(batch).stem]


@once
def _added(batch: Batch) -> Words:
    """The output's terms that don't merely repeat the question."""
    terms = words(batch, "output").terms
    return terms[~echoed(batch) & (terms.previous < 0)]


def _best(batch: Batch, values: np.ndarray, reason: str = NO_WORDS) -> Measured:
    best = np.full(len(batch), np.nan)
    np.fmax.at(best, references(batch)[1], values)
    return Measured(best).skip(np.isnan(best), reason)


def _best_share(batch: Batch, given: Words, found: np.ndarray, reason: str = NO_WORDS) -> Measured:
    shares = given.share(found)
    measured = _best(batch, shares, reason)
    if len(batch) == 1 and not found.all():
        lacking = ~found & (given.text == np.fmax(shares, -1).argmax())
        measured.notes = naming("Missing", _by_row(batch, given[lacking])) if lacking.any() else {}
    return measured


@reference_kind(
    weight=1.5, threshold=0.5, ramp=lambda t: (0, 2 * t), unit="share of the reference's words"
)
def expected_coverage(batch: Batch) -> Measured:
    """The share of the reference's words that the output uses."""
    return _best_share(batch, _wanted(batch), _given(batch))


@reference_kind(threshold=0.5, ramp=lambda t: (0, 2 * t), unit="share of the reference's new words")
def expected_recall(batch: Batch) -> Measured:
    """Of the words that the reference adds to the input, the share that the output uses."""
    wanted = _wanted(batch)
    new = ~_by_row(batch, wanted).within(words(batch, "input"))
    # The answer to "tea or coffee?" adds nothing, and then all of it counts.
    new |= (wanted.count(new) == 0)[wanted.text]
    wanted = wanted[new]
    found = _by_row(batch, wanted).within(words(batch, "output"), loosely=True)
    return _best_share(batch, wanted, found & ~_misdated(batch)[new])


@reference_kind(threshold=0.1, ramp=lambda t: (0, 2 * t), unit="share of the output's new terms")
def expected_precision(batch: Batch) -> Measured:
    """Of the terms that the output adds to the input, the share that some reference has."""
    added, given = _added(batch), _by_row(batch, words(batch, "expected"))
    shares = added.share(added.within(given, loosely=True))
    # An output that adds nothing is right only where the answer lay in the question.
    if np.isnan(shares).any():
        shares = np.where(np.isnan(shares), expected_recall(batch).values == 1, shares)
    return Measured(shares).skip(given.count() == 0, NO_WORDS)


@reference_kind(threshold=1, ramp=lambda t: (0, t), unit="share of the reference's numbers")
def expected_numbers(batch: Batch) -> Measured:
    """The share of the reference's numbers that the output gives, in digits or in words."""
    numbers = _wanted(batch).numbers
    if not len(numbers.word):
        return _best(batch, np.full(numbers.texts, np.nan), NO_NUMBERS)
    return _best_share(batch, numbers, _given(batch)[_is_number(batch)], NO_NUMBERS)


@once
def _conflicts(batch: Batch) -> np.ndarray:
    """For each reference, how many of its numbers the output replaces."""
    wanted = _wanted(batch).numbers
    if not len(wanted.word):
        return np.zeros(wanted.texts)
    given, added = _by_row(batch, wanted), _added(batch).numbers
    rivals = added[~added.within(given)]
    # A day or a count is no rival to a year.
    long = np.fromiter(map(len, wanted.vocabulary.stems), int) > 2
    replaced = among(
        2 * given.text + long[given.stem], np.sort(2 * rivals.text + long[rivals.stem])
    )
    is_number = _is_number(batch)
    return wanted.count((replaced & ~_given(batch)[is_number]) | _misdated(batch)[is_number])


@reference_kind(threshold=0, direction="lower", unit="numbers replaced")
def no_conflicting_numbers(batch: Batch) -> Measured:
    """The reference's numbers that the output lacks, while it gives another of their size."""
    has_numbers = _wanted(batch).numbers.count() > 0
    fewest = _best(batch, np.where(has_numbers, -_conflicts(batch), np.nan), NO_NUMBERS)
    fewest.values = np.abs(fewest.values)
    return fewest


@reference_kind(threshold=0.8, ramp=lambda t: (2 * t - 1, 1), unit="similarity")
def expected_similarity(batch: Batch) -> Measured:
    """How closely some stretch of the output spells the reference, whatever the spacing."""
    rows = references(batch)[1]
    given = words(batch, "expected").run_together()
    outputs = words(batch, "output").run_together()[rows]
    lengths = np.fromiter(map(len, given), int, len(given))
    by_letter = (lengths >= SHORT) & (np.fromiter(map(len, outputs), int, len(given)) >= SHORT)
    wanted = _wanted(batch)
    # A number that is nearly right is wrong.
    by_letter &= (wanted.numbers.count() < wanted.count()) & (_conflicts(batch) == 0)
    values = wanted.share(_given(batch))
    values[by_letter] = [
        one in other for one, other in zip(given[by_letter], outputs[by_letter], strict=True)
    ]

    # A row that has one reference letter for letter needs no search for the others.
    by_letter &= np.bincount(rows, values == 1, len(batch))[rows] == 0
    matched = np.zeros(len(given))
    for start in range(0, min(LONGEST, lengths.max(initial=0)), STRETCH):
        chosen = by_letter & (lengths > start)
        if chosen.any():
            stretches = [one[start : start + STRETCH] for one in given[chosen]]
            alike = process.cpdist(
                stretches, outputs[chosen], scorer=fuzz.partial_ratio, dtype=np.float64
            )
            matched[chosen] += alike / 100 * np.minimum(lengths[chosen] - start, STRETCH)
    values[by_letter] = ratio(matched, np.minimum(lengths, LONGEST))[by_letter]
    return _best(batch, values)
