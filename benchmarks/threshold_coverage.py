"""How often the intervals of `thresholds` cover, and how often it moves a cut that it shouldn't."""

import sys
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import special

import iris_calib as ic

STUDIES, LEAST, FIGURES = 150, 0.92, ("precision", "recall", "f1", "mcc")


class World(NamedTuple):
    """A judge whose values are normal within each label, and `apart` standard deviations apart."""

    rows: int
    rejected: float
    apart: float
    per_group: int = 1
    grades: bool = False

    def sample(self, rng):
        group = np.arange(self.rows) // self.per_group

        def normal():  # Rows of a group share half of their variance.
            return (rng.normal(size=self.rows)[group] + rng.normal(size=self.rows)) / np.sqrt(2)

        label = special.ndtr(normal()) > self.rejected
        judge = normal() + self.apart * label
        judge = np.clip(np.round(judge + 2), 1, 5) if self.grades else judge
        return pd.DataFrame({"judge": judge, "label": label, "group": group})

    def truth(self, cuts):
        """The figures in the whole population, of firing below each cut."""
        cuts = np.ceil(cuts) - 2.5 if self.grades else np.asarray(cuts)
        tp, fp = (
            self.rejected * special.ndtr(cuts),
            (1 - self.rejected) * special.ndtr(cuts - self.apart),
        )
        fired, bad = tp + fp, self.rejected
        mcc = (tp - fired * bad) / np.sqrt(fired * (1 - fired) * bad * (1 - bad))
        return dict(zip(FIGURES, (tp / fired, tp / bad, 2 * tp / (fired + bad), mcc), strict=True))

    @property
    def best(self):
        cuts = np.arange(2, 6) if self.grades else np.linspace(-3, 5, 8001)
        return float(cuts[self.truth(cuts)["mcc"].argmax()])


WORLDS = {
    "100 rows": World(100, 0.4, 1.5),
    "400 rows": World(400, 0.4, 1.5),
    "2,000 rows": World(2000, 0.4, 1.5),
    "400 rows, weak judge": World(400, 0.4, 0.6),
    "600 rows, 10% rejected": World(600, 0.1, 2),
    "500 rows in groups of 5": World(500, 0.4, 1.5, per_group=5),
    "300 rows, grades 1 to 5": World(300, 0.4, 1.5, grades=True),
}


def judged(frame, start, **options):
    card = ic.Scorecard(rules={"judge": {"threshold": start, "ramp": [-5, 8]}})
    return ic.thresholds(frame, card, **options).rules["judge"]


def study(world, seed):
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(seed)
    frame = world.sample(rng)
    found = judged(frame, world.best + rng.choice([-1.0, 1.0]))
    truth = world.truth(found.threshold.value)
    estimates = {name: getattr(found.held_out, name) for name in FIGURES}
    covered = {n: e.low <= truth[n] <= e.high for n, e in estimates.items() if e.value is not None}
    covered["cut"] = found.threshold.low <= world.best <= found.threshold.high
    if seed[1] % 3:  # These are rare, and are judged only over all worlds.
        return covered
    floor = judged(frame, world.best, min_precision=0.8).threshold.value
    shuffled = frame.assign(label=world.sample(rng)["label"])
    return covered | {
        "best moved": judged(frame, world.best).moved,
        "noise moved": judged(shuffled, world.best).moved,
        "floor broken": floor is not None and world.truth(floor)["precision"] < 0.8,
    }


def main(studies):
    rows = {
        name: pd.DataFrame(
            Parallel(n_jobs=-1)(delayed(study)(world, [i, seed]) for seed in range(studies))
        )
        .astype(float)
        .mean()
        for i, (name, world) in enumerate(WORLDS.items())
    }
    table = pd.DataFrame(rows).T.astype(float)
    table.loc["all"] = overall = table.mean()
    print((100 * table).round(1).to_string())
    print(f"Over all worlds, each interval covers at least {LEAST:.0%}; the errors, at most 5%")
    errors = ["best moved", "noise moved", "floor broken"]
    return overall[[*FIGURES, "cut"]].min() >= LEAST and overall[errors].max() <= 0.05


if __name__ == "__main__":
    sys.exit(not main(int(sys.argv[1]) if sys.argv[1:] else STUDIES))
