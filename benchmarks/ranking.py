"""Held-out Spearman correlation of `goal="ranking"` on the public sets that have ratings."""

import sys
import warnings

import numpy as np
from scipy.stats import spearmanr
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import iris_calib as ic

TARGETS = {"frank": 0.75, "hanna": 0.52}
SEEDS = 10


def ridge(runs, seed):
    """Ridge regression on every column, which no one could read as a scorecard."""
    model = make_pipeline(SimpleImputer(), StandardScaler(), RidgeCV(np.logspace(-1, 4, 11)))
    values, ratings = runs.values.dropna(axis=1, how="all"), runs.label_sample.ratings()
    folds = GroupKFold(5, shuffle=True, random_state=seed)
    predicted = cross_val_predict(model, values, ratings, groups=runs.groups, cv=folds)
    return spearmanr(predicted, ratings)[0]


def figures(runs, seed):
    fit = ic.tune(runs, goal="ranking", seed=seed)
    return {
        "scorecard": fit.ratings.spearman.value,
        "start": fit.rating_baselines["start"].spearman.value,
        "one rule": fit.rating_baselines["best_rule"].spearman.value,
        "ridge": ridge(runs, seed),
        "rules": len(fit.scorecard.counted),
    }


def main():
    warnings.simplefilter("ignore", ic.CalibrationWarning)
    met = True
    for name, target in TARGETS.items():
        runs = ic.measure(f"dataset:{name}", scores="*")
        found = [figures(runs, seed) for seed in range(SEEDS)]
        means = {key: np.mean([each[key] for each in found]) for key in found[0]}
        lowest, reached = min(each["scorecard"] for each in found), means["scorecard"] >= target
        print(
            f"{name}:",
            ", ".join(f"{key} {value:.3g}" for key, value in means.items()),
            f"(lowest seed {lowest:.3f}); must reach {target}",
            "" if reached else "MISSED",
            flush=True,
        )
        met &= reached
    return met


if __name__ == "__main__":
    sys.exit(not main())
