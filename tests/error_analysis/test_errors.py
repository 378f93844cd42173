import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.proportion import proportion_confint

import iris_calib as ic

CARD = ic.Scorecard(threshold=0.5, rules={"judge": {}})
WORDS = ["the", "parcel", "order", "refund", "ships", "today", "from", "our", "depot", "you"]
ROWS = 450

pytestmark = pytest.mark.filterwarnings("ignore::iris_calib.CalibrationWarning")


def rows(seed=0, *, worse=0.08, phrase=None, count=ROWS):
    """A judge that is wrong on 8% of rows, and on `worse` in billing. It misses the phrase."""
    rng = np.random.default_rng(seed)
    topic = rng.choice(["billing", "login", "returns", "shipping", "other"], count)
    label = rng.random(count) < 0.65
    passes = label != (rng.random(count) < np.where(topic == "billing", worse, 0.08))
    output = [" ".join(rng.choice(WORDS, 10)) + "." for _ in range(count)]
    frame = pd.DataFrame({"id": range(count), "output": output, "topic": topic, "label": label})
    frame["judge"] = ((passes + rng.uniform(0.02, 0.98, count)) / 2).round(4)
    frame["latency"] = rng.lognormal(6, 1, count).round(1)
    if phrase:
        marked = rng.random(count) < 0.15
        # In place of other words, so that the length doesn't give it away.
        kept = frame["output"].str[: -len(phrase) - 2]
        frame.loc[marked, "output"] = kept + f". {phrase}"
        frame.loc[marked, "label"] = False
    return frame


def wrong_where(frame, marked):
    """The judge is wrong on two in three of the marked rows."""
    flips = np.asarray(marked) & (np.arange(len(frame)) % 3 > 0)
    return frame.assign(label=frame["label"].mask(flips, frame["judge"] < 0.5))


def figures(found):
    return {key: found.to_dict()[key] for key in ("slices", "phrases", "columns", "gain")}


@pytest.fixture(scope="module")
def frame():
    return rows(worse=0.5, phrase="As far as I know.")


@pytest.fixture(scope="module")
def found(frame):
    return ic.errors(frame, CARD)


def test_a_slice_has_the_figures_of_its_rows(frame, found):
    one = found.slices[0]
    wrong, billing = (frame["judge"] >= 0.5) != frame["label"], frame["topic"] == "billing"
    assert (one.column, one.value, one.rows) == ("topic", "billing", billing.sum())
    wilson = proportion_confint(wrong[billing].sum(), billing.sum(), method="wilson")
    assert (one.error_rate.low, one.error_rate.high) == pytest.approx(wilson, abs=0.005)
    assert one.share_of_errors == pytest.approx(wrong[billing].sum() / wrong.sum())
    assert found.rows(one).index.equals(frame.index[billing])
    assert found.rows(one, wrong=True).index.equals(frame.index[billing & wrong])


@pytest.mark.parametrize("column", ["latency", "time", "output length", "retried"])
def test_ranges_and_flags_are_found(column):
    frame = rows().assign(time=pd.date_range("2026-01-01", periods=ROWS, freq="5h"))
    frame["retried"] = np.arange(ROWS) % 7 == 0
    cells = frame["output"].str.len() if column == "output length" else frame[column]
    marked = cells if column == "retried" else cells.rank(pct=True).between(0.5, 0.7)
    found = ic.errors(wrong_where(frame, marked), CARD)
    (one,) = found.slices
    assert one.column == column
    assert marked[found.rows(one).index].mean() > 0.7
    if column == "latency":
        within = frame["latency"].between(one.low, one.high, "left")
        assert found.rows(one).index.equals(frame.index[within])


def test_near_duplicates_are_named_once():
    frame = rows(worse=0.5)
    (one,) = ic.errors(frame.assign(way_in=frame["topic"].str.upper()), CARD).slices
    assert (one.name, one.alike) == ("topic: billing", ["way_in: BILLING"])


def test_an_added_phrase_acts_on_new_rows(found):
    (offer,) = found.phrases
    assert (offer.phrase, offer.marks, offer.added) == ("as far as i know", "false passes", True)
    assert not found.scorecard.evaluate("As far  as I KNOW, yes.", judge=0.9).passed
    assert found.scorecard.evaluate("As far as I knowingly say.", judge=0.9).passed


def test_a_phrase_can_mark_false_fails():
    frame = rows()
    marked = np.arange(ROWS) % 6 == 0
    frame.loc[marked, "output"] += " 请稍等"
    frame.loc[marked, ["label", "judge"]] = True, 0.3
    found = ic.errors(frame, CARD)
    assert [(one.phrase, one.marks) for one in found.phrases] == [("请稍等", "false fails")]
    assert found.scorecard.evaluate("好的请稍等吧", judge=0.3).passed
    assert not found.scorecard.evaluate("好的", judge=0.3).passed


@pytest.mark.parametrize("dimensions", [{}, {"other": 1}])
def test_unused_columns_are_added(dimensions, tmp_path):
    frame = rows(worse=0.5)
    frame["risk"] = 100 - 40 * frame["label"] + np.random.default_rng(1).normal(0, 16, ROWS)
    frame["stopped"] = np.where(np.arange(ROWS) % 6 == 0, "length", "end")
    frame["label"] &= frame["stopped"] == "end"
    found = ic.errors(frame, CARD.replace(dimensions=dimensions))
    added = {one.name: one.marks for one in found.columns if one.added}
    assert added == {"risk": "lower is better", "stopped: length": "false passes"}
    found.scorecard.save(tmp_path / "card.toml")
    again = ic.errors(frame, tmp_path / "card.toml")
    assert again.error_rate.value == pytest.approx(found.error_rate.value - found.gain.value)
    assert not again.added
    verdicts = (found.scorecard.evaluate(judge=1, risk=50, stopped=s) for s in ("end", "length"))
    assert [one.passed for one in verdicts] == [True, False]


@pytest.mark.parametrize("filled", [True, False])
def test_a_blank_is_unknown_to_a_rule_on_a_column_that_is_always_filled(filled):
    options = {"within": "area", "value": "Warranty", "always_filled": filled}
    veto = {"kind": "has_value", "critical": True, "options": options}
    card = ic.Scorecard(rules={"judge": {}, "area": veto})
    rows = pd.DataFrame({"judge": 0.9, "area": ["Billing", "Warranty", None]})
    assert ic.score(rows, card).passed.tolist() == [True, False, not filled]


def test_a_column_whose_values_differ_is_offered_as_a_score_for_each():
    rng = np.random.default_rng(0)
    lifts = {"how-to": 3, "billing": 1.5, "login": 0, "returns": -1.5, "legal": -3}
    frame = pd.DataFrame({"id": range(600), "topic": rng.choice(list(lifts), 600)})
    frame["judge"] = rng.random(600).round(4)
    frame["label"] = rng.logistic(size=600) < 6 * frame["judge"] - 3 + frame["topic"].map(lifts)
    found = ic.errors(frame, CARD)
    assert [(one.name, one.effect, one.added) for one in found.offers] == [("topic", "score", True)]
    card = found.scorecard
    assert list(card.rules["topic"].options["fitted"]) == list(lifts)
    assert [card.evaluate(judge=0.5, topic=t).passed for t in ("How-to", "legal")] == [True, False]
    before, after = ic.accuracy(frame, CARD), ic.accuracy(frame, card)
    gain = after.held_out.agreement.value - before.verdict.agreement.value
    assert gain == pytest.approx(found.gain.value)
    # Each fold has its own five values, which no label of that fold shaped.
    assert ic.score(frame, card).out_of_fold(only=True).runs.values["topic"].nunique() > 20


def test_columns_that_restate_the_label_are_never_rules():
    frame = rows()
    rejected, rng = ~frame["label"], np.random.default_rng(1)
    late = {
        "qa": np.where(rejected != (rng.random(ROWS) < 0.01), "bad", "good"),
        "stars": np.where(rejected, 1, 4) + rng.random(ROWS),
        "severity": np.where(rejected & (rng.random(ROWS) < 0.5), 2, np.nan),
        "fault": np.where(rejected & (rng.random(ROWS) < 0.7), rng.choice(["a", "b"], ROWS), "no"),
        "Reviewer comments": np.where(rejected != (rng.random(ROWS) < 0.1), "rude", "fine"),
    }
    found = ic.errors(frame.assign(**late), CARD)
    assert set(found.hindsight) == set(late)
    assert not found.offers and not found.slices


def test_notes_in_the_label_file_make_slices(tmp_path):
    frame, path = rows(), tmp_path / "runs.csv"
    marked = np.arange(ROWS) % 8 == 0
    frame = wrong_where(frame, marked)
    frame.drop(columns="label").to_csv(path, index=False)
    sheet = frame[["id", "label"]].assign(note=np.where(marked, "Sarcasm, again", ""))
    sheet.to_csv(tmp_path / "sheet.csv", index=False)
    ic.add_labels(path, tmp_path / "sheet.csv", rater="a", scorecard=CARD)
    found = ic.errors(path, CARD)
    assert [(one.column, one.rows) for one in found.slices] == [("raters' notes", marked.sum())]
    assert not found.offers


@pytest.mark.parametrize(
    "secret",
    ["dana.roe@gmail.com", "536-22-8145", "Dana Roe", "password: hunter2x", "4539 1488 0343 6467"],
)
def test_phrases_hold_no_personal_data(secret):
    found = ic.errors(rows(phrase=f"Please note {secret}", count=300), CARD)
    assert "please note" in found.phrases[0].phrase
    quoted = [one.phrase for one in found.phrases]
    parts = ("dana", "roe", "536", "8145", "hunter", "4539", "6467")
    assert not [part for part in parts if part in " ".join(quoted).lower()]


@pytest.mark.parametrize(
    ("said", "name"),
    [
        ("please note", "dana roe"),
        ("please ask", "rajesh oyelaran"),
        ("please call", "zoë's"),
        ("please ask", "mark brown"),
        ("best regards,", "grace"),
        ("please tell mr", "baker"),
        ("please ask", "THADDEUS"),
        ("please tell", "dmitri volkov"),
        ("please tell", "emily"),
    ],
)
def test_a_name_in_lower_case_is_no_phrase(said, name):
    found = ic.errors(rows(phrase=f"{said} {name}", count=300), CARD)
    assert found.phrases[0].phrase == said.removesuffix(",")
    assert not set(name.lower().split()) & set(" ".join(o.phrase for o in found.phrases).split())


def test_a_word_in_a_column_of_people_is_no_phrase():
    frame = rows(phrase="please tell winter", count=300)
    handlers = np.resize(["Winter Lee", "Maria Lopez", "Sam Park"], 300)
    assert ic.errors(frame, CARD).phrases[0].phrase == "please tell winter"
    assert ic.errors(frame.assign(handler=handlers), CARD).phrases[0].phrase == "please tell"


@pytest.mark.parametrize(
    "phrase", ["leider nicht möglich", "check your zorbomat", "RMA denied", "we will mark it good"]
)
def test_words_that_are_not_used_as_names_make_phrases(phrase):
    assert ic.errors(rows(phrase=phrase, count=300), CARD).phrases[0].phrase == phrase.lower()


@pytest.mark.parametrize(("blank", "required"), [(50, True), (5, False)])
def test_an_added_column_is_optional_only_if_often_blank(blank, required):
    frame = rows()
    frame["risk"] = 100 - 40 * frame["label"] + np.random.default_rng(1).normal(0, 12, ROWS)
    frame["judge"] = frame["judge"].where(frame["id"] % 3 > 0, 0.9)
    found = ic.errors(frame.assign(risk=frame["risk"].where(frame["id"] % blank > 0)), CARD)
    assert found.scorecard.rules["risk"].required is required
    assert ("optional: risk" in " ".join(found.notes)) is not required


def test_order_format_and_copies_change_nothing(frame, found, tmp_path):
    shuffled = frame.sample(frac=1, random_state=0).astype({"latency": "float32"})
    shuffled.to_parquet(tmp_path / "runs.parquet")
    assert figures(ic.errors(tmp_path / "runs.parquet", CARD)) == figures(found)
    renamed = frame.rename(columns={"output": "Bot says"})
    assert figures(ic.errors(renamed, CARD, columns={"output": "Bot says"})) == figures(found)
    assert figures(ic.errors(pd.concat([frame] * 3), CARD)) == figures(found)
    by_rater = pd.concat([frame.assign(rater=name) for name in "abc"])
    assert figures(ic.errors(by_rater, CARD)) == figures(found)


def test_a_few_bad_groups_are_no_slice():
    frame = rows(count=600).assign(group=np.arange(600) // 10)
    frame["judge"] = np.where(frame["label"] == (frame["group"] % 12 > 0), 0.9, 0.1)
    frame["shift"] = np.where(frame["group"].isin([0, 12, 1, 2, 3, 4]), "night", "day")
    assert ic.errors(frame.drop(columns="group"), CARD).slices
    assert "Nothing stands out" in ic.errors(frame, CARD).finding


def test_shuffled_labels_show_nothing(frame):
    # The verdict follows the topic, so its error rate does too.
    frame = frame.assign(judge=frame["judge"].mask(frame["topic"] == "login", 0.1))
    for seed in range(5):
        labels = np.random.default_rng(seed).random(ROWS) < 0.85
        found = ic.errors(frame.assign(label=labels), CARD)
        assert not found.slices and not found.offers


def test_targeted_labels_take_no_part(frame):
    picked = np.where(frame["topic"] == "billing", "targeted", "random")
    found = ic.errors(frame.assign(picked=picked), CARD)
    assert found.error_rate.n == (picked == "random").sum()
    assert "topic" not in [one.column for one in found.slices]


def test_disputed_errors_are_pointed_out(found):
    frame = rows()
    wrong = (frame["judge"] >= 0.5) != frame["label"]
    votes = {
        "rater.a": frame["label"],
        "rater.b": frame["label"],
        "rater.c": frame["label"] != wrong,
    }
    assert (
        "mostly rows that the raters dispute: 100.0%"
        in ic.errors(frame.assign(**votes), CARD).finding
    )
    assert found.disputed.value is None and "dispute" not in found.finding


def test_later_figures_stay_held_out(frame):
    fit = ic.tune(frame, CARD, learn=False)  # It would learn the phrase, and leave no gain.
    found = ic.errors(frame, fit.scorecard)
    assert found.error_rate.value == pytest.approx(1 - fit.held_out.agreement.value)
    expected = pytest.approx(fit.held_out.agreement.value + found.gain.value)
    renumbered = frame.assign(id=frame["id"] + 1000)
    result = ic.accuracy(renumbered, found.scorecard)
    assert result.optimistic and result.held_out.agreement.value == expected
    assert ic.check(frame, found.scorecard, min_agreement=0.75).passed
    edited = found.scorecard.replace(threshold=0.41)
    assert ic.accuracy(frame, edited).held_out is None
    assert "optimistic" in ic.errors(frame, edited).finding
    edited = ic.errors(frame, fit.scorecard.replace(threshold=0.41))
    assert edited.offers and "held-out gain" not in str(edited)
    assert "held-out gain" in str(found)


def test_a_phrase_that_needs_every_group_gains_nothing():
    frame = rows()
    frame["label"] = frame["judge"] >= 0.5
    marked = frame.index[frame["label"]][:5]
    frame.loc[marked, "output"] += " Alas."
    frame.loc[marked, "label"] = False
    found = ic.errors(frame, CARD)
    (offer,) = found.phrases
    assert (offer.phrase, offer.gain.value, offer.added) == ("alas", 0, False)
    assert found.scorecard == CARD


def test_sessions_are_judged_whole(frame):
    first = frame.assign(session=frame["id"], span=0, output="One moment.")
    spans = pd.concat([first, frame.assign(session=frame["id"], span=1)]).drop(columns="id")
    found = ic.errors(ic.rollup(spans, CARD))
    assert f"of {ROWS} sessions" in found.finding
    assert found.slices[0].name == "topic: billing"
    result = ic.accuracy(spans, found.scorecard).held_out
    assert found.added and result.agreement.value > 1.05 - found.error_rate.value


def test_no_labels_are_refused(frame):
    with pytest.raises(ic.InputError, match="has no labels"):
        ic.errors(frame.drop(columns="label"), CARD)


def test_the_command_saves_the_rules(frame, cli, tmp_path):
    frame.rename(columns={"output": "Bot says"}).to_csv(tmp_path / "runs.csv", index=False)
    CARD.save(tmp_path / "start.toml")
    flags = "--scorecard", "start.toml", "--column", "output=Bot says"
    said = cli("errors", "runs.csv", *flags, "-o", "new.toml", "--json").json
    assert {"column": "topic", "value": "billing"}.items() <= said["slices"][0].items()
    assert said["phrases"][0]["phrase"] == "as far as i know"
    ic.score_file(tmp_path / "runs.csv", tmp_path / "out.csv", tmp_path / "new.toml")
    passed = pd.read_csv(tmp_path / "out.csv")["passed"]
    assert passed.equals((frame["judge"] >= 0.5) & ~frame["output"].str.contains("far"))


def test_the_tab_keeps_off_the_held_back_rows(frame, tmp_path):
    bench = ic.Workbench(frame, CARD, label_file=tmp_path / "labels.jsonl")
    screen, state = bench._screen, bench._state
    screen.tabs.selected_index = screen.tabs.titles.index("Errors")
    screen.errors.search.click()
    assert screen.errors.found.error_rate.n == state.in_view.sum()
    screen.errors.links[0].click()
    listed = [row for _, row in screen.rows.rows.options]
    assert screen.tabs.titles[screen.tabs.selected_index] == "Rows"
    assert state.in_view[listed].all() and set(frame["topic"].iloc[listed]) == {"billing"}
    screen.errors.add.click()
    check = bench.final_check()
    assert check.gain.value > 0 and not check.optimistic
    bench.undo()
    assert bench.scorecard == CARD


def test_the_report_quotes_phrases_only_with_examples(frame, found):
    for card in CARD, found.scorecard:
        page = ic.report(frame, card)
        written = page.to_markdown() + str(page.to_dict())
        assert "topic: (not shown)" in written and "as far as" not in written.lower()
    page = ic.report(frame, CARD, examples=1)
    assert page.to_dict()["errors"]["phrases"][0]["phrase"] == "as far as i know"
    assert "“as far as i know” in output" in page.to_markdown()


def test_a_tool_makes_a_slice():
    marked = np.arange(ROWS) % 7 == 0
    calls = [[{"name": "look_up"}, *[{"name": "send_refund"}] * int(one)] for one in marked]
    found = ic.errors(wrong_where(rows().assign(tool_calls=calls), marked), CARD)
    assert [one.name for one in found.slices] == ["“send_refund” in the tools called"]


@pytest.mark.parametrize("dimensions", [{}, {"other": 1}])
def test_a_fold_gets_no_credit_for_a_rule_that_it_got_added(dimensions):
    frame = rows(count=300).filter(["id", "output", "judge"])
    frame["label"] = frame["judge"] >= 0.5
    marked = frame.index[frame["label"]][:12]
    frame.loc[marked, "output"] += " Alas."
    frame.loc[marked[:-2], "label"] = False
    found = ic.errors(frame, CARD.replace(dimensions=dimensions))
    (offer,) = found.phrases
    assert offer.added and found.gain.value < offer.gain.value
    assert not found.scorecard.evaluate("Alas.", judge=0.9).passed
    recorded = ic.accuracy(frame, found.scorecard).held_out.agreement.value
    assert recorded == pytest.approx(1 - found.error_rate.value + found.gain.value)
    assert "In 3 of the 5 folds" in " ".join(found.notes)
    assert not ic.errors(frame, found.scorecard).offers
    fit = ic.tune(frame, ic.Scorecard(**found.scorecard.to_dict()))
    assert fit.held_out.agreement.value <= recorded < 1 - 2 / 300
