"""The README's tables: agreement on nq301, over ten shuffles of the cross-validation folds.

Run as `python -m benchmarks.headline`.
"""

import sys

import pandas as pd

import iris_calib as ic

SEEDS = range(10)
JUDGES = ["bem", "gpt4", "davinci"]
RATERS = ["annotator1", "annotator2"]  # the third mostly broke ties, so saw the hardest rows


def shuffle(runs, seed):
    """The figures that depend on the folds. Each is from out-of-fold verdicts."""
    fit = ic.tune(runs, seed=seed, on_progress=lambda _: None)
    tuned = fit.held_out.agreement
    pairs = ic.raters(runs, fit.scorecard).verdict
    return {
        "best rule": fit.to_dict()["baselines"]["best_rule"]["agreement"]["value"],
        "tuned": tuned.value,
        "low": tuned.low,
        "high": tuned.high,
    } | {pair.second: pair.agreement.value for pair in pairs}


def spread(shares):
    return f"{shares.mean():.1%} ({shares.min():.1%} to {shares.max():.1%})"


def print_table(header, rows):
    print(f"| {' | '.join(header)} |\n|---|---|")
    for name, figure in rows.items():
        print(f"| {name} | {figure} |")
    print()


def main():
    runs = ic.measure("dataset:nq301", scores=JUDGES)
    shuffles = pd.DataFrame([shuffle(runs, seed) for seed in SEEDS])
    accepted = runs.labels.mean()
    default = ic.accuracy(runs, ic.Scorecard.default()).verdict
    untuned = ic.accuracy(runs).verdict.agreement.value
    people = next(p for p in ic.raters(runs).pairs if [p.first, p.second] == RATERS)

    print(f"nq301: the mean and range over seeds {SEEDS[0]} to {SEEDS[-1]}\n")
    print_table(
        ["Verdict", "Agreement with the final label"],
        {
            "Majority-class baseline": f"{max(accepted, 1 - accepted):.1%}",
            "Default rules and weights": f"{default.agreement.value:.1%}",
            "With three judges' scores added, untuned": f"{untuned:.1%}",
            "The best single rule, held out": spread(shuffles["best rule"]),
            "Tuned, held out": spread(shuffles["tuned"]),
        },
    )
    print_table(
        ["Between", "Agreement"],
        {f"The tuned verdict and {name}": spread(shuffles[name]) for name in RATERS}
        | {" and ".join(RATERS): f"{people.agreement.value:.1%}"},
    )
    mean = shuffles.mean()
    print(f"The default passes {default.false_passes} of {default.false_pass.n} rejected rows.")
    print(f"Tuned, by seed: {', '.join(f'{share:.1%}' for share in shuffles['tuned'])}")
    print(f"Its 95% confidence interval, on average: {mean['low']:.1%} to {mean['high']:.1%}")
    print("Must be: the tuned mean ahead of the untuned scorecard and the best single rule")
    return mean["tuned"] > max(untuned, mean["best rule"])


if __name__ == "__main__":
    sys.exit(not main())
