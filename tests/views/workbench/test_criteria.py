"""Labelling and tuning several criteria. test_in_jupyterlab.py has the keyboard's part."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import iris_calib as ic

CRITERIA = ["correct", "polite", "safe"]
COLUMNS = [f"label.{name}" for name in CRITERIA]
SCORES = [f"{name}_judge" for name in CRITERIA]
CARD = ic.Scorecard(rules={name: {} for name in SCORES})


@pytest.fixture
def world():
    """Each judge tells its own criterion's labels apart, from a threshold of 0.4."""
    rng, rows = np.random.default_rng(0), 150
    frame = pd.DataFrame({"id": [f"r{n}" for n in range(rows)]})
    frame["output"] = "Reply to " + frame["id"]
    for label, score in zip(COLUMNS, SCORES, strict=True):
        frame[label] = rng.random(rows) < 0.7
        frame[score] = (0.1 + 0.4 * frame[label] + 0.25 * rng.random(rows)).round(4)
    return frame


def opened(frame, **options):
    frame.to_csv("runs.csv", index=False)
    return ic.Workbench("runs.csv", CARD, **{"rater": "kim"} | options)


def answers():
    entries = map(json.loads, Path("runs.csv.labels.jsonl").read_text().splitlines())
    keys = "id", "rule", "action", "picked"
    return [tuple(map(entry.get, keys)) for entry in entries if entry["action"] != "draw"]


def test_a_team_names_its_criteria_and_answers_each(world, send):
    tab = opened(world.drop(columns=COLUMNS))._screen.label
    form, queue = tab.widget, tab.queue
    send(form, "judge", "(new criteria)")
    send(form, "name", " correct, polite,safe, Polite,")
    first = f"r{queue.row}"
    for gesture in "pass", "pass", "back", "fail", "skip":
        send(form, gesture)
    second = f"r{queue.row}"
    send(form, "fail")
    assert answers() == [
        (first, "correct", "pass", "random"),
        (first, "polite", "pass", "random"),
        (first, "polite", "fail", "random"),
        (first, "safe", "skip", "random"),
        (second, "correct", "fail", "random"),
    ]
    # Going back is no correction with the verdict in sight, so the later answer is the estimate's.
    runs = ic.measure("runs.csv").for_criterion("polite")
    assert runs.label_sample.random_sample().dropna().tolist() == [False]

    again = ic.Workbench("runs.csv", CARD, rater="kim", criteria=CRITERIA)._screen.label
    assert (f"r{again.queue.row}", again.queue.asked) == (second, tuple(COLUMNS[1:]))
    send(form, "revisit")
    assert (f"r{queue.row}", queue.asked) == (first, ("label.safe",))


def test_a_criterion_gets_the_sample_that_it_would_get_alone(world):
    frame = world.drop(columns=COLUMNS[1:])
    frame[COLUMNS[0]] = frame[COLUMNS[0]].where(frame.index % 2 == 0)
    queue = opened(frame, criteria=CRITERIA)._screen.label.queue
    queue.ask("polite")
    alone = [f"r{row}" for row in queue.waiting()[:6]]
    queue.ask("(criteria)")
    for _ in range(6):
        for _ in queue.asked:
            queue.answer("pass")
    assert [name for name, rule, *_ in answers() if rule == "polite"] == alone
    unlabelled = frame["id"][frame[COLUMNS[0]].isna()]
    asked = [name for name, rule, *_ in answers() if rule == "correct"]
    assert asked and asked == [name for name in alone if name in {*unlabelled}]

    queue.choose("informative")
    for _ in queue.asked:
        queue.answer("fail")
    polite = ic.measure("runs.csv").for_criterion("polite")
    assert (polite.labels.count(), polite.label_sample.random_sample().count()) == (7, 6)


def test_only_the_disputed_criterion_is_settled(world):
    bench = opened(world.drop(columns=COLUMNS), criteria=CRITERIA)
    for rater, polite in ("ann", "pass"), ("bob", "fail"):
        sheet = pd.DataFrame({"id": ["r7"], "label.correct": "pass", "label.polite": polite})
        ic.add_labels("runs.csv", sheet, rater=rater)
    tab = bench._screen.label
    tab.queue.choose("disputed")
    tab.refresh()
    assert (tab.queue.row, tab.queue.asked) == (7, ("label.polite",))
    assert 'data-answer=""' in tab.widget.html
    tab.queue.answer("fail")
    polite = bench.runs.for_criterion("polite")
    assert tab.queue.row is None and polite.labels.dropna().tolist() == [False]
    assert not polite.label_sample.unsettled.any()


def test_the_overall_label_comes_last_and_an_implied_one_is_never_saved(world):
    bench = opened(world)
    screen = bench._screen
    assert bench.runs.labels.tolist() == world[COLUMNS].all(axis=1).tolist()
    screen.open_rows("all rows")
    assert "ic-pass" not in screen.rows.form.html
    screen.label.queue.ask(None)
    row = screen.label.queue.row
    screen.label.queue.answer("fail")
    assert answers() == [(f"r{row}", None, "fail", "random")]
    assert bench.runs.labels.count() == 1
    queue = opened(world.drop(columns="label.safe"), criteria=CRITERIA)._screen.label.queue
    queue.answer("pass")
    assert queue.asked == ("label.safe", "label")


def test_the_screen_follows_the_switch(world, send):
    bench = opened(world)
    screen, in_view = bench._screen, bench._state.in_view
    before = bench.scorecard
    screen.switch.buttons["polite"].click()
    screen.tune.threshold.slide(0.4)
    assert screen.switch.buttons["polite"].description == "polite 100%"
    accepted = world["label.polite"][in_view].sum()
    assert screen.overview.cells["agreed passes"].description == str(accepted)
    card = bench.scorecard
    assert [card.criteria[name].threshold for name in CRITERIA] == [0.7, 0.4, 0.7]
    scores = ic.score(bench.runs)
    assert scores.criteria["polite"].optimistic.tolist() == in_view.tolist()
    assert not scores.criteria["safe"].optimistic.any()

    for place in range(len(screen.tabs.children)):
        screen.tabs.selected_index = place
    screen.errors.search.click()
    screen.open_rows("agreed passes")
    row = screen.rows.rows.value
    send(screen.rows.form, "fail")
    assert answers()[-1] == (f"r{row}", "polite", "fail", None)
    assert screen.switch.buttons["polite"].description == "polite 100%"  # It wasn't blind.

    check = bench.final_check()
    assert (check.summary.agreement.value, check.summary.agreement.n) == (1, (~in_view).sum())
    bench.criterion = "safe"
    assert screen.check.last is None
    assert (bench.final_check().looks, screen.check.last.optimistic) == (2, "")
    bench.undo()
    assert bench.scorecard == before
    assert screen.switch.buttons["polite"].description != "polite 100%"
    bench.redo()
    assert "1 other scorecard" not in bench.final_check().optimistic
    bench._state.set_threshold(0.4)
    assert "1 other scorecard" in bench.final_check().optimistic


@pytest.mark.filterwarnings("ignore:Likely leak")
def test_auto_tune_tunes_them_all_and_a_restart_keeps_that(world):
    bench = opened(world, save_to="card.toml", criterion="safe")
    screen = bench._screen
    screen.tune.threshold.slide(0.45)
    screen.tune.lock.value = True
    bench.aim(learn=False)
    bench.auto_tune()
    card = bench.scorecard
    assert bench.locked == {"criteria.safe.threshold"} and card.criteria["safe"].threshold == 0.45
    assert ic.score(world, card).passed.tolist() == world[COLUMNS].all(axis=1).tolist()
    resumed = ic.score(ic.Workbench("runs.csv", save_to="card.toml").runs)
    assert resumed.criteria["polite"].optimistic.tolist() == bench._state.in_view.tolist()

    bench.criterion = None
    screen.open_rows("agreed fails")
    failed = re.search(r"on <b>(.*?)</b>", screen.rows.form.html)[1].split(", ")
    assert failed == [n for n in CRITERIA if not world[f"label.{n}"][screen.rows.rows.value]]
    bench.criterion, screen.tabs.selected_index = "polite", 0
    screen.tune.decides.value = False
    bench.save()
    wanted = world["label.correct"] & world["label.safe"]
    assert ic.score(world, "card.toml").passed.tolist() == wanted.tolist()
    bench.reset()
    bench.load("card.toml")
    assert bench.scorecard == ic.Scorecard.load("card.toml") and bench.criterion == "polite"


def test_the_key_doesnt_call_a_failed_criterion_a_veto(world):
    criteria = {
        name: {"rules": {f"{name}_judge": {"weight": 1}}, "critical": True} for name in CRITERIA
    }
    key = ic.plots.distribution(ic.measure(world, CARD.replace(criteria=criteria))).get_legend()
    assert "blocked" in [text.get_text() for text in key.get_texts()]
