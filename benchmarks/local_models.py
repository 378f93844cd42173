"""What local models add on unseen groups, and their speed beside a loop over the same pairs.

The first run fills the model cache, which takes about half an hour on two cores.
With --speed ROWS it only times that many of nq301's rows, with a cold cache.
"""

import argparse
import os
import sys
import tempfile
import time
import warnings
from unittest.mock import patch

import numpy as np
from sklearn.metrics import accuracy_score, balanced_accuracy_score

import iris_calib as ic
from iris_calib._utils.hashing import hash_to_unit
from iris_calib.rules.local import models
from iris_calib.rules.local.models import INFERENCE
from iris_calib.tuning.plan import Plan
from iris_calib.tuning.verdict.search import fit_scorecard

# The goal of tuning, which is also what is measured, and the percent to reach.
SETS = {
    "nq301": ("agreement", 82.0),
    "begin-wow": ("agreement", 90.0),
    "summedits-news": ("balanced", 72.0),
}
FIGURES = {"agreement": accuracy_score, "balanced": balanced_accuracy_score}
FOLDS, SHUFFLES, SPEED_ROWS, SPEED_UP, TOLERANCE = 5, 5, 150, 2, 1e-4


def held_out(runs, goal):
    """For each shuffle of the groups into folds, the percent on the folds left out."""
    for shuffle in range(SHUFFLES):
        fold = (hash_to_unit(runs.groups, f"shuffle {shuffle}") * FOLDS).astype(int)
        passed = np.zeros(len(runs), bool)
        for i in range(FOLDS):
            card = fit_scorecard(runs.take(fold != i), Plan(goal=goal))
            passed[fold == i] = ic.score(runs.take(fold == i), card).passed
        yield 100 * FIGURES[goal](runs.labels.to_numpy(bool), passed)


def accuracy(name):
    goal, target = SETS[name]
    plain = ic.measure(f"dataset:{name}")
    without, local = (
        list(held_out(runs, goal)) for runs in (plain, ic.measure(plain, local_models=True))
    )
    met = np.mean(local) >= target
    print(
        f"{name:15} {goal:10} {np.mean(without):.2f} without, {np.mean(local):.2f} with "
        f"({min(local):.1f} to {max(local):.1f}); must reach {target}",
        "" if met else "MISSED",
        flush=True,
    )
    return met


def embeddings(name, labels):
    """Agreement on half of the groups, after tuning on so many labels from the other half."""
    rows = ic.datasets.load(name)
    if name == "begin-wow":  # Its long dialogues would take most of the time.
        rows = rows.drop(columns="input", errors="ignore")
    # A local rule with nothing to measure, so that the flag adds none of the others.
    runs = ic.measure(rows, ic.Scorecard.default().with_rule("m", kind="expected_meaning"))
    runs, percents = runs.take(runs.labels.notna()), {False: [], True: []}
    for draw in range(SHUFFLES):
        aside = hash_to_unit(runs.groups, f"draw {draw}") < 0.5
        chosen = np.random.default_rng(draw).choice(np.flatnonzero(~aside), labels, replace=False)
        train, test = runs.take(chosen), runs.take(aside)
        for flag, found in percents.items():
            card = ic.tune(train, local_models=flag).scorecard
            passed = ic.score(test, card, local_models=flag).passed
            found.append(100 * accuracy_score(test.labels.to_numpy(bool), passed))
    without, embedded = map(np.mean, percents.values())
    print(f"{name:15} {labels} labels {without:.1f} without, {embedded:.1f} with embeddings")
    return embedded >= without - 0.5


def speed(count):
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    from iris_calib.rules.local.networks import DEVICE, Classifier

    rows = ic.datasets.load("nq301")
    rows = rows.sample(min(count, len(rows)), random_state=0)
    kinds = ("output_entails_expected", "expected_entails_output")
    card = ic.Scorecard(rules={name: {"kind": name, "weight": 1} for name in kinds})
    model = models.load(INFERENCE, "inference")
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.dict(os.environ, IRIS_CALIB_MODEL_CACHE=f"{folder}/cold.sqlite"),
        patch.object(Classifier, "__call__", autospec=True, side_effect=Classifier.__call__) as spy,
    ):
        ours = timed(lambda: ic.measure(rows, card, local_models=True))
        scores = model([pair for call in spy.call_args_list for pair in call.args[1]])

    tokenizer = AutoTokenizer.from_pretrained(INFERENCE)
    network = AutoModelForSequenceClassification.from_pretrained(INFERENCE, dtype=torch.float32)
    network.to(DEVICE)
    places = [network.config.label2id[label] for label in ("entailment", "contradiction")]
    gaps = []

    @torch.inference_mode()
    def loop():
        for pair, score in scores.items():
            logits = network(**tokenizer(*pair, return_tensors="pt").to(DEVICE)).logits
            gaps.append(abs(logits.softmax(-1)[0, places].cpu().numpy() - score).max())

    theirs = timed(loop)
    met = theirs[0] / ours[0] >= SPEED_UP and max(gaps) < TOLERANCE
    print(
        f"{len(rows)} rows, {len(scores)} pairs, {torch.get_num_threads()} threads on {DEVICE}: "
        f"{len(rows) / ours[0]:.2f} rows a second, and the loop {len(rows) / theirs[0]:.2f}. "
        f"That is {theirs[0] / ours[0]:.2f} times ({theirs[1] / ours[1]:.2f} in CPU time); must "
        f"reach {SPEED_UP}. Scores differ by at most {max(gaps):.1e}.",
        "" if met else "MISSED",
    )
    return met


def timed(work):
    """Seconds by the clock, and of CPU time."""
    start = np.array([time.perf_counter(), time.process_time()])
    work()
    return [time.perf_counter(), time.process_time()] - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--speed", type=int, metavar="ROWS")
    parser.add_argument("--set", choices=SETS, help="only this set's accuracy")
    given = parser.parse_args()
    warnings.simplefilter("ignore", ic.CalibrationWarning)
    met = [] if given.speed else [accuracy(name) for name in SETS if given.set in (None, name)]
    if not (given.speed or given.set):
        met += [embeddings(name, n) for name in ("xstest-safe", "begin-wow") for n in (100, 300)]
    met += [] if given.set else [speed(given.speed or SPEED_ROWS)]
    sys.exit(not all(met))
