"""Whether `errors` finds what is planted among 900 labels, and nothing where nothing is.

python -m benchmarks.errors [RUNS] [slices] [phrases] [nothing] [honesty]
"""

import sys
import warnings

import numpy as np

import iris_calib as ic
from benchmarks._flawed import (
    CARD,
    PHRASES,
    SLICES,
    WORDS,
    judged,
    planted_slice,
    traffic,
    with_phrase,
)

ROWS = 900
SIZES = (1, 3, 5)


def slice_found(kind, seed):
    rng = np.random.default_rng([1, SLICES.index(kind), seed])
    frame = traffic(rng, ROWS, SIZES[seed % 3])
    rows, column = planted_slice(frame, rng, kind)
    frame = judged(frame, rng, np.where(rows, 0.32, 0.08), accepted=rng.uniform(0.4, 0.85))
    found = ic.errors(frame, CARD)
    own = (found.rows(one).index for one in found.slices if one.column == column)
    return any(rows[index].sum() >= max(rows.sum(), len(index)) / 3 for index in own)


def phrase_found(phrase, seed):
    """In every other run, the judge has already seen all but 8% of the phrase's rows fail."""
    rng = np.random.default_rng([2, PHRASES.index(phrase), seed])
    frame = with_phrase(judged(traffic(rng, ROWS, SIZES[seed % 3]), rng, 0.08), rng, phrase)
    if seed % 2:
        passes = frame["label"] != (rng.random(ROWS) < 0.08)
        frame["judge"] = (passes + rng.uniform(0.02, 0.98, ROWS)) / 2
    found = [one.phrase for one in ic.errors(frame, CARD).phrases]
    return any(phrase in one or (one in phrase and " " in one) for one in found)


def anything_found(kind, seed):
    rng = np.random.default_rng([3, list(NOTHING).index(kind), seed])
    size, alike = NOTHING[kind]
    frame, card = judged(traffic(rng, ROWS, size), rng, 0.11, alike=alike), CARD
    if kind == "shuffled labels":  # The verdict follows the topic, and no longer the label.
        frame["judge"] *= np.where(frame["topic"] == "topic 1", 0.5, 1)
        frame["label"] = rng.permutation(frame["label"])
    if kind == "notes on rejected rows":
        frame["judge"] = frame["judge"] ** 0.7
        frame["note"] = np.where(frame["label"], None, rng.choice(WORDS[:6], ROWS))
    if kind == "tuned":
        frame["judge"] = 0.3 + 0.4 * frame["label"] + rng.normal(0, 0.17, ROWS)
        frame["judge"] = frame["judge"].clip(0, 1)
        card = ic.tune(frame, card).scorecard
    found = ic.errors(frame, card)
    return bool(found.slices or found.offers)


# The groups' size, and the chance that a row's label and error are its group's.
NOTHING = {
    "independent rows": (1, 0),
    "groups of 5, alike": (5, 0.7),
    "groups of 3, equal": (3, 1),
    "30 groups, alike": (30, 0.6),
    "shuffled labels": (1, 0),
    "notes on rejected rows": (1, 0),
    "tuned": (3, 0),
}


def flattery(seed):
    """How far held-out agreement is above that on fresh rows: after `errors`, then after `tune`."""
    rng = np.random.default_rng([4, seed])

    def draw(rows):
        frame = judged(traffic(rng, rows, 3), rng, 0.1)
        # Weak enough that finding them is partly luck, which is when figures flatter.
        for phrase in PHRASES[:2]:
            frame = with_phrase(frame, rng, phrase, share=0.05, rejected=0.8)
        return frame.assign(second=frame["label"] + rng.normal(0, 0.6, rows))

    frame, fresh = draw(ROWS), draw(6000)
    found = ic.errors(frame, ic.tune(frame, CARD).scorecard if seed % 2 else CARD)
    cards = found.scorecard, ic.tune(frame, found.scorecard).scorecard
    truths = ((ic.score(fresh, card).passed == fresh["label"]).mean() for card in cards)
    claims = (ic.accuracy(frame, card).held_out.agreement.value for card in cards)
    return len(found.added), *(claim - truth for claim, truth in zip(claims, truths, strict=True))


def rates(name, trial, kinds, runs):
    print(f"{name}, in {runs} runs each:")
    found = []
    for kind in kinds:
        found.append(np.mean([trial(kind, seed) for seed in range(runs)]))
        print(f"  {kind}: {found[-1]:.1%}", flush=True)
    return np.array(found)


def main(runs=100, *parts):
    warnings.simplefilter("ignore", ic.CalibrationWarning)
    runs, met = int(runs), True
    parts = parts or ("slices", "phrases", "nothing", "honesty")
    if "slices" in parts:
        met &= rates("Slices found (at least 90%)", slice_found, SLICES, runs).min() >= 0.9
    if "phrases" in parts:
        met &= rates("Phrases found (at least 90%)", phrase_found, PHRASES, runs).min() >= 0.9
    if "nothing" in parts:
        met &= rates("Anything reported (at most 5%)", anything_found, NOTHING, runs).max() <= 0.05
    if "honesty" in parts:
        added, *gaps = np.array([flattery(seed) for seed in range(runs)]).T
        print(f"With {added.mean():.1f} rules added, held-out agreement less that on fresh rows:")
        for name, gap in zip(("errors", "then tune"), gaps, strict=True):
            print(
                f"  {name}: {gap.mean() * 100:+.2f} ± {gap.std(ddof=1) / runs**0.5 * 100:.2f} "
                "points (at most +0.5)"
            )
            met &= gap.mean() <= 0.005
    return met


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
