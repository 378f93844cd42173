"""Rules' thresholds after `tune` on the public sets, beside the best cuts on unseen groups."""

import sys
import warnings

import numpy as np
from sklearn.metrics import matthews_corrcoef

import iris_calib as ic
from iris_calib._utils.hashing import hash_to_unit
from iris_calib.scorecard.ranges import with_ranges
from iris_calib.tuning.plan import Plan
from iris_calib.tuning.thresholds.placing import with_thresholds
from iris_calib.tuning.verdict.search import fit_scorecard

SETS = {
    "nq301": ("bem", "gpt4", "davinci"),
    "frank": "*",
    "begin-wow": (),
    "evouna-nq": (),
    "evouna-tq": (),
    "hanna": "*",
}
RULES, SPLITS, MOST_BEHIND = 10, 5, 0.03


def best_mcc(runs, name):
    """Over every cut, by brute force. Only a column may take the other direction."""
    rule, values = runs.scorecard.rules[name], runs.arrays[name]
    ran = ~np.isnan(values)
    order = np.argsort(values[ran] * rule.sign)
    values, bad = values[ran][order], ~runs.labels.to_numpy(bool)[ran][order]
    fired = np.flatnonzero(np.diff(values)) + 1
    if not len(fired) or not bad.var():
        return 0.0
    share = fired / len(bad)
    covariance = bad.cumsum()[fired - 1] / len(bad) - share * bad.mean()
    mcc = covariance / np.sqrt(share * (1 - share) * bad.var())
    return max((np.abs(mcc) if rule.column else mcc).max(), 0)


def reached(runs, card, name):
    ran = ~np.isnan(runs.arrays[name])
    fired = ic.Scores(runs.with_scorecard(card)).fired(name)
    return matthews_corrcoef(~runs.labels.to_numpy(bool)[ran], fired[ran])


def splits(runs):
    """The mean MCC of the most telling rules on half the groups: at the start, tuned, and best."""
    for split in range(SPLITS):
        unseen = hash_to_unit(runs.groups, f"half {split}") < 0.5
        train, test = runs.take(~unseen), runs.take(unseen)
        card = with_thresholds(train, fit_scorecard(train, Plan()), Plan())
        free = [name for name, rule in card.rules.items() if not rule.critical]
        for name in sorted(free, key=lambda name: -best_mcc(train, name))[:RULES]:
            start, tuned = (reached(test, each, name) for each in (runs.scorecard, card))
            yield start, tuned, best_mcc(test, name)


def main():
    warnings.simplefilter("ignore")
    print(f"{'':12}{'start':>8}{'tuned':>8}{'best':>8}{'behind':>8}")
    gaps = []
    for name, scores in SETS.items():
        runs = with_ranges(ic.measure(f"dataset:{name}", scores=scores))
        start, tuned, best = np.mean(list(splits(runs)), axis=0)
        gaps.append(best - tuned)
        print(f"{name:12}{start:8.3f}{tuned:8.3f}{best:8.3f}{gaps[-1]:8.3f}", flush=True)
    print(f"On average {np.mean(gaps):.3f} behind the best cut (at most {MOST_BEHIND})")
    return np.mean(gaps) <= MOST_BEHIND


if __name__ == "__main__":
    sys.exit(not main())
