"""One fit beside 200 Optuna trials, and how `tune` grows with the rows."""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

import iris_calib as ic
from benchmarks._planted import World


def race(world):
    from benchmarks._peers import optuna_search, scorecard

    train, test = (ic.measure(world.sample(*s), scores="*") for s in ((1000, 1), (20_000, 2)))
    for method in (scorecard, optuna_search):
        start = time.perf_counter()
        predict = method(train)
        yield time.perf_counter() - start, np.mean(predict(test) == test.labels)


def tune(rows):
    """Seconds and peak gigabytes, for 20 rules: a world's 12, and 8 of another's."""
    extra = World(1).sample(rows, 1).iloc[:, :8].add_prefix("other_")
    runs, tune = ic.measure(World(0).sample(rows, 1).join(extra), scores="*"), ic.tune
    start = time.perf_counter()
    tune(runs)
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, resource.getrusage(
        resource.RUSAGE_SELF
    ).ru_maxrss * unit / 1e9


def main():
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        (small, _), (large, peak) = fresh.map(tune, (10_000, 100_000))
    print(
        f"tune, 20 rules: {small:.1f} s for 10,000 rows and {large:.1f} s for 100,000: "
        f"{large / small:.1f} times (at most 12), {peak:.2f} GB (under 1)"
    )
    (ours, right), (theirs, their_right) = np.mean([list(race(World(s))) for s in range(5)], axis=0)
    print(
        f"one fit, 1,000 rows and 12 rules: {ours:.2f} s and {right:.1%}; Optuna {theirs:.1f} s "
        f"and {their_right:.1%}: {theirs / ours:.0f} times faster (at least 10)"
    )
    return large <= 12 * small and peak < 1 and theirs >= 10 * ours and right > their_right


if __name__ == "__main__":
    sys.exit(not main())
