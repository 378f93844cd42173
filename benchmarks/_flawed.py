"""Simulated labelled rows with texts and columns, in which a flaw of the judge can be planted."""

import numpy as np
import pandas as pd

import iris_calib as ic

CARD = ic.Scorecard(threshold=0.5, rules={"judge": {}})
SYLLABLES = [a + b for a in "bdfgklmnprstvz" for b in "aeiou"]
WORDS = np.array([a + b for a in SYLLABLES for b in SYLLABLES])[::2]
ZIPF = 1 / np.arange(1, len(WORDS) + 1) / np.sum(1 / np.arange(1, len(WORDS) + 1))
SLICES = ("category", "one of many", "flag", "range", "tail", "length", "time", "blank", "note")
# Alone, and as a run of words that are common one by one.
PHRASES = ("regrettably", "as far as we know", " ".join(WORDS[[3, 1, 2]]))


def texts(rng, lengths):
    words = np.split(rng.choice(WORDS, lengths.sum(), p=ZIPF), lengths.cumsum()[:-1])
    return [" ".join(each) + "." for each in words]


def traffic(rng, rows, size):
    """Columns that say nothing of the label. Those of a group share all but output and latency."""
    group = np.arange(rows) // size
    groups = group[-1] + 1
    shared = pd.DataFrame(
        {
            "input": texts(rng, rng.integers(5, 15, groups)),
            "topic": rng.choice([f"topic {n}" for n in range(8)], groups),
            "customer": rng.choice([f"c{n}" for n in range(40)], groups),
            "retried": rng.random(groups) < 1 / 8,
            "turns": rng.integers(1, 9, groups),
            "region": rng.choice(["eu", "us", None], groups, p=[0.5, 0.375, 0.125]),
            "time": pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.random(groups) * 90, "D"),
        }
    )
    frame = shared.iloc[group].reset_index(drop=True)
    output = texts(rng, rng.integers(10, 60, rows))
    return frame.assign(group=group, output=output, latency=rng.lognormal(6, 1, rows))


def planted_slice(frame, rng, kind):
    """An eighth of the rows, and the column that names them."""

    def eighth(cells, start):
        return cells.rank(pct=True).between(start, start + 1 / 8).to_numpy()

    start = rng.uniform(0, 7 / 8)
    if kind == "one of many":
        rows = frame["customer"].isin([f"c{n}" for n in range(5)])
        frame.loc[rows, "customer"] = "c0"
        return rows.to_numpy(), "customer"
    if kind == "note":
        rows = rng.random(len(frame)) < 1 / 8
        usual = np.where(rng.random(len(frame)) < 0.3, texts(rng, np.full(len(frame), 4)), None)
        frame["note"] = np.where(
            rows, [f"sarcasm {w}" for w in rng.choice(WORDS, len(rows))], usual
        )
        return rows, "note"
    return {
        "category": ((frame["topic"] == "topic 3").to_numpy(), "topic"),
        "flag": (frame["retried"].to_numpy(), "retried"),
        "range": (eighth(frame["latency"], start), "latency"),
        "tail": (eighth(frame["latency"], 7 / 8), "latency"),
        "length": (eighth(frame["output"].str.len(), start), "output length"),
        "time": (eighth(frame["time"], start), "time"),
        "blank": (frame["region"].isna().to_numpy(), "region"),
    }[kind]


def judged(frame, rng, errors, accepted=0.65, alike=0.0):
    """A judge that is wrong at these rates. A row shares its group's luck with chance `alike`."""

    def luck():
        own, shared = rng.random((2, len(frame)))
        return np.where(rng.random(len(frame)) < alike, shared[frame["group"]], own)

    label = luck() < accepted
    passes = label != (luck() < errors)
    return frame.assign(label=label, judge=(passes + rng.uniform(0.02, 0.98, len(frame))) / 2)


def with_phrase(frame, rng, phrase, share=0.2, rejected=1.0):
    """Some rows get the phrase and are rejected for it, which the judge doesn't see."""
    rows = np.flatnonzero(rng.random(len(frame)) < share)
    output = frame["output"].tolist()
    for row in rows:
        words = output[row].split()
        words.insert(rng.integers(len(words)), phrase)
        output[row] = " ".join(words)
    label = frame["label"].to_numpy(copy=True)
    label[rows[rng.random(len(rows)) < rejected]] = False
    return frame.assign(output=output, label=label)
