"""What must never change a result, over every command that it applies to.

A new command joins by a line in `COMMANDS`.
"""

import json
import re
import shutil
from collections import namedtuple
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.main import get_command

import iris_calib as ic
from benchmarks import _judges as judges
from iris_calib.cli.app import app

pytestmark = pytest.mark.filterwarnings("ignore::iris_calib.CalibrationWarning")
ROWS = 400


def world(seed):
    """Two scores and a reference, any of which can show that an answer is wrong."""
    rng, number = np.random.default_rng(seed), np.arange(ROWS) + seed * ROWS
    good = rng.random(ROWS) < 0.7
    return pd.DataFrame(
        {
            "id": number,
            "session": number,
            "input": [f"What does item {n} cost?" for n in number],
            "output": [f"Item {n} costs {n + 9000} dollars." for n in number],
            "expected": (number + 9000 + (~good & (rng.random(ROWS) < 0.5))).astype(str),
            "judge": rng.normal(0.3 + 0.45 * good, 0.13).clip(0, 1),
            "tone": rng.normal(0.55 + 0.25 * good, 0.15).clip(0, 1),
            "label": good,
        }
    )


def blanked(frame, column, rows):
    return frame.assign(**{column: frame[column].mask(rows)})


CALIBRATION = blanked(world(0), "judge", np.arange(ROWS) % 50 == 0)
NEW = world(1)
SCORES = {"scores": ["judge", "tone"]}
BY_HAND = ic.Scorecard(threshold=0.55, rules={"judge": {"weight": 2}, "tone": {}})


def from_setup(folder):
    ic.Setup(CALIBRATION).save(folder / "setup.toml")
    return ic.Scorecard.load(folder / "setup.toml")


def by_criterion(frame):
    labels = dict.fromkeys(["label.judge", "label.tone"], frame["label"])
    return frame.drop(columns="label").assign(**labels)


# Every way to get a scorecard.
SOURCES = {
    "by hand": lambda folder: BY_HAND,
    "setup": from_setup,
    "thresholds": lambda folder: ic.thresholds(CALIBRATION, **SCORES).scorecard,
    "tune": lambda folder: ic.tune(CALIBRATION, **SCORES).scorecard,
    "bands": lambda folder: ic.tune_bands(CALIBRATION, BY_HAND).scorecard,
    "review band": lambda folder: ic.tune(CALIBRATION, review_share=0.2, **SCORES).scorecard,
    "cascade": lambda folder: ic.tune(CALIBRATION, defer="judge", **SCORES).scorecard,
    "criteria": lambda folder: ic.tune(by_criterion(CALIBRATION), **SCORES).scorecard,
    "workbench": lambda folder: ic.Workbench(CALIBRATION, BY_HAND).scorecard,
}


@pytest.fixture(scope="module", params=SOURCES)
def card(request, tmp_path_factory):
    return SOURCES[request.param](tmp_path_factory.mktemp("card"))


@pytest.fixture(scope="module")
def folder(card, tmp_path_factory):
    """For one scorecard's tests. It holds the report on the new rows."""
    ic.report(NEW, card).save((folder := tmp_path_factory.mktemp("new")) / "report.json")
    return folder


def written(frame):
    """Per row, whether it passes, and whether it is sure enough to skip each further check."""
    return np.concatenate([frame["passed"], ~frame.filter(["review", "deferred"]).stack()])


def scored_file(data, card, folder):
    ic.score_file(data, folder / "scores.csv", card, force=True)
    return written(pd.read_csv(folder / "scores.csv"))


def evaluated(data, card, folder):
    columns = ["output", "input", "expected", *card.data.columns, "judge", "tone"]
    rows = data.filter(dict.fromkeys(columns)).head(60).to_dict("records")
    return [card.evaluate(**row).passed for row in rows]


def reopened(data, card, folder):
    ic.measure(data, card).save(folder / "runs.parquet")
    return written(ic.score(folder / "runs.parquet").to_frame())


def gated(data, card, folder):
    gates = [
        ic.check(data, card, against=NEW, max_drop=0.02, min_pass_rate=0.5),
        ic.check(data, card, baseline=folder / "report.json", max_drop=0.02, observed=True),
        ic.check(data, card, min_pass_rate=0.5, min_agreement=0.7, max_false_pass=0.5),
    ]
    asked = [gate.checks[:count] for gate, count in zip(gates, (2, 1, 3), strict=True)]
    figures = [c.estimate.value * (1 if c.side == "min" else -1) for each in asked for c in each]
    return [*figures, *(gate.passed for gate in gates)]


def rolled_up(data, card, folder):
    return written(ic.score_sessions(data, card).to_frame())


def reported(data, card, folder):
    return ic.report(data, card).to_dict()["overall"]["pass_rate"]["value"]


# `line` gives its figures for rows.csv, and `output` names a file for it to write. If it judges
# new rows, `verdicts` gives figures of which a higher one is better or surer.
Command = namedtuple("Command", ["line", "output", "verdicts"], defaults=[None] * 3)
CARD = "rows.csv --scorecard card.toml"
COMMANDS = {
    "setup": Command(None, "rows.csv -o out.toml"),
    "sample": Command(None, f"{CARD} --rater d -o out.csv"),
    "add-labels": Command(),
    "pair": Command(None, "rows.csv --against rows.csv -o out.jsonl"),
    "merge-labels": Command(),
    "plan": Command(CARD),
    "raters": Command(CARD, f"{CARD} -o out.csv"),
    "accuracy": Command(
        f"{CARD} --by agent",
        f"{CARD} -o out.csv",
        lambda data, card, _: ic.accuracy(data, card).verdict.true_passes,
    ),
    "thresholds": Command(CARD, f"{CARD} -o out.toml"),
    "tune": Command(CARD, f"{CARD} -o out.toml"),
    "align": Command(),  # It needs a judge, and so has a test of its own below.
    "errors": Command(CARD, f"{CARD} -o out.toml"),
    "bands": Command(CARD, f"{CARD} -o out.toml"),
    "score": Command(f"{CARD} -o scores.csv --force", f"{CARD} -o out.csv", scored_file),
    "measure": Command(None, f"{CARD} -o out.parquet", reopened),
    "rollup": Command(CARD, f"{CARD} -o out.csv", rolled_up),
    "export": Command(),
    "report": Command(f"{CARD} -o report.json --force", f"{CARD} -o out.html", reported),
    "rates": Command(
        f"{CARD} --by agent",
        f"{CARD} -o out.csv",
        lambda data, card, _: ic.rates(data, card).overall.pass_rate.value,
    ),
    "compare": Command(
        f"{CARD} --against old.csv",
        f"{CARD} --against old.csv -o out.csv",
        lambda data, card, _: ic.compare(data, card, against=NEW).pass_rate.change.value,
    ),
    "drift": Command(
        f"{CARD} --against old.csv",
        f"{CARD} --against old.csv -o out.csv",
        lambda data, card, _: ic.drift(data, card, against=NEW).pass_rate.value,
    ),
    "check": Command(
        f"{CARD} --min-agreement 0.5 --min-pass-rate 0.2",
        f"{CARD} --min-pass-rate 0.2 --junit out.xml",
        gated,
    ),
    "demo": Command(),
    "lab": Command(),
}
WITH_FIGURES = [name for name, command in COMMANDS.items() if command.line]
VERDICTS = {name: command.verdicts for name, command in COMMANDS.items() if command.verdicts}
VERDICTS["evaluate"] = evaluated


def test_every_command_is_listed(cli):
    listed = re.findall(r"^  ([a-z][a-z-]+)  ", cli("--help").stdout, re.MULTILINE)
    assert sorted(listed) == sorted(get_command(app).commands) == sorted(COMMANDS)


def team(seed=0, rows=120):
    """Two agents answer each request. Two raters vote on every answer, and often tie."""
    rng, number = np.random.default_rng(seed), np.arange(rows)
    quality = rng.random(rows)
    frame = pd.DataFrame(
        {
            "id": [f"r{n}" for n in number],
            "session": [f"s{n}" for n in number],
            "group": number // 2,
            "agent": np.where(number % 2, "v1", "v2"),
            "input": [f"When will order {n // 2} ship?" for n in number],
            "output": [f"Order {n // 2} ships in week {n}, by courier." for n in number],
            "judge": rng.normal(quality, 0.12).clip(0, 1).round(2),
            "tone": rng.normal(quality, 0.3).clip(0, 1).round(2),
        }
    )
    for rater in RATERS:
        frame[rater] = np.where(rng.normal(quality, 0.15) > 0.4, "pass", "fail")
    return frame


RATERS = ["rater.a", "rater.b"]
TEAM, OLD = team(), team(1)
UNLABELLED = TEAM.drop(columns=RATERS)
VOTES = TEAM.rename(columns=lambda name: name.removeprefix("rater.")).melt(
    list(UNLABELLED), var_name="rater", value_name="label"
)
START = ic.Scorecard(threshold=0.5, rules={"judge": {}, "tone": {}, "non_empty_output": {}})
WRITERS = {
    ".csv": lambda frame, path: frame.to_csv(path, index=False),
    ".jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    ".parquet": lambda frame, path: frame.to_parquet(path),
    ".xlsx": lambda frame, path: frame.to_excel(path, index=False),
}


def numbers(node, path=""):
    """Every number and verdict in a command's JSON, by its path."""
    if isinstance(node, list):
        # Lists of single rows follow the file's order.
        items = [item for item in node if isinstance(item, dict)]
        node = {item.get("id", item.get("session", n)): item for n, item in enumerate(items)}
    if isinstance(node, dict):
        return {k: v for key in node for k, v in numbers(node[key], f"{path}/{key}").items()}
    return {} if isinstance(node, str) else {path: node}


def estimates(figures):
    """Each estimate's value, and the width of its confidence interval."""
    paths = [path.removesuffix("/low") for path in figures if path.endswith("/low")]
    return {
        path: (figures[f"{path}/value"], figures[f"{path}/high"] - figures[f"{path}/low"])
        for path in paths
        if figures.get(f"{path}/value") is not None
    }


@pytest.fixture
def run(cli, tmp_path):
    """A command's figures for some rows, saved under a name."""
    START.save(tmp_path / "card.toml")
    OLD.to_csv(tmp_path / "old.csv", index=False)

    def run(command, rows, *flags, name="rows.csv"):
        WRITERS[Path(name).suffix](rows, tmp_path / name)
        line = COMMANDS[command].line.replace("rows.csv", name).split()
        found = cli(command, *line, *flags, "--json").json
        if command == "report":
            found = json.loads((tmp_path / "report.json").read_text())
        assert numbers(found)
        return numbers(found)

    return run


@pytest.fixture
def as_given(command, run):
    """The command's figures for the team's rows, which several tests compare with."""
    if command not in AS_GIVEN:
        AS_GIVEN[command] = run(command, TEAM)
    return AS_GIVEN[command]


AS_GIVEN = {}


@pytest.mark.parametrize("command", WITH_FIGURES)
def test_order_format_and_float_width_change_nothing(command, run, as_given):
    plain = pytest.approx(as_given)
    narrow = TEAM.astype({"judge": "float32", "tone": "float32"})
    for seed, (rows, name) in enumerate(
        [(TEAM, "rows.jsonl"), (TEAM, "rows.xlsx"), (narrow, "rows.parquet")]
    ):
        assert run(command, rows.sample(frac=1, random_state=seed), name=name) == plain


CRITERIA = (
    UNLABELLED.drop(columns=["input", "output"])
    .rename(columns={"judge": "judge_right", "tone": "judge_kind"})
    .assign(
        **{"label.right": TEAM["rater.a"], "label.kind": TEAM["rater.b"].mask(TEAM.index % 5 == 0)}
    )
)


@pytest.fixture(scope="module")
def with_criteria():
    return ic.tune(CRITERIA, scores="judge_*", learn=False).scorecard


@pytest.mark.parametrize(
    "command",
    ["tune", "thresholds", "bands", "score", "rollup", "accuracy", "errors", "rates", "check"],
)
def test_order_changes_nothing_with_criteria(command, with_criteria, run, tmp_path):
    with_criteria.save(tmp_path / "card.toml")
    shuffled = CRITERIA.sample(frac=1, random_state=0).iloc[:, ::-1]
    assert run(command, shuffled, name="rows.parquet") == pytest.approx(run(command, CRITERIA))


def test_copies_and_new_ids_flatter_no_criterion(with_criteria):
    again = ic.tune(pd.concat([CRITERIA, CRITERIA[:40]]), scores="judge_*", learn=False).scorecard
    assert again.settings() == with_criteria.settings()
    scores = ic.score(CRITERIA.assign(id=range(len(CRITERIA))), with_criteria)
    assert scores.optimistic.all() and scores.criteria["right"].optimistic.all()


@pytest.fixture(scope="module")
def namings():
    """The usual names of the columns and a team's own, each with a scorecard tuned on them."""
    own = {"output": "Bot says", "judge": "GPT (0-1)", "group": "Ticket"}
    return [
        (names, ic.tune(TEAM.rename(columns=names), START, columns=names).scorecard)
        for names in ({}, own)
    ]


@pytest.mark.parametrize("command", WITH_FIGURES)
def test_a_renamed_column_is_named_once(command, namings, run, tmp_path):
    found = []
    for names, card in namings:
        card.save(tmp_path / "card.toml")
        OLD.rename(columns=names).to_csv(tmp_path / "old.csv", index=False)
        found.append(run(command, TEAM.rename(columns=names)))
    assert found[1] == found[0]


@pytest.mark.parametrize("command", WITH_FIGURES)
def test_copies_narrow_no_interval_and_improve_no_held_out_figure(command, run, as_given):
    once = estimates(as_given)
    copied = pd.concat([TEAM] * 3, ignore_index=True)
    thrice = estimates(run(command, copied))
    assert thrice.keys() == once.keys()
    for path, (value, width) in once.items():
        assert thrice[path][0] == pytest.approx(value), path
        assert thrice[path][1] >= 0.95 * width, path


def with_learned(rows, **options):
    """Its lock keeps the rule counted, though these texts have nothing to teach."""
    card = START.with_rule("learned", kind="learned", options=options)
    return ic.tune(rows, card, lock=["learned.weight"]).scorecard


@pytest.fixture(scope="module")
def learned():
    return with_learned(TEAM)


def test_order_and_copies_change_nothing_that_a_rule_learns(learned):
    again = with_learned(pd.concat([TEAM, TEAM[:40]]).sample(frac=1, random_state=0))
    assert again.rules == learned.rules and learned.familiarity


def test_a_blank_request_helps_no_row_of_a_learned_rule():
    card = with_learned(TEAM, reads=["input"]).replace(review={"low": 0.45, "high": 0.55})
    before, after = (
        written(ic.score(rows, card).to_frame()) for rows in (OLD, OLD.assign(input=None))
    )
    assert (after <= before).all() and (after < before).any()


@pytest.fixture(scope="module", params=["tune", "thresholds", "learned"])
def tuned(request):
    if request.param == "learned":
        return request.getfixturevalue("learned")
    return getattr(ic, request.param)(TEAM, START).scorecard


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows,
        lambda rows: rows.assign(id=rows["id"].to_numpy()[::-1]),
        lambda rows: rows.assign(id=range(len(rows)), session=None, group=rows["group"] + 500),
        lambda rows: rows.drop(columns=["id", "group"]),
        lambda rows: rows.drop(columns=["group", "session", "input"]).assign(judge=0.5),
        lambda rows: rows.drop(columns=["group", "session"]).assign(
            input="Q: " + rows["input"], judge=0.5
        ),
        lambda rows: rows.assign(latency=np.arange(len(rows)), context="The week's orders"),
    ],
)
def test_rows_that_tuning_saw_never_count_as_new(change, tuned, tmp_path):
    change(TEAM).to_csv(tmp_path / "another name.csv", index=False)
    found = ic.accuracy(tmp_path / "another name.csv", tuned).to_dict()
    assert found["optimistic"]
    assert found["tuned_on"] == found["labelled"] > 0


def test_no_label_is_lost_when_rows_are_appended_or_another_person_labels(tmp_path):
    data, answers = tmp_path / "rows.csv", {}
    for size, rater in (60, "a"), (60, "b"), (90, "a"), (120, "c"):
        UNLABELLED.head(size).sample(frac=1, random_state=size).to_csv(data, index=False)
        ic.sample(data, n=10, rater=rater, output=(sheet := tmp_path / f"{rater}{size}.csv"))
        filled = pd.read_csv(sheet, dtype=str)
        filled["label"] = filled["id"].map(TEAM.set_index("id")["rater.a"])
        filled.to_csv(sheet, index=False)
        ic.add_labels(data, sheet, rater=rater)
        answers |= {(id, rater): said == "pass" for id, said in filled[["id", "label"]].values}
        table = ic.measure(data, START).table.set_index("id")
        assert {(id, who): table.loc[id, f"rater.{who}"] for id, who in answers} == answers
        assert ic.accuracy(data, START).to_dict()["labelled"] == len({id for id, _ in answers})


def test_when_nothing_gets_worse_the_gate_passes_and_nothing_has_drifted(card, folder):
    baseline = folder / "report.json"
    # A higher score on a rejected row would cost agreement with the labels.
    better = NEW.assign(judge=NEW["judge"].mask(NEW["label"] & (NEW.index % 3 == 0), 1.0))
    for rows in NEW[::-1], better:
        assert ic.check(rows, card, against=NEW, max_drop=0).passed
        assert ic.check(rows, card, baseline=baseline, max_drop=0, observed=True).passed
    assert ic.drift(NEW[::-1], card, against=NEW).drifted == []


def gets_a_band(rows):
    try:
        return ic.tune(rows, START, max_error=0.2).review is not None
    except ic.NotCertified:
        return False


def finds_errors(rows):
    found = ic.errors(rows, START)
    return bool(found.slices or found.offers)


CLAIMS = {
    "a threshold": lambda rows: any(r.moved for r in ic.thresholds(rows, START).rules.values()),
    "a slice or phrase": finds_errors,
    "a band": gets_a_band,
    "a learned rule": lambda rows: ic.tune(rows, START).learning.kept,
}


@pytest.mark.parametrize("claim", CLAIMS)
def test_shuffled_labels_support_no_claim(claim):
    labels = np.arange(len(TEAM)) % 2 == 0
    shuffles = (np.random.default_rng(seed).permutation(labels) for seed in range(10))
    # At 5% each, three or more of ten has a chance of 1%.
    assert sum(CLAIMS[claim](UNLABELLED.assign(label=each)) for each in shuffles) <= 2


@pytest.mark.parametrize("command", [name for name in COMMANDS if COMMANDS[name].output])
def test_a_file_that_someone_else_wrote_is_kept(command, run, cli, tmp_path):
    """test_output_files.py tries many more kinds of file."""
    TEAM.to_csv(tmp_path / "rows.csv", index=False)
    line = COMMANDS[command].output.split()
    (theirs := tmp_path / line[-1]).write_text("My own notes")
    assert "--force" in cli(command, *line, status=2).stderr
    assert theirs.read_text() == "My own notes"


@pytest.fixture(scope="module")
def assert_no_better(card, folder):
    def verdicts(command, data):
        return np.asarray(VERDICTS[command](data, card, folder), float)

    without_blanks = cache(lambda command: verdicts(command, NEW))

    def assert_no_better(command, column):
        # The lowest values are those that a blank could hide.
        lowest = NEW["judge" if column == "expected" else column].rank(pct=True) < 0.25
        rows = lowest | (np.random.default_rng(0).random(ROWS) < 0.05)
        before, after = without_blanks(command), verdicts(command, blanked(NEW, column, rows))
        assert (after <= before + 1e-12).all()
        return before, after

    return assert_no_better


@pytest.mark.parametrize("command", VERDICTS)
def test_a_blank_judge_improves_nothing(command, assert_no_better):
    before, after = assert_no_better(command, "judge")
    assert before.any() or command == "compare"
    assert command == "evaluate" or (after < before).any()


@pytest.mark.parametrize("column", ["tone", "expected"])
@pytest.mark.parametrize("command", ["score", "check"])
def test_no_other_blank_does_either(command, column, assert_no_better):
    assert_no_better(command, column)


@pytest.mark.parametrize("limits", [{"review_share": 0.2}, {"defer": "tone"}, {}])
def test_an_optional_rules_blank_helps_no_gate_and_looks_no_surer(limits, tmp_path):
    card = ic.tune(
        blanked(CALIBRATION, "judge", np.arange(ROWS) % 6 == 0), **SCORES, **limits
    ).scorecard
    assert card.rules["judge"].required is False
    worse = NEW.assign(judge=NEW["judge"].mask(NEW.index < 80, 0.05))
    hidden = blanked(worse, "judge", NEW.index < 80)
    seen, unseen = (ic.score(data, card) for data in (worse, hidden))
    assert unseen.passed.sum() > seen.passed.sum()
    if limits:
        assert (unseen.review | unseen.deferred)[unseen.passed != seen.passed].all()
    gates = [ic.check(data, card, against=NEW, max_drop=0.02) for data in (worse, hidden)]
    assert gates[1].checks[0].estimate.value <= gates[0].checks[0].estimate.value < -0.02


def tried(passes, tries, names):
    """Each request's tries, of which so many pass."""
    rows = pd.DataFrame(
        [
            {"request": n, "try": turn, "judge": 0.9 if turn < passes[n] else 0.1}
            for n in range(len(tries))
            for turn in range(tries[n])
        ]
    ).sample(frac=1, random_state=0)
    request, turn = rows["request"].astype(str), rows["try"].astype(str)
    columns = {
        "id": {"id": request},
        "input": {"input": "Question " + request},
        "both": {"id": request, "input": "Question " + request},
        "an id per try": {"id": request + "-" + turn, "input": "Question " + request},
        "row numbers": {"id": range(len(rows)), "input": "Question " + request},
        "retrieved": {"id": request, "context": [f"Passage {len(rows)}-{n}" for n in rows.index]},
    }
    return rows[["judge"]].assign(**columns[names])


@pytest.mark.parametrize(
    "names", ["id", "input", "both", "an id per try", "row numbers", "retrieved"]
)
def test_the_number_of_tries_changes_no_figure(names):
    rng, card = np.random.default_rng(0), ic.Scorecard(threshold=0.5, rules={"judge": {}})
    was, now = rng.integers(0, 4, (2, 30))
    changes = []
    for old_times, new_times in [(1, 1), (1, 3), (2, 1), rng.integers(1, 6, (2, 30))]:
        old, new = (
            tried(passes * times, np.full(30, 3) * times, names)
            for passes, times in ((was, old_times), (now, new_times))
        )
        changes += [
            ic.compare(new, card, against=old).pass_rate.change.value,
            ic.check(new, card, against=old, max_drop=0).checks[0].estimate.value,
        ]
    assert changes == pytest.approx([np.mean(now - was) / 3] * 8)


def test_seven_of_ten_and_then_ten_of_fifteen_is_a_drop(cli, tmp_path):
    for name, passes, tries in ("old", 7, 10), ("new", 10, 15):
        tried([passes] * 50, [tries] * 50, "id").to_csv(tmp_path / f"{name}.csv", index=False)
    flags = "--score", "judge", "--against", "old.csv", "--max-drop", 0.02, "--json"
    (drop,) = cli("check", "new.csv", *flags, status=1).json["checks"]
    assert drop["estimate"]["value"] == pytest.approx(10 / 15 - 7 / 10)


@pytest.fixture(scope="module")
def filed(tmp_path_factory):
    """A folder with the team's rows, whose votes came back on sheets."""
    folder = tmp_path_factory.mktemp("filed")
    UNLABELLED.to_csv(data := folder / "filed.csv", index=False)
    for rater in "ba":
        sheet = folder / f"{rater}.csv"
        ic.sample(data, n=len(TEAM), rater=rater, output=sheet, shared=1, scorecard=START)
        filled = pd.read_csv(sheet, dtype=str)
        filled["label"] = filled["id"].map(TEAM.set_index("id")[f"rater.{rater}"])
        filled.to_csv(sheet, index=False)
        ic.add_labels(data, sheet, rater=rater, scorecard=START)
    return folder


def in_a_second_file(run, command, folder):
    VOTES[["id", "rater", "label"]].to_csv(folder / "votes.csv", index=False)
    return run(command, UNLABELLED, "--labels", "votes.csv")


LAYOUTS = {
    "a row per rater": lambda run, command, _: run(command, VOTES),
    "a renamed rater": lambda run, command, _: run(
        command, VOTES.replace({"rater": {"a": "z"}}).sample(frac=1, random_state=0)
    ),
    "no rater column": lambda run, command, _: run(command, VOTES.drop(columns="rater")),
    "a second file": in_a_second_file,
    "the label file": lambda run, command, _: run(command, UNLABELLED, name="filed.csv"),
}


@pytest.mark.parametrize(
    "command", ["accuracy", "tune", "thresholds", "errors", "bands", "check", "plan", "rates"]
)
def test_the_layout_of_the_votes_changes_nothing(command, run, as_given, filed, tmp_path):
    shutil.copy(filed / "filed.csv.labels.jsonl", tmp_path)
    wide = estimates(as_given)
    for name, layout in LAYOUTS.items():
        found = estimates(layout(run, command, tmp_path))
        values = {path: value for path, (value, _) in found.items()}
        expected = {path: value for path, (value, _) in wide.items()}
        if name == "no rater column":  # Nothing tells a second rater from a pasted copy.
            expected = {path: value for path, value in expected.items() if "disputed" not in path}
        assert values == pytest.approx(expected), name


def test_names_ids_and_the_layout_of_the_votes_change_nothing_in_aligning(tmp_path):
    replies, judge = judges.replies(3, 60, rude=0.4), judges.Direct(judges.learns)
    rows = replies.drop(columns="label")
    labels = {"a": replies["label"], "b": replies["label"] ^ (replies.index % 10 == 0)}
    wide = rows.assign(**{f"rater.{name}": own for name, own in labels.items()})
    votes = pd.concat(rows.assign(rater=name, label=own) for name, own in labels.items())
    votes[["id", "rater", "label"]].to_csv(tmp_path / "votes.csv", index=False)

    def aligned(data, **options):
        found = ic.align(data, judges.CARD, judge=judge, candidates="examples", **options)
        return found.kept, found.before, found.after, found.judge, found.scorecard

    *plain, card = aligned(wide)
    assert plain[0]
    assert list(aligned(votes.replace({"rater": {"a": "z"}})[::-1])[:-1]) == plain
    assert list(aligned(rows, labels=tmp_path / "votes.csv")[:-1]) == plain
    renamed = wide.rename(columns={"output": "Bot says"})
    *found, named_once = aligned(renamed, columns={"output": "Bot says"})
    assert found == plain
    for data, each in (renamed, named_once), (wide.assign(id=range(60)), card):
        accuracy = ic.accuracy(data, each, judge=judge)
        assert accuracy.sample.tuned_on == 60 and accuracy.held_out.agreement == plain[2]


# The two answers to each of the team's requests, and two raters' preferences.
PAIRS = pd.merge(
    *(TEAM[side::2].drop(columns=["id", "session"]) for side in (0, 1)),
    on=["group", "input"],
    suffixes=("_a", "_b"),
)
for name in RATERS:
    a, b = (PAIRS.pop(f"{name}_{side}") for side in "ab")
    PAIRS[name] = np.select([a > b, a < b], ["a", "b"], "tie")
ANALYSE_PAIRS = ["accuracy", "rates", "raters", "report"]
TAKE_PAIRS = ["tune", "score", *ANALYSE_PAIRS]


@pytest.mark.parametrize("command", ["tune", *ANALYSE_PAIRS])
def test_swapping_the_outputs_of_pairs_mirrors_win_rates_and_no_other_estimate(
    command, run, mirrored
):
    rows = PAIRS.assign(**{name: PAIRS[name][:40] for name in RATERS})
    found, swapped = (estimates(run(command, each)) for each in (rows, mirrored(rows)))
    assert found
    assert swapped.keys() == found.keys()
    for path, (value, width) in found.items():
        expected = 1 - value if path.endswith("win_rate") else value
        assert swapped[path] == pytest.approx((expected, width)), path


@pytest.mark.parametrize("command", ["accuracy", "rates", "raters"])
def test_the_order_copies_and_layout_of_pairs_flatter_no_estimate(command, run):
    once = estimates(run(command, PAIRS))
    votes = PAIRS.rename(columns=lambda name: name.removeprefix("rater.")).melt(
        list(PAIRS.drop(columns=RATERS)), var_name="rater", value_name="preference"
    )
    for rows in PAIRS[::-1], votes, pd.concat([PAIRS] * 3):
        found = estimates(run(command, rows))
        for path, (value, width) in once.items():
            assert found[path][0] == pytest.approx(value), path
            assert found[path][1] >= 0.95 * width, path


def test_swapping_the_outputs_of_pairs_mirrors_their_scores(mirrored):
    card = ic.tune(
        PAIRS, START.with_rule("learned", kind="learned"), lock="learned.weight"
    ).scorecard
    scored, swapped = (ic.score(rows, card).to_frame() for rows in (PAIRS, mirrored(PAIRS)))
    assert set(scored["preferred"]) == {"a", "b", "tie"}
    swapped["difference"] *= -1
    pd.testing.assert_frame_equal(mirrored(swapped), scored)


@pytest.mark.parametrize("command", [name for name in WITH_FIGURES if name not in TAKE_PAIRS])
def test_any_other_command_says_what_works_on_pairs(command, cli, tmp_path):
    START.save(tmp_path / "card.toml")
    for name in "rows.csv", "old.csv":
        PAIRS.to_csv(tmp_path / name, index=False)
    said = cli(command, *COMMANDS[command].line.split(), status=2).stderr
    assert "holds pairs of outputs" in said and "`tune` fits" in said
