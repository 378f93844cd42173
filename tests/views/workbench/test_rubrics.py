"""Editing and aligning a judge's rubric in the workbench, against stand-ins for the model."""

import json

import numpy as np
import pytest

import iris_calib as ic
from benchmarks import _judges as judges
from iris_calib.rules.judge.replies import Reply

pytestmark = pytest.mark.filterwarnings("ignore::iris_calib.CalibrationWarning")
CARD, OLD = judges.CARD, "Is it a good reply?"
NEW = f"{OLD} Fail the word whatever."
ROWS = judges.replies(3, 120, rude=0.4).astype({"label": "boolean"})
ROWS.loc[110:, "label"] = None


@pytest.fixture
def judge():
    return judges.Direct(judges.learns)


@pytest.fixture
def bench(judge):
    bench = ic.Workbench(ROWS, CARD, judge=judge, rater="kim")
    judge.requests.clear()
    return bench


def graded(judge):
    return [json.loads(each["messages"][-1]["content"]).get("output") for each in judge.requests]


def grades(card, rows=ROWS):
    return ic.measure(rows, card, judge=judges.Direct(judges.learns)).values["good"].tolist()


def rubric_of(card):
    return card.rules["good"].options["rubric"]


def open_tab(bench):
    screen = bench._screen
    screen.tabs.selected_index = screen.tabs.titles.index("Judge")
    return screen.judge, screen.desk


def test_a_try_grades_only_the_labelled_rows_in_view_and_changes_nothing(bench, judge, capsys):
    found, start = bench.try_rubric(NEW), bench.scorecard
    rows = ROWS[bench._state.in_view].dropna()
    assert graded(judge) == rows["output"].tolist() and len(rows) < 110
    assert f"at most {len(rows)} calls" in capsys.readouterr().out
    assert rubric_of(start) == OLD and bench.runs.values["good"].tolist() == grades(CARD)

    card = CARD.with_rule("good", options=CARD.rules["good"].options | {"rubric": NEW})
    was, now = (np.greater_equal(grades(each, rows), 3) == rows["label"] for each in (CARD, card))
    assert (found.before.value, found.after.value) == pytest.approx((was.mean(), now.mean()))
    for change, which in ("fixed", now & ~was), ("broken", was & ~now):
        assert {*found.changed["row"][found.changed["change"] == change]} == {*rows["id"][which]}
    assert "only the final check" in str(found)


def test_use_grades_every_row_and_undo_and_redo_make_no_call(bench, judge):
    bench.use_rubric(NEW)
    card, calls = bench.scorecard, judge.calls
    assert bench.runs.values["good"].tolist() == grades(card) != grades(CARD)
    bench.undo()
    assert rubric_of(bench.scorecard) == OLD and bench.runs.values["good"].tolist() == grades(CARD)
    bench.redo()
    assert bench.scorecard == card and bench.runs.values["good"].tolist() == grades(card)
    check = bench.final_check()
    assert check.gain.value > 0.1 and not check.optimistic and judge.calls == calls
    bench.use_rubric(f"{NEW} Be fair.")
    assert "already checked 1 other" in bench.final_check().optimistic


def test_rows_that_shaped_an_edit_never_count_as_held_out_or_certify_it(bench, judge):
    bench.use_rubric(NEW)
    with pytest.raises(ic.NotCertified):
        bench.auto_tune(review_share=0.3)
    assert bench.auto_tune().held_out.agreement.n == 0
    with pytest.raises(ic.InputError, match="No figure would be held out"):
        bench.align()
    bench.save("card.toml")
    fit, held_back = ic.tune(ROWS, "card.toml", judge=judge), ~bench._state.in_view[:110]
    cuts = ic.thresholds(ROWS, "card.toml", judge=judge)
    assert fit.held_out.agreement.n == cuts.rules["good"].threshold.n == held_back.sum() > 0
    by_criterion = ic.tune(ROWS.rename(columns={"label": "label.kind"}), "card.toml", judge=judge)
    assert by_criterion.held_out.agreement.n == held_back.sum()
    again = ic.tune(ROWS, fit.scorecard, judge=judge, learn=False).scorecard
    for card in "card.toml", again:
        held_out = ic.score(ROWS, card, judge=judge).held_out[:110]
        assert held_out.isna().tolist() == bench._state.in_view[:110].tolist()


def test_align_sees_only_the_rows_in_view_and_their_notes(bench, judge, capsys):
    state = bench._state
    for row in np.flatnonzero(~ROWS["label"].fillna(True)).tolist():
        state.labels.set_note(row, f"Rude, says {'Ann' if state.in_view[row] else 'Hidden'}.")
    found = bench.align()
    assert found.kept and bench.runs.values["good"].tolist() == grades(bench.scorecard)
    taught = str([each["messages"][1:-1] or each["messages"][-1] for each in judge.requests[:-120]])
    assert "says Ann" in taught and "Hidden" not in taught
    assert not any(output in taught for output in ROWS["output"][~state.in_view])
    assert "at most" in capsys.readouterr().out and not bench.final_check().optimistic

    bench.use_rubric(f"{NEW} Be fair.")
    bench.auto_tune()
    bench.undo(), bench.undo(), bench.undo()
    assert rubric_of(bench.scorecard) == OLD and bench.runs.values["good"].tolist() == grades(CARD)


def test_the_cap_half_way_changes_nothing_and_the_replies_are_kept(tmp_path, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    rows = ROWS[:20]
    with judges.served(judges.learns) as address:
        options = {"base_url": address, "max_calls": 30, "cache": tmp_path / "replies.db"}
        bench = ic.Workbench(rows, CARD, judge=ic.Judge(**options))
        with pytest.raises(ic.InputError, match="cap on calls"):
            bench.use_rubric(NEW, force=True)
        assert bench.runs.values["good"].tolist() == grades(CARD, rows)
        bench = ic.Workbench(rows, CARD, judge=(judge := ic.Judge(**options)))
        bench.use_rubric(NEW)
    assert judge.calls == 10 and rubric_of(bench.scorecard) == NEW


def test_rows_lose_their_grades_only_if_the_user_agrees(bench, judge):
    ask, (tab, desk) = judge.ask, open_tab(bench)
    judge.ask = lambda requests: [Reply(fault="a timeout"), *ask(requests)[1:]]
    tab.box.value = NEW
    tab.use.click(), desk.confirm.click()
    assert "1 row got no grade: a timeout" in desk.status.value
    assert rubric_of(bench.scorecard) == OLD and tab.box.value == NEW
    desk.confirm.click()
    assert bench.runs.values["good"].isna().tolist() == [True] + [False] * 119


@pytest.mark.parametrize("button", ["try_out", "use", "align"])
def test_no_call_is_made_without_permission_or_before_the_count(bench, judge, button):
    for each, said in (ic.Workbench(bench.runs), "Nothing was sent"), (bench, "takes at most"):
        tab, desk = open_tab(each)
        tab.box.value = NEW
        getattr(tab, button).click()
        assert said in desk.status.value and not judge.requests
    desk.confirm.click()
    assert judge.requests and "Not done" not in desk.status.value


def test_the_box_follows_undo_and_texts_stay_text(judge):
    rows = ROWS.assign(output=ROWS["output"] + " <img src=x> ann.lee@gmail.com", notes="<b>Rude")
    bench = ic.Workbench(rows, CARD, judge=judge)
    tab, desk = open_tab(bench)
    tab.box.value = typed = f"{NEW} <script>{{0}}</script>"
    tab.try_out.click(), desk.confirm.click()
    page = tab.result.value
    assert "&lt;img" in page and "&lt;b&gt;Rude" in page and "It seems so." in page
    assert "ann.lee" not in page
    tab.use.click(), desk.confirm.click()
    assert rubric_of(bench.scorecard) == typed
    bench.undo()
    assert tab.box.value == OLD


@pytest.mark.parametrize("text", ["", "relevance", f" {OLD}\n"])
def test_a_rubric_that_is_empty_or_unchanged_costs_nothing(bench, judge, text):
    with pytest.raises(ic.InputError, match="rubric"):
        bench.try_rubric(text)
    assert not judge.requests


def test_an_edit_of_a_shipped_rubric_shows_the_judge_no_more_columns(judge):
    card = CARD.with_rule("good", options={"model": "stand-in", "rubric": "relevance"})
    bench = ic.Workbench(ROWS.assign(context="Secret."), card, judge=judge)
    bench.use_rubric(NEW)
    assert "Secret" not in str(judge.requests) and "parcel" in str(judge.requests[-1])


def test_a_criterion_is_tried_and_aligned_on_its_own_labels(judge):
    rows = ROWS.rename(columns={"label": "label.polite"})
    card = ic.Scorecard(
        threshold=0,
        rules={"good": judges.JUDGE | {"dimension": "polite"}},
        criteria={"polite": {"threshold": 0.5}},
    )
    bench = ic.Workbench(rows, card, judge=judge, criterion="polite")
    found = bench.try_rubric(NEW)
    assert found.after.value > found.before.value + 0.1
    assert bench.align().kept
    bench.use_rubric(f"{NEW} Be fair.")
    assert bench.final_check().gain.value > 0.1
    assert bench.scorecard.criterion("polite").tuned.shaped["good"]
    assert bench.auto_tune().criteria["polite"].held_out.agreement.n == 0


def test_an_edit_of_a_criterions_judge_that_came_from_no_file_is_on_record(judge):
    rows, rules = ROWS.rename(columns={"label": "label.polite"}).assign(tone=0.5), {"tone": {}}
    bench = ic.Workbench(rows, ic.Scorecard(criteria={"polite": {"rules": rules}}), judge=judge)
    bench.scorecard = ic.Scorecard(criteria={"polite": {"rules": rules | {"good": judges.JUDGE}}})
    bench.use_rubric(NEW)
    assert bench.auto_tune().criteria["polite"].held_out.agreement.n == 0


def test_a_judge_with_labels_of_its_own_is_compared_with_those(judge):
    rows = ROWS.assign(**{"label.good": ROWS["label"], "label": ~ROWS["label"]})
    found = ic.Workbench(rows, CARD, judge=judge).try_rubric(NEW)
    assert found.subject == "good ≥ 3" and found.after.value > found.before.value + 0.1


def test_an_edit_is_still_on_record_after_a_restart_and_a_slider(judge):
    bench = ic.Workbench(ROWS, CARD, judge=judge, save_to="card.toml")
    options = CARD.rules["good"].options | {"rubric": NEW}
    bench._state.bring(CARD.with_rule("good", options=options))
    bench.save()
    bench = ic.Workbench(ROWS, CARD, judge=judge, save_to="card.toml")
    bench._state.set_threshold(0.6)
    assert bench.auto_tune().held_out.agreement.n == 0


def test_a_deferred_judge_is_asked_only_where_the_verdict_needs_it(judge):
    rows = ROWS.assign(tone=np.random.default_rng(0).normal(ROWS["label"].fillna(True) * 0.2, 0.2))
    card = CARD.with_rule("tone", ramp=[-1, 1])
    card = ic.tune(rows, card, judge=judge, defer="good", learn=False).scorecard
    bench, calls = ic.Workbench(rows, card, judge=judge), judge.calls
    found = bench.try_rubric(NEW)
    assert 0 < judge.calls - calls < 60 and found.before == bench._state.summary.agreement
    bench.use_rubric(NEW)
    assert found.after == bench._state.summary.agreement


def test_the_tab_is_there_only_where_it_can_serve(frame, card, judge):
    assert "Judge" not in ic.Workbench(frame, card)._screen.tabs.titles
    bench = ic.Workbench(ROWS.assign(tone=0.5), ic.Scorecard(rules={"tone": {}}), judge=judge)
    tab, _ = open_tab(bench)
    assert tab.try_out.disabled and "no judge" in tab.result.value
    bench.scorecard = CARD
    assert tab.box.value == OLD and not tab.try_out.disabled
