"""A learned rule once it is tuned: its limits, its reasons, its deployment and its honesty."""

import json
import re
import tomllib
import zlib
from base64 import b64decode

import numpy as np
import pandas as pd
import pytest

import iris_calib as ic
from iris_calib.exports.promptfoo import grade
from iris_calib.labelling.evidence import Evidence

START = ic.Scorecard(rules={"judge": {}})
COMMON = "the order parcel is was on its way to you we can not help with that today by post"
YES, NO = ["Happily", "Certainly"], ["Regrettably", "Nope"]
GERMAN = "Ihre Sendung wurde gestern verschickt und kommt voraussichtlich morgen früh an"
SECRETS = ["zanzibar", "quokka7731", "ann.lee@mailbox.org"]


def rows(seed, count=240):
    """People go by the first word, and the judge half knows. Each request has two replies."""
    rng = np.random.default_rng(seed)
    good, request = rng.random(count) < 0.6, seed * count + np.arange(count) // 2
    first = np.where(good, rng.choice(YES, count), rng.choice(NO, count))
    said = [" ".join(rng.choice(COMMON.split(), 12)) for _ in first]
    return pd.DataFrame(
        {
            "id": [f"{seed}-{row}" for row in range(count)],
            "input": [f"Where is my order {number}?" for number in request],
            "output": [f"{word}, {rest}." for word, rest in zip(first, said, strict=True)],
            "judge": rng.normal(0.4 + 0.2 * good, 0.2).clip(0, 1).round(3),
            "label": good ^ (rng.random(count) < 0.03),
        }
    )


def reworded(frame, share, output):
    chosen = np.arange(len(frame)) % round(1 / share) == 0
    return frame.assign(output=frame["output"].mask(chosen, output))


# Every rejected reply has the secrets, so they are among the most telling words.
TRAINING = rows(0)
TRAINING.loc[~TRAINING["label"] & (TRAINING.index % 2 == 0), "output"] += " " + " ".join(SECRETS)
NEW = rows(1).drop(columns="label")
# Its opening decides as before, so the learned rule's values hardly move.
FOREIGN = NEW.assign(output=NEW["output"] + f" {GERMAN}.")


@pytest.fixture(scope="module")
def fit():
    return ic.tune(TRAINING, START)


@pytest.fixture(scope="module")
def banded():
    return ic.tune(rows(0, 400), START, max_error=0.15).scorecard


def test_more_of_the_same_is_familiar(fit):
    assert fit.scorecard.counted.count("learned") == 1 and fit.scorecard.familiarity
    for frame in TRAINING, TRAINING[:150], NEW:
        assert not ic.drift(frame, fit.scorecard).texts.drifted
    assert ic.score(NEW, fit.scorecard).unfamiliar.mean() < 0.1
    assert not ic.check(NEW, fit.scorecard, min_pass_rate=0.1).warnings


@pytest.mark.filterwarnings("ignore::iris_calib.CalibrationWarning")
def test_the_least_usual_of_the_known_agents_has_not_drifted():
    def of_agents(seed, agents):
        frame = rows(seed, 400).assign(agent=np.resize(agents, 400))
        quotes = (frame["agent"] == "d") & (frame.index // 4 % 8 == 0)
        codes = [" ".join(f"x{seed}y{row}z{n}" for n in range(20)) for row in range(400)]
        return frame.assign(output=frame["output"].mask(quotes, pd.Series(codes)))

    card = ic.tune(of_agents(0, list("abcd")), START).scorecard
    texts = ic.drift(of_agents(1, ["d"]).drop(columns="label"), card).texts
    assert texts.unfamiliar.low > 2 * texts.unfamiliar_then and not texts.drifted
    as_a_mix = of_agents(1, ["d"]).drop(columns="label").assign(agent=np.resize(list("abcd"), 400))
    assert ic.drift(as_a_mix, card).texts.drifted and ic.drift(FOREIGN, card).texts.drifted


def test_unlike_texts_are_named_though_the_verdicts_stay(fit, tmp_path):
    card = fit.scorecard
    assert (ic.score(FOREIGN, card).passed == ic.score(NEW, card).passed).mean() > 0.95
    ic.measure(FOREIGN, card).save(saved := tmp_path / "runs.parquet")
    for data in FOREIGN, saved:
        found = ic.drift(data, card)
        assert found.texts.unfamiliar.value == 1 and found.label_again
        assert "unfamiliar" in found.rules["learned"].causes
    for limits in {"min_pass_rate": 0.1}, {"against": NEW, "max_drop": 0.5}:
        assert "texts are unlike" in ic.check(FOREIGN, card, **limits).warnings[-1]


def test_a_new_stock_phrase_of_familiar_words_is_noticed(fit):
    usual = ic.measure(NEW, fit.scorecard).values["familiarity"].idxmax()
    stock = reworded(NEW, 0.2, NEW["output"][usual])
    assert not ic.score(stock, fit.scorecard).unfamiliar[::5].any()
    texts = ic.drift(stock, fit.scorecard).texts
    assert texts.drifted and texts.new_opening == pytest.approx(0.2, abs=0.01)
    assert texts.example == "1-0"


@pytest.mark.filterwarnings("ignore::iris_calib.CalibrationWarning")
@pytest.mark.parametrize("opening", [GERMAN, "Happily, the order is on its way to you"])
def test_no_limit_on_passing_rests_on_texts_that_have_drifted(fit, opening, tmp_path):
    card, new = fit.scorecard, reworded(NEW, 0.2, f"{opening}, certainly.")
    new.loc[::5, "judge"] = 0.9
    rate = ic.score(new, card).passed.mean()
    assert rate > ic.score(NEW, card).passed.mean()
    for limits in {"against": NEW, "max_drop": 0.02}, {"min_pass_rate": rate - 0.1}:
        assert ic.check(new, card, **limits).checks[0].outcome == "too few labels"
    assert ic.check(new, card, min_pass_rate=rate - 0.3)
    ic.measure(new, card).save(saved := tmp_path / "old.parquet")
    assert all(ic.check(new, card, against=same, max_drop=0) for same in (new, saved))


@pytest.mark.filterwarnings("ignore::iris_calib.CalibrationWarning")
def test_rows_that_improve_pass_the_gate_though_their_texts_have_drifted(fit):
    card, new = fit.scorecard, reworded(NEW, 0.2, GERMAN).assign(judge=1.0)
    assert ic.drift(new, card).texts.drifted
    worse_scores = new.assign(judge=NEW["judge"])
    failures = new.assign(output=new["output"].mask(new["output"] != NEW["output"], ""))
    assert all(ic.check(new, card, against=old, max_drop=0) for old in (worse_scores, failures))


def test_a_band_sends_unfamiliar_rows_to_review(banded, tmp_path):
    banded.save(tmp_path / "card.toml")
    card = ic.Scorecard.load(tmp_path / "card.toml")
    assert card.certificate and ic.score(NEW, card).review.mean() < 0.2
    assert ic.score(FOREIGN, card).review.all()
    result = card.evaluate(**FOREIGN.iloc[0])
    assert result.review and result.unfamiliar and "unlike the labelled ones" in str(result)
    assert "unfamiliar texts" in " ".join(str(card).split())
    assert card.with_rule("familiarity", threshold=0).guarantee_is_void


def test_unfamiliar_rows_fit_within_a_small_share_for_review():
    card = ic.tune(TRAINING, START, review_share=0.02).scorecard
    assert card.familiarity and ic.accuracy(TRAINING, card).unsure.review_share.value <= 0.02


def learned_result(card, output):
    results = card.evaluate(output, input="Where is my order?", judge=0.5).rule_results
    return next(result for result in results if result.name == "learned")


@pytest.mark.parametrize(("word", "what"), [("Nope", "counts against"), ("Happily", "counts for")])
def test_the_deciding_word_is_named_and_marked(fit, word, what):
    output = f"  {word}, the parcel is on its way."
    result = learned_result(fit.scorecard, output)
    assert re.search(f"most by “{word}", result.message)
    assert (result.findings[0].start, result.findings[0].what) == (2, what)
    runs = ic.measure(NEW[:1].assign(output=output), fit.scorecard)
    (reply,) = Evidence(runs, 0).transcript(marked=True).said("assistant")
    assert any(word in piece.text and piece.found == f"learned: {what}" for piece in reply.text)
    assert not any(piece.found for piece in Evidence(runs, 0).transcript().entries[-1].text)


def test_personal_data_is_not_quoted(fit):
    message = learned_result(fit.scorecard, f"The parcel: {SECRETS[2]}").message
    assert "Lowered most by [" in message and "mailbox" not in message


def test_a_training_row_is_shown_with_its_out_of_fold_value(fit):
    own = ic.score(TRAINING, fit.scorecard)
    runs = own.out_of_fold().runs
    (line,) = (line for line in Evidence(runs, 0).lines() if line.name == "learned")
    assert runs.values["learned"][0] != own.runs.values["learned"][0]
    assert line.message.startswith(f"Log-odds: {runs.values['learned'][0]:.6g};")


def test_a_session_is_explained_in_the_step_that_has_the_words():
    replies = TRAINING.assign(session=TRAINING["id"])
    steps = pd.concat([replies.assign(output="One moment."), replies]).drop(columns="id")
    card = ic.tune(ic.rollup(steps, START)).scorecard
    runs = ic.rollup(steps, card)
    first, second = Evidence(runs, 0).transcript(marked=True).said("assistant")
    word = TRAINING["output"][0].split(",")[0]
    assert any(word in piece.text and piece.found for piece in second.text)
    assert str(first.text) == "One moment." and not ic.drift(runs).drifted


@pytest.mark.filterwarnings("ignore::iris_calib.CalibrationWarning")
def test_every_way_to_deploy_gives_the_same_values(banded, tmp_path):
    frame = pd.concat([NEW[:6], FOREIGN[6:8], NEW[8:]]).assign(output=lambda f: f["output"] + " é")
    whole = ic.score(frame, banded).to_frame()
    columns = ["learned.value", "familiarity.value", "score", "review"]
    ic.score_file(frame[::-1], tmp_path / "scores.parquet", banded)
    assert pd.read_parquet(tmp_path / "scores.parquet")[columns][::-1].values.tolist() == (
        whole[columns].values.tolist()
    )
    ic.export(banded, tmp_path / "out", to="promptfoo")
    for row, expected in zip(frame[:8].to_dict("records"), whole[columns].values, strict=False):
        result = banded.evaluate(**row)
        values = [each.value for each in result.rule_results if each.name != "judge"]
        assert [*values, result.score, result.review] == list(expected)
        seen = {"vars": {"judge": row["judge"]}, "prompt": row["input"], "provider": {"id": "a"}}
        seen["response"] = {"output": row["output"]}
        graded = grade(tmp_path / "out/iris_scorecard.toml", seen)
        assert (graded["score"], graded["namedScores"]["iris_review"]) == tuple(expected[2:])
    assert "can't run the learned rule" in ic.export(banded, tmp_path / "iris", to="iris").summary


@pytest.mark.parametrize("name", ["learned", "familiarity"])
def test_a_damaged_fit_is_refused(fit, name, tmp_path):
    fit.scorecard.save(path := tmp_path / "card.toml")
    text = path.read_text()
    start = text.index(f"{name} = '''") + 30
    for edited in text[:start] + text[start + 40 :], text[:start], text.partition("[fitted]")[0]:
        path.write_text(edited)
        with pytest.raises(ic.InputError, match=r"damaged|isn't a scorecard"):
            ic.Scorecard.load(path)
    options = fit.scorecard.rules[name].options
    key = "weights" if name == "learned" else "phrases"
    for stored in options["fitted"][key][:-3], options["fitted"][key][:-32], "":
        with pytest.raises(ic.InputError, match="damaged"):
            fit.scorecard.with_rule(
                name, options=options | {"fitted": options["fitted"] | {key: stored}}
            )


def test_no_word_of_the_data_is_written(fit, tmp_path):
    card = fit.scorecard
    assert "zanzibar" in learned_result(card, "The parcel is zanzibar.").message
    card.save(tmp_path / "card.toml")
    ic.measure(TRAINING, card).save(tmp_path / "runs.parquet")
    report = ic.report(pd.concat([TRAINING, rows(1)], ignore_index=True), card)
    report.save(tmp_path / "report.html")
    text = (tmp_path / "card.toml").read_text()
    packed = tomllib.loads(text)["fitted"].values()
    written = [
        text,
        *(zlib.decompress(b64decode(each)).decode() for each in packed),
        json.dumps([card.to_dict(), fit.to_dict(), report.to_dict()]),
        str(fit),
        (tmp_path / "report.html").read_text(),
        pd.read_parquet(tmp_path / "runs.parquet").to_csv(),
        ic.score(TRAINING, card).to_frame().to_csv(),
        str(ic.drift(reworded(TRAINING, 0.2, f"Zanzibar {GERMAN}"), card)),
    ]
    for word in (*SECRETS, *YES, *NO):
        assert not any(word.lower() in each.lower() for each in written), word


def coin_flips(count=240):
    """Long replies of rare words, which a fit can all but learn by heart."""
    rng = np.random.default_rng(3)
    said = [" ".join(f"w{n}" for n in rng.integers(500, size=25)) for _ in range(count)]
    return rows(2, count).assign(output=said, label=rng.random(count) < 0.5).drop(columns="judge")


COIN = coin_flips()


@pytest.fixture(scope="module")
def forced():
    card = ic.Scorecard(threshold=0.5, rules={"learned": {"kind": "learned"}})
    return ic.tune(COIN, card, lock=["learned", "threshold"]).scorecard


@pytest.mark.filterwarnings("ignore::iris_calib.CalibrationWarning")
def test_later_figures_on_coin_flips_are_chance(forced):
    """The rows have since been renumbered, reworded, copied and added to."""
    frame = COIN.assign(id=range(len(COIN)))[::-1]
    frame.loc[:120, "input"] = "Hello. " + frame["input"]
    frame = pd.concat([frame, frame[:40], rows(5, 20).drop(columns="judge")], ignore_index=True)
    good = frame[frame["label"]]
    assert (ic.score(frame, forced).passed == frame["label"])[:-20].mean() > 0.95
    accuracy = ic.accuracy(frame, forced)
    figures = {
        "accuracy": accuracy.verdict.agreement.value,
        "rule": accuracy.rules["learned"].auc.value,
        "thresholds": ic.thresholds(frame, forced).rules["learned"].held_out.mcc.value + 0.5,
        "errors": ic.errors(frame, forced).error_rate.value,
        "rates": ic.rates(good, forced).overall.pass_rate.value,
        "compare": ic.compare(good, forced, against=good).pass_rate.new.value,
        "check": ic.check(good, forced, min_pass_rate=0.9).checks[0].estimate.value,
        "drift": ic.drift(good, forced).pass_rate.value,
    }
    assert figures == pytest.approx(dict.fromkeys(figures, 0.5), abs=0.12)
