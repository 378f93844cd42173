import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import iris_calib as ic

SSN = "Your file is ready and can be collected today. It is under the SSN 536-22-8145."
CLEAN = "Your file is ready and can be collected today. Bring the letter that we sent."


def card(**rule):
    return ic.Scorecard(rules={"m": {"level": "span", "scale": "percentage"} | rule})


def spans(*values):
    return pd.DataFrame(
        {"session": "a", "trace": "t", "span": range(len(values)), "metric": "m", "value": values}
    )


def only(data, scorecard):
    [row] = ic.score_sessions(data, scorecard).to_frame().itertuples()
    return row


def test_it_support(it_support, quality):
    row = only(it_support, quality)
    assert (row.percent, row.band, row.passed) == (79, "green", True)
    assert row.score == pytest.approx(0.7895)
    assert (row.worst_metric, row.worst_trace, row.worst_span) == ("Task completion", "t1", "s2")


def test_change_request(long_table):
    data = long_table(
        ("CR", "t", None, "task", 50),
        *[("CR", "t", n, "choice", v) for n, v in enumerate([95, 80, 90, 100])],
        *[("CR", "t", n, "calling", v) for n, v in enumerate([100, 100, 0, 100])],
    )
    rules = {
        "task": {"weight": 50, "level": "trace", "scale": "three-step"},
        "choice": {"weight": 30, "level": "span", "scale": "percentage"},
        "calling": {"weight": 20, "level": "span", "scale": "binary"},
    }
    row = only(data, ic.Scorecard(rules=rules))
    assert (row.percent, row.band, row.worst_metric, row.worst_span) == (67, "orange", "task", "2")


@pytest.mark.parametrize(
    ("second", "critical", "expected"),
    [
        (100, False, (92, "green", True, "adherence")),
        (0, False, (68, "orange", True, "profanity")),
        (0, True, (68, "orange", False, "profanity")),
    ],
)
def test_hr_safety(long_table, second, critical, expected):
    data = long_table(
        ("HR", "1", None, "adherence", 100),
        ("HR", "2", None, "adherence", 70),
        ("HR", "1", None, "profanity", 100),
        ("HR", "2", None, "profanity", second),
    )
    rules = {
        "adherence": {"weight": 51, "level": "trace", "scale": "percentage"},
        "profanity": {"weight": 49, "level": "trace", "scale": "binary", "critical": critical},
    }
    row = only(data, ic.Scorecard(threshold=0.6, rules=rules))
    assert (row.percent, row.band, row.passed, row.worst_metric) == expected
    assert row.worst_trace == "2" and pd.isna(row.worst_span)


@pytest.mark.parametrize(
    ("scale", "values", "mean"),
    [
        ("percentage", [1, 100], 0.505),
        ("percentage", ["72%", "28", "50,0"], 0.5),
        ("binary", ["yes", "No", "100", "0"], 0.5),
        ("binary", [True, True, False, True], 0.75),
        ("three-step", [0, 50, 100, 100], 0.625),
        ("three-step", [1, 2, 3, 3], 0.625),
    ],
)
def test_scales_in_long_wide_and_plain_tables(scale, values, mean):
    wide = spans(*values).drop(columns="metric").rename(columns={"value": "m"})
    for data in (spans(*values), wide):
        assert only(data, card(scale=scale)).score == pytest.approx(mean)
    plain = ic.score(wide[["m"]], card(scale=scale, level=None))
    assert plain.score.mean() == pytest.approx(mean)


@pytest.mark.parametrize(
    ("scale", "wrong"),
    [
        *[("percentage", value) for value in (101, -1, "yes", "high")],
        *[("binary", value) for value in (50, 0.5)],
        *[("three-step", value) for value in (4, 75, "no")],
    ],
)
def test_a_value_outside_its_scale_names_the_row(scale, wrong):
    with pytest.raises(ic.InputError, match=r"'m', data row 2"):
        ic.rollup(spans(100, wrong), card(scale=scale))


def test_a_scale_is_not_guessed_but_a_likely_slip_is_named():
    with pytest.warns(ic.CalibrationWarning, match="1%"):
        assert only(spans(1, 1), card()).percent == 1
    with pytest.warns(ic.CalibrationWarning, match=r"ramp = \[0, 2\]"):
        ic.rollup(spans(0, 1, 2), card(scale="three-step"))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (("IT", "t2", None, "Answer completeness", 5), "given for a trace.*level 'span'"),
        (("IT", "t2", "s1", "Task completion", 5), "given for a span.*level 'session'"),
        (("IT", "t1", "s2", "Answer completeness", 52), "twice.*span 's2', first in data row 3"),
        (("IT", None, None, "Task completion", 70), "twice.*first in data row 1"),
        ((None, "t1", "s9", "Answer completeness", 5), "session is blank"),
        (("IT", "t1", "s9", None, 5), "no metric"),
    ],
)
def test_a_misplaced_row_is_named(it_support, quality, row, message):
    it_support.loc[9] = row
    with pytest.raises(ic.InputError, match=f"data row 10: .*{message}"):
        ic.rollup(it_support, quality)


def test_a_metric_without_a_declared_level_keeps_to_one(it_support):
    it_support.loc[9] = ("IT", None, None, "Tone", 1)
    with pytest.raises(ic.InputError, match=r"data row 10.*data row 8"):
        ic.measure(it_support)


def test_a_misspelt_metric_names_the_nearest(it_support):
    with pytest.raises(ic.InputError, match="Did you mean 'Task completion'"):
        ic.rollup(it_support, ic.Scorecard(rules={"Task complete": {}}))


@pytest.mark.parametrize(
    ("value", "percent", "band"),
    [
        *[(50.4, 50, "red"), (50.5, 51, "orange"), (56.5, 57, "orange")],
        *[(75.4, 75, "orange"), (75.5, 76, "green"), (28.5, 29, "red")],
    ],
)
def test_percent_rounds_half_up_and_sets_the_band(value, percent, band):
    row = only(spans(value), card())
    assert (row.percent, row.band) == (percent, band)


def test_bands_can_be_changed():
    assert only(spans(80), card().replace(bands={"green": 81})).band == "orange"


def test_a_missing_metric_leaves_the_mean(it_support, quality):
    it_support.loc[9] = ("other", None, None, "Task completion", 90)
    it_support.loc[10] = ("IT", "t2", "s2", "Context relevance", None)
    it_support.loc[11] = ("none", "t", "s", "Tone", 90)
    frame = ic.score_sessions(it_support, quality).to_frame()
    assert frame["percent"].tolist() == [79, 90, pd.NA]
    assert frame["undecided"].tolist() == [False, False, True]
    assert frame["uncounted.Tone"].dropna().tolist() == [10, 90]
    assert frame.loc[2, ["band", "worst_metric", "worst_span"]].isna().all()


def test_a_metric_that_is_blank_on_every_step_has_failed(it_support, quality):
    it_support.loc[9] = ("other", None, None, "Task completion", 90)
    it_support.loc[10] = ("other", "t", "s", "Context relevance", None)
    assert ic.score_sessions(it_support, quality).to_frame()["undecided"].tolist() == [False, True]


@pytest.mark.parametrize("failed", [None, "#DIV/0!"])
def test_a_listed_metric_with_no_value_is_unknown(failed):
    assert only(spans(80, 90), card()).passed
    runs = ic.rollup(spans(80, 90, failed), card())
    assert ic.score(runs).undecided.tolist() == [True]
    assert not any("no score" in note for note in runs.source.notes)
    assert only(spans(80, 90, failed), card(required=False)).passed
    assert only(spans(100, 100, 100, failed), card()).passed  # Even a 0 there would pass.


@pytest.mark.parametrize(("cell", "undecided"), [("", False), ("n/a", False), ("#DIV/0!", True)])
def test_a_wide_tables_formula_error_is_no_mere_blank(cell, undecided, tmp_path):
    (path := tmp_path / "wide.csv").write_text(f"session,span,m\ns,1,0.8\ns,2,0.9\ns,3,{cell}\n")
    scorecard = ic.Scorecard(rules={"m": {"level": "span"}})
    dragged = [[None, None, "#DIV/0!"]]
    rows = [["s", 1, 0.8], ["s", 2, 0.9], ["s", 3, cell], *dragged]
    book = tmp_path / "wide.xlsx"
    pd.DataFrame(rows, columns=["session", "span", "m"]).to_excel(book, index=False)
    for file in path, book:
        assert ic.score(ic.rollup(file, scorecard)).undecided.tolist() == [undecided]


def test_minimum_and_maximum_without_reading_again():
    runs = ic.measure(spans(90, 40, 80), card())
    for aggregate, value in {"mean": 0.7, "minimum": 0.4, "maximum": 0.9}.items():
        assert ic.score(runs, card(aggregate=aggregate)).score[0] == pytest.approx(value)


def test_one_bad_span_fails_a_critical_rule_in_either_direction():
    high, low = ic.measure(spans(*[100] * 9, 40), card()), ic.measure(spans(*[0] * 9, 60), card())
    assert ic.score(high).passed[0]
    for runs, direction in ((high, "higher"), (low, "lower")):
        scores = ic.score(runs, card(critical=True, direction=direction))
        assert scores.score[0] == pytest.approx(0.94)
        assert not scores.passed[0] and scores.vetoes["m"][0]


def test_a_critical_rule_that_lacks_one_span_leaves_the_session_undecided():
    row = only(spans(100, None), card(critical=True))
    assert (row.percent, row.undecided, row.passed) == (100, True, False)


def test_a_wide_table_may_repeat_a_trace_value_on_its_spans():
    wide = pd.DataFrame({"session": "a", "trace": [1, 1, 1, 2], "m": [100, 100, None, 0]})
    assert only(wide, card(level="trace")).percent == 50
    wide.loc[2, "m"] = 90
    with pytest.raises(ic.InputError, match=r"data row 3.*twice.*level to 'span'"):
        ic.rollup(wide, card(level="trace"))
    with pytest.raises(ic.InputError, match="no trace column"):
        ic.rollup(wide.drop(columns="trace"), card(level="trace"))


@pytest.mark.parametrize("name", ["s", "é", "a span with a long name"])
def test_a_wide_table_may_not_give_a_span_twice(name):
    names = ["x", name, f"another {name}", "yy", name]
    data = pd.DataFrame({"session": "a", "span": names, "m": [10, 20, 30, 40, 20]})
    assert only(data[:4], card()).percent == 25
    with pytest.raises(ic.InputError, match=r"data row 4.*twice.*data row 1"):
        ic.rollup(data[1:], card())


def test_sessions_need_their_column():
    with pytest.raises(ic.InputError, match="--column session="):
        ic.measure(pd.DataFrame({"m": [70]}), card())


def test_text_rules_roll_up_and_the_scorecard_remembers_it(tmp_path):
    data = pd.DataFrame({"session": ["a"] * 30 + ["b"], "output": [CLEAN] * 29 + [SSN, CLEAN]})
    runs = ic.rollup(data)
    assert ic.score(runs).to_frame()["critical_failures"].tolist() == ["no_pii", ""]
    assert runs.skips["expected_coverage"].tolist() == ["no expected"] * 2
    assert ic.drill_down(runs, "a").worst_span == "30"
    pd.testing.assert_frame_equal(ic.rollup(ic.measure(data)).values, runs.values)
    runs.scorecard.save(tmp_path / "card.toml")
    assert len(ic.measure(data, tmp_path / "card.toml")) == 2


def test_text_that_no_rule_reads_is_named():
    data = pd.DataFrame({"session": "a", "span": ["s", None], "output": [CLEAN, SSN]})
    with pytest.warns(ic.CalibrationWarning, match="no rule reads.*data row 2"):
        ic.rollup(data)


def test_what_holds_for_a_whole_session_is_kept():
    data = spans(10, 20, 30, 40).assign(
        session=["a", "a", "b", "b"],
        label=[None, "pass", "fail", "fail"],
        time=["2026-01-02", "2026-01-01", "2026-01-03", None],
        region=["EU", "EU", None, "US"],
        tool=["x", "y", "x", "x"],
        agent=["y", "x", "x", None],
    )
    with pytest.warns(ic.CalibrationWarning, match="several agents"):
        table = ic.measure(data, card()).table
    assert table["label"].tolist() == [True, False]
    assert table["time"].dt.day.tolist() == [1, 3]
    assert table["region"].tolist() == ["EU", "US"]
    assert table["agent"].tolist() == ["x + y", "x"]
    assert "tool" not in table
    data.loc[0, "label"] = "fail"
    with pytest.raises(ic.InputError, match=r"data row 2.*another label in data row 1"):
        ic.measure(data, card())


def test_labels_join_by_session():
    data = spans(10, 20, 30).assign(session=["a", "a", "b"])
    labels = pd.DataFrame({"id": ["b", "a"], "label": ["pass", "fail"]})
    assert ic.measure(data, card(), labels=labels).labels.tolist() == [False, True]


def test_workbench_labels_of_sessions_count_and_those_of_spans_do_not(tmp_path):
    path = tmp_path / "in.csv"
    pd.DataFrame({"session": list("aab"), "m": [10, 20, 30]}).to_csv(path, index=False)
    span, session = ic.measure(path, card(level=None)).keys[0], ic.rollup(path, card()).keys[1]
    lines = [{"row": span}, {"row": session, "session": True}]
    text = "".join(json.dumps({"format": 1, "action": "pass"} | line) + "\n" for line in lines)
    (tmp_path / "in.csv.labels.jsonl").write_text(text)
    assert ic.measure(path, card()).labels.tolist() == [pd.NA, True]


def test_some_sessions_can_be_taken_and_measured_again():
    runs = ic.measure(spans(10, 20, 30, 40).assign(session=list("aabb")), card()).take([1])
    row = only(runs, card(aggregate="minimum"))
    assert (row.session, row.percent, row.worst_span) == ("b", 30, "2")


def test_saved_sessions_keep_their_worst_values(tmp_path):
    path = tmp_path / "sessions.parquet"
    ic.measure(spans(100, 100, 40), card()).save(path)
    assert ic.score(path).passed[0]
    assert not ic.score(path, card(critical=True)).passed[0]
    with pytest.raises(ic.InputError, match="original data"):
        ic.drill_down(path, "a")


PLACES = st.tuples(*(st.sampled_from(ids) for ids in ("abc", "12", "123", "mk")))


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.dictionaries(PLACES, st.integers(2, 100), min_size=1))
def test_long_and_wide_tables_give_the_plain_two_stage_mean(values):
    places = ["session", "trace", "span"]
    long = pd.DataFrame([(*k, v) for k, v in values.items()], columns=[*places, "metric", "value"])
    wide = long.pivot(index=places, columns="metric", values="value").reset_index()
    weights = pd.Series({"m": 3, "k": 1})[long["metric"].unique()]
    rules = {n: {"weight": w, "level": "span", "scale": "percentage"} for n, w in weights.items()}
    means = long.groupby(["session", "metric"])["value"].mean().unstack()
    expected = (means * weights).sum(axis=1) / (means.notna() * weights).sum(axis=1) / 100
    for data in (long, wide):
        frame = ic.score_sessions(data, ic.Scorecard(rules=rules)).to_frame()
        np.testing.assert_allclose(frame["score"], expected[frame["session"]])
        assert len(frame) == len(expected)


@pytest.mark.parametrize(
    "numbers",
    [
        np.array([2, 0, 127], "int8"),
        np.array([-1, 0, -2]),
        np.array([2**31 - 1, 0, 5]),
        np.array([2**62, 1, 2**62 + 1]),
        pd.array([7, 1, 3], "Int64"),
    ],
)
def test_integer_ids_give_what_the_same_ids_give_as_text(numbers):
    data = spans(90, 20, 70, 60).assign(
        trace=numbers.take([0, 0, 1, 2]), span=numbers.take([0, 1, 1, 2])
    )
    written = data.astype({"trace": "str", "span": "str"})
    assert only(data, card()) == only(written, card())
    assert only(data, card()).percent == 60
    with pytest.raises(ic.InputError, match="given twice"):
        ic.rollup(data.iloc[[0, 1, 2, 1]], card())


@pytest.mark.parametrize("traces", [["b", "b", "a", "c"], ["b", "b ", "a", "c"], [7, 7, 3, 5]])
def test_categorical_ids_give_what_the_same_ids_give_as_text(traces):
    data = spans(90, 20, 70, 60).assign(trace=traces, span=["x", "y", "y", "z"])
    data = data.astype({"trace": "category", "span": "category"})
    assert only(data, card()).percent == 60
    with pytest.raises(ic.InputError, match="given twice"):
        ic.rollup(data.assign(span=pd.Categorical(["x", "x", "y", "z"])), card())


def test_the_command_rolls_up_one_criterion(cli, tmp_path):
    (tmp_path / "spans.csv").write_text("session,span,tone,facts\na,plan,1,0\na,act,0.5,0\n")
    criteria = {name: {"rules": {name: {"weight": 1}}} for name in ("tone", "facts")}
    ic.Scorecard(rules={"tone": {}, "facts": {}}, criteria=criteria).save(tmp_path / "card.toml")
    cli("rollup", "spans.csv", "--scorecard", "card.toml", "--criterion", "tone", "-o", "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")["percent"].tolist() == [75]
