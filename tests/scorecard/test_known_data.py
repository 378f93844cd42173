"""A scorecard reads data as its own was read, and refuses data that lacks what it needs."""

import numpy as np
import pandas as pd
import pytest

import iris_calib as ic

COLUMNS = {"output": "Bot reply", "context": "KB text", "label": "Broken?"}
START = ic.Scorecard(
    rules={"judge": {}, "no_pii": {}, "grounded": {"kind": "context_overlap", "weight": 1}}
)


@pytest.fixture(scope="module")
def tidy():
    rng = np.random.default_rng(0)
    judge, kept = rng.random(80).round(3), rng.random(80) < 0.7
    return pd.DataFrame(
        {
            "id": [f"r{n}" for n in range(80)],
            "output": [
                f"Parcel {n} left." if k else f"Cats nap, {n}0." for n, k in enumerate(kept)
            ],
            "context": [f"Parcel {n} left on Monday." for n in range(80)],
            "judge": judge,
            "label": kept & (judge > 0.3),
        }
    )


@pytest.fixture(scope="module")
def own(tidy):
    return tidy.assign(label=~tidy["label"]).rename(columns=COLUMNS)


@pytest.fixture(scope="module")
def card(own, tmp_path_factory):
    path = tmp_path_factory.mktemp("card") / "card.toml"
    ic.tune(own, START, columns=COLUMNS, true_is_bad=True).scorecard.save(path)
    return ic.Scorecard.load(path)


def knowing(data, **options):
    """The starting scorecard, as a workbench on this data saves it."""
    return ic.Workbench(data, ic.Scorecard(rules={"judge": {}}), **options).scorecard


def test_a_renamed_column_is_named_once(tidy, own, card, tmp_path):
    want = ic.score(tidy.drop(columns="label"), card).passed.tolist()
    assert len(set(want)) == 2
    unlabelled = own.drop(columns="Broken?")
    for data in (own, unlabelled, unlabelled.rename(columns={"Bot reply": "response"})):
        assert ic.score(data, card).passed.tolist() == want
    own.to_csv(tmp_path / "own.csv", index=False)
    ic.score_file(tmp_path / "own.csv", tmp_path / "out.csv", card)
    assert pd.read_csv(tmp_path / "out.csv")["passed"].tolist() == want
    assert [card.evaluate(**row).passed for row in unlabelled.to_dict("records")] == want
    assert ic.Workbench(own, card).runs.labels.tolist() == tidy["label"].tolist()
    assert ic.compare(own, START, card).after.scores.passed.tolist() == want
    assert ic.accuracy(own, card).held_out.agreement.value > 0.9
    assert ic.drift(own, card).drifted == []


def test_an_export_reads_the_same_names(own, card, tmp_path):
    from iris_calib.exports.promptfoo import grade

    assert "KB text" in str(ic.export(card, tmp_path, to="promptfoo"))
    for row in own.head(6).to_dict("records"):
        seen = {"prompt": "", "provider": {"id": "echo"}, "response": {"output": row["Bot reply"]}}
        graded = grade(tmp_path / "iris_scorecard.toml", seen | {"vars": row | {"Bot reply": ""}})
        assert graded["score"] == pytest.approx(card.evaluate(**row).score)


def test_options_override_what_is_remembered(tidy, own, card, cli, tmp_path):
    assert ic.measure(own, card, true_is_bad=False).labels.tolist() == own["Broken?"].tolist()
    other = ic.measure(own.assign(draft="Hello."), card, columns={"output": "draft"})
    assert set(other.table["output"]) == {"Hello."}
    card.save(tmp_path / "card.toml")
    own.to_csv(tmp_path / "own.csv", index=False)
    given = (tmp_path / "own.csv", "--scorecard", tmp_path / "card.toml", "--json")
    assert cli("accuracy", *given, "--true-is-good").json["verdict"]["agreement"]["value"] < 0.1
    assert cli("compare", *given).json["differences"]["agreement"]["value"] > 0


def test_true_is_bad_holds_only_for_its_own_column(tidy, card):
    with pytest.warns(ic.CalibrationWarning, match="true in 'label' is taken as acceptable"):
        assert ic.measure(tidy, card).labels.tolist() == tidy["label"].tolist()


def test_a_cut_off_holds_for_grades_and_not_for_verdicts():
    graded = pd.DataFrame({"judge": [0.1, 0.9], "Stars": [2, 5]})
    for role in ("label", "rating"):
        card = knowing(graded, columns={role: "Stars"}, label_cutoff=4)
        verdicts = graded.drop(columns="Stars").assign(label=[0, 1])
        for data in (graded, graded.rename(columns={"Stars": role}), verdicts):
            assert ic.measure(data, card).labels.tolist() == [False, True]
        assert ic.measure(graded.drop(columns="Stars"), card).labels.count() == 0


def test_a_name_that_was_passed_over_takes_no_role(tidy, own):
    both = own.assign(answer="What a person would have said.")
    card = ic.Workbench(both, START, columns=COLUMNS).scorecard
    with pytest.raises(ic.InputError, match="'Bot reply' \\(the output\\)"):
        ic.score(both.drop(columns="Bot reply"), card)


def test_a_file_of_labels_is_not_remembered_but_its_words_are():
    rows = pd.DataFrame({"id": ["a", "b"], "judge": [0.1, 0.9]})
    labels = pd.DataFrame({"id": ["b", "a"], "QA": ["fine", "meh"]})
    words = {"pass_labels": ["fine"], "fail_labels": ["meh"]}
    card = knowing(rows, labels=labels, columns={"label": "QA"}, **words)
    assert ic.measure(rows, card).labels.count() == 0
    assert ic.measure(rows, card, labels=labels).labels.tolist() == [False, True]
    assert ic.measure(rows, card, labels=labels, pass_labels=["meh", "fine"]).labels.all()


def test_one_files_options_do_not_misread_the_next(tmp_path):
    text = "judge;tokens;city;time\n1;1,234;Łódź jest duża;03/04/2026\n"
    first, second = tmp_path / "first.csv", tmp_path / "second.csv"
    first.write_text(text, "cp1250")
    card = knowing(first, encoding="cp1250", decimal=",", day_first=True)
    row = ic.measure(first, card).table.iloc[0]
    assert (row["tokens"], row["city"], row["time"].month) == (1.234, "Łódź jest duża", 4)

    first.write_text("judge,tokens,city,time\n0.5,1.234,Łódź,04/30/2026\n", "utf-8")
    row = ic.measure(first, card).table.iloc[0]
    assert (row["tokens"], row["city"], row["time"].month) == (1.234, "Łódź", 4)
    second.write_text(text, "utf-8")
    with pytest.raises(ic.InputError, match="--decimal"):
        ic.measure(second, card)


def test_the_next_files_dates_are_read_alike_with_a_warning(tmp_path):
    first, second = tmp_path / "first.csv", tmp_path / "second.csv"
    for path in first, second:
        path.write_text("judge,time\n1,03/04/2026\n")
    card = knowing(first, day_first=True)
    with pytest.warns(ic.CalibrationWarning, match="with the day first, as the scorecard's"):
        assert ic.measure(second, card).table["time"][0].month == 4


def test_a_renamed_score_is_named_once(own, card, tmp_path):
    renamed, expected = own.rename(columns={"judge": "Grade v2"}), ic.accuracy(own, card).held_out
    with pytest.raises(ic.InputError, match="--column judge=NAME"):
        ic.score(renamed, card)
    assert ic.accuracy(renamed, card, columns={"judge": "Grade v2"}).held_out == expected

    setup = ic.Setup(renamed, card)
    for use, mended in ("judge", True), (None, False), ("judge", True):
        setup.use("Grade v2", use)
        assert (setup.problem is None) == mended
    setup.save(path := tmp_path / "card.toml")
    for data in renamed, own:
        assert ic.accuracy(data, path).held_out == expected
    row = renamed.drop(columns=["id", "Broken?"]).iloc[0]
    assert ic.Scorecard.load(path).evaluate(**row).score == ic.score(own, card).score[0]
    ic.score_file(renamed, tmp_path / "out.csv", path)
    assert pd.read_csv(tmp_path / "out.csv")["judge.value"].equals(own["judge"])


def test_a_sheet_is_used_where_there_is_one(tmp_path):
    with pd.ExcelWriter(tmp_path / "two.xlsx") as book:
        for name, value in ("Old", 0.1), ("New", 0.9):
            pd.DataFrame({"id": ["a"], "judge": value}).to_excel(book, sheet_name=name, index=False)
    pd.DataFrame({"id": ["a"], "judge": 0.5}).to_excel(tmp_path / "one.xlsx", index=False)
    card = knowing(tmp_path / "two.xlsx", sheet="New")
    assert [ic.score(tmp_path / f"{n}.xlsx", card).score[0] for n in ("two", "one")] == [0.9, 0.5]


def test_sessions_are_remembered():
    wide = pd.DataFrame({"Chat": ["a", "a", "b"], "span": ["x", "y", "x"], "judge": [1, 0.5, 0.2]})
    long = wide.rename(columns={"judge": "value"}).assign(metric="judge")
    card = knowing(long, columns={"session": "Chat"})
    assert ic.score(wide, card).score.tolist() == [0.75, 0.2]
    assert len(ic.score(wide, card, columns={"session": ""}).score) == 3


def test_a_lost_column_is_refused_by_its_name(own, card, tmp_path):
    lost = own.rename(columns={"KB text": "Passages"})
    lost.to_parquet(tmp_path / "lost.parquet")
    ic.measure(lost, START, columns={"output": "Bot reply"}).save(tmp_path / "runs.parquet")
    for attempt in (
        lambda: ic.score(lost, card),
        lambda: ic.score(tmp_path / "runs.parquet", card),
        lambda: ic.rollup(lost.assign(session=lost["id"]), card),
        lambda: ic.score_file(tmp_path / "lost.parquet", tmp_path / "out.csv", card),
    ):
        with pytest.raises(ic.InputError, match=r"'KB text' \(the context\), for grounded"):
            attempt()
    assert ic.drift(lost, card).drifted == ["grounded"]
    mended = ic.score(lost, card, columns={"context": "Passages"})
    assert mended.passed.tolist() == ic.score(own, card).passed.tolist()
    with pytest.warns(ic.CalibrationWarning, match="grounded"):
        assert not ic.score(lost, card, columns={"context": ""}).passed.any()
    ic.score(lost, card.with_rule("grounded", weight=0))


def test_doing_without_the_context_keeps_the_veto_on_personal_data(own):
    named = {"output": "Bot reply", "context": "KB text"}
    runs = ic.measure(own[list(named.values())].assign(label=own.index % 2 == 0), columns=named)
    assert ic.tune(runs, without="context").scorecard.rules["no_pii"].critical


def test_a_cluster_reads_and_refuses_alike(own, card, tmp_path):
    distributed = pytest.importorskip("distributed")
    for name, frame in ("own", own), ("lost", own.drop(columns="KB text")):
        (tmp_path / name).mkdir()
        frame.to_parquet(tmp_path / name / "part.parquet")
    with distributed.Client(processes=False, n_workers=1, dashboard_address=None) as client:
        scored = ic.score_file(tmp_path / "own", tmp_path / "out.csv", card, cluster=client)
        assert scored.passed == ic.score(own, card).passed.sum()
        with pytest.raises(ic.InputError, match="'KB text'"):
            ic.score_file(tmp_path / "lost", tmp_path / "out.csv", card, cluster=client)
