"""Odd data under odd limits: tuning gives a scorecard that keeps them all."""

import numpy as np
import pandas as pd
import pytest

import iris_calib as ic

pytestmark = pytest.mark.filterwarnings("error", "ignore::iris_calib.CalibrationWarning")


def case(seed):
    rng = np.random.default_rng(seed)
    rows = rng.choice([4, 12, 60])
    labels = np.r_[True, False, rng.random(rows - 2) < rng.uniform(0.1, 0.9)]
    columns, rules, bounds, lock = {}, {}, {}, []
    for name in "abcde"[: rng.integers(1, 6)]:
        signal = rng.normal(labels * rng.choice([-3, 0, 1, 3]))
        shapes = [
            signal,
            signal > 0,
            signal.round(),
            np.exp(3 * signal),
            signal * 0 + 1,
            signal * 1e-9,
        ]
        values = shapes[rng.integers(len(shapes))].astype(float)
        columns[name] = np.where(rng.random(rows) < rng.choice([0, 0, 0.3, 1]), np.nan, values)
        rules[name] = {
            "weight": 1 if name == "a" else int(rng.choice([0, 1, 3])),
            "dimension": "x" if name == "a" else str(rng.choice(["x", "y"])),
            "direction": str(rng.choice(["higher", "lower"])),
            "critical": bool(rng.random() < 0.15),
        }
        limit = rng.integers(8)
        if limit == 0:
            lock.append(f"{name}.weight")
        elif limit == 1:
            lock.append(name)
        elif limit == 2:
            bounds[f"{name}.weight"] = (0.5, 2)
        elif limit == 3 and not rules[name]["critical"]:
            bounds[f"{name}.threshold"] = (0.6, 0.9)
    dimensions = {rule["dimension"]: 1 for rule in rules.values()} if seed % 2 else {}
    options = {"lock": lock, "bounds": bounds, "false_pass_cost": rng.choice([1, 1, 5])}
    if rng.random() < 0.3:
        options["max_rules"] = len(lock) + len(bounds) + 1
    card = ic.Scorecard(rules=rules, dimensions=dimensions)
    return pd.DataFrame(columns).assign(label=labels), card, options


@pytest.mark.parametrize("seed", range(20))
def test_limits_hold(seed):
    frame, start, options = case(seed)
    fit = ic.tune(frame, start, **options)
    rules = fit.scorecard.rules
    for setting in options["lock"]:
        name, _, part = setting.partition(".")
        for key in [part] if part else ["weight", "threshold", "ramp", "direction"]:
            assert getattr(rules[name], key) == getattr(fit.start.rules[name], key)
    for setting, (low, high) in options["bounds"].items():
        name, key = setting.split(".")
        assert low <= getattr(rules[name], key) <= high
    for name, rule in fit.start.rules.items():
        if rule.critical:
            assert rules[name].replace(weight=rule.weight) == rule
    assert len(fit.scorecard.counted) <= options.get("max_rules", 5)
    agreed = np.sum(ic.score(frame, fit.scorecard).passed == frame["label"])
    assert agreed == fit.tuning_counts["true_passes"] + fit.tuning_counts["true_fails"]
    assert fit.finding in " ".join(repr(fit).split())
