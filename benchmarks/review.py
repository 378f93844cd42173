"""What a review band decides and a cascade gains on the public sets, as means over seeds."""

import sys

import numpy as np

import iris_calib as ic

SEEDS = range(5)
DECIDED = {"begin-wow": 0.6, "evouna-nq": 0.78}
AGREEMENT, CALLS = 0.85, 0.32


def spread(shares):
    return f"{np.mean(shares):.1%} ({min(shares):.1%} to {max(shares):.1%})"


def tuned(runs, **options):
    return [ic.tune(runs, seed=seed, on_progress=lambda _: None, **options) for seed in SEEDS]


def band(name, target):
    reviews = [fit.review for fit in tuned(ic.measure(f"dataset:{name}"), max_error=0.05)]
    decided = [review.decided.value for review in reviews]
    error = spread([review.error.value for review in reviews])
    print(f"{name}: decides {spread(decided)}, error {error}. Must decide {target:.0%}")
    return np.mean(decided) >= target


def cascade():
    found = [fit.cascade for fit in tuned(ic.measure("dataset:nq301"), defer="gpt4")]
    agreement, calls = ([getattr(c, name).value for c in found] for name in ("agreement", "calls"))
    none, every = zip(*(c.curve.to_frame()["agreement"].iloc[[0, -1]] for c in found), strict=True)
    print(f"nq301 with gpt4 deferred: {spread(agreement)} at {spread(calls)} of the calls")
    print(f"With no calls {spread(none)}, and with all {spread(every)}")
    print(f"Must be: {AGREEMENT:.1%} at no more than {CALLS:.0%}")
    return np.mean(agreement) >= AGREEMENT and np.mean(calls) <= CALLS


if __name__ == "__main__":
    sys.exit(not all([*(band(*each) for each in DECIDED.items()), cascade()]))
