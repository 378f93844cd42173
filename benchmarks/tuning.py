"""Agreement on unseen groups: the tuned scorecard beside other models of the same measurements."""

import sys
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import iris_calib as ic
from benchmarks import _peers
from benchmarks._planted import World
from benchmarks._unseen import unseen
from iris_calib.data.identity import lottery
from iris_calib.scoring.measurements import with_ranges

# The set, its score columns, and the agreement to reach with all labels.
SETS = {
    "nq301, rules only": ("nq301", (), 81.0),
    "nq301, with judges": ("nq301", ("bem", "gpt4", "davinci"), 85.5),
    "frank": ("frank", "*", 79.5),
    "begin-wow": ("begin-wow", (), 88.0),
    "evouna-nq": ("evouna-nq", (), 91.5),
    "hanna": ("hanna", "*", None),
}
METHODS = {
    "scorecard": _peers.scorecard,
    "logistic": _peers.logistic,
    "tuned cut": _peers.tuned_threshold,
    "boosting": _peers.boosting,
    "optuna": _peers.optuna_search,
}
FOLDS, SHUFFLES, DRAWS, WORLDS = 5, 5, 50, 10
# Optuna takes far longer than the rest together, so by default it gets the first five splits.
OPTUNA_SPLITS = None if "--all" in sys.argv else 5


def agreements(train, test, set_aside, methods):
    warnings.simplefilter("ignore")
    hits = {name: METHODS[name](train)(test) == test.labels.to_numpy(bool) for name in methods}
    found = {name: right.mean() for name, right in hits.items()}
    commoner = (test.labels == (train.labels.mean() >= 0.5)).mean()
    aside = hits["scorecard"][set_aside].mean() if set_aside.any() else np.nan
    return found | {"commoner": commoner, "unseen third": aside, "rows": len(test)}


def compare(splits, optuna=True):
    """Percent agreement over (train, test, set aside) splits, and the lead over the best peer."""
    limit = (OPTUNA_SPLITS or np.inf) if optuna else 0
    results = pd.DataFrame(
        Parallel(n_jobs=-1)(
            delayed(agreements)(*split, [m for m in METHODS if m != "optuna" or i < limit])
            for i, split in enumerate(splits)
        )
    )
    rows = results.pop("rows")

    def pooled(figures):
        return 100 * figures.mul(rows, axis=0).sum() / figures.notna().mul(rows, axis=0).sum()

    peers = results[[name for name in METHODS if name in results and name != "scorecard"]]
    return pooled(results).to_dict() | {
        "lead": pooled(peers.rsub(results["scorecard"], axis=0)).min()
    }


def folds(runs):
    aside = unseen(runs.table)
    for shuffle in range(SHUFFLES):
        fold = (lottery(runs.groups, f"shuffle {shuffle}") * FOLDS).astype(int)
        for i in range(FOLDS):
            yield runs.take(fold != i), runs.take(fold == i), aside[fold == i]


def draws(runs):
    """100 random labels from one half of the groups, tested on the other half."""
    aside = unseen(runs.table)
    for draw in range(DRAWS):
        test = lottery(runs.groups, f"draw {draw}") < 0.5
        train = np.random.default_rng(draw).choice(np.flatnonzero(~test), 100, replace=False)
        yield runs.take(train), runs.take(test), aside[test]


def worlds(labels):
    for world in map(World, range(WORLDS)):
        train, test = (ic.measure(world.sample(*s), scores="*") for s in ((labels, 1), (20_000, 2)))
        yield train, test, np.zeros(len(test), bool)


def rows():
    for work, (name, scores, target) in SETS.items():
        runs = with_ranges(ic.measure(f"dataset:{name}", scores=scores))
        row = compare(folds(runs), optuna=target is not None)
        if target is None:
            yield work, row, "commoner - 1", row["scorecard"] >= row["commoner"] - 1
            continue
        yield work, row, f"{target}, lead -0.5", row["scorecard"] >= target and row["lead"] >= -0.5
        row = compare(draws(runs))
        yield f"{work}, 100 labels", row, "lead -0.5", row["lead"] >= -0.5
    for labels in (300, 1000):
        row = compare(worlds(labels))
        yield f"planted, {labels} labels", row, "lead +3", row["lead"] >= 3


def main():
    warnings.simplefilter("ignore", ic.CalibrationWarning)
    columns, met = ["scorecard", "unseen third", *list(METHODS)[1:], "commoner", "lead"], True
    print(f"{'':32}", *(f"{name:>12}" for name in columns), " must reach")
    for work, row, target, reached in rows():
        figures = (f"{row.get(name, np.nan):12.2f}".replace("nan", "  -") for name in columns)
        print(f"{work:32}", *figures, f" {target}", "" if reached else "MISSED", flush=True)
        met &= reached
    return met


if __name__ == "__main__":
    sys.exit(not main())
