"""The report in each of its formats."""

import hashlib
import json
import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

import iris_calib as ic

HOSTILE = "<script>x</script> $\\frac$ [a](b) *c* | ![d](e) `f`"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name.endswith(("src", "href"))]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def formats(support):
    report = ic.report(support)
    return report.to_html(), report.to_markdown(), json.dumps(report.to_dict(), ensure_ascii=False)


def test_every_format_leads_with_the_same_finding(support, formats):
    agreement = ic.accuracy(support).verdict.agreement
    for text in formats:
        assert f"agrees with the labels on {agreement.point} of 309 rows" in text
        assert "model-labelled" in text
    assert json.loads(formats[2])["verdict"]["agreement"] == agreement.to_dict()


def test_a_balanced_scorecard_is_judged_by_balanced_accuracy_throughout(cli, tmp_path):
    random = np.random.default_rng(0)
    good = random.random(600) > 0.05
    frame = pd.DataFrame({"label": good, "judge": 0.3 * good + random.random(600) * 0.45})
    frame.assign(agent=["a", "b"] * 300).to_csv(tmp_path / "runs.csv", index=False)
    cli("tune", "runs.csv", "--score", "judge", "-o", "card.toml")
    report = ic.report(tmp_path / "runs.csv", tmp_path / "card.toml")
    figures, html = report.to_dict(), report.to_html()
    for part in figures, *figures["slices"]["agent"]["accuracy"]:
        wrong = [part["verdict"][kind]["value"] for kind in ("false_pass", "false_fail")]
        assert part["attained"]["value"] == pytest.approx(1 - np.mean(wrong))
    # Passing everything agrees more often, and is no rival for all that.
    rival = figures["baselines"]["always pass"]
    assert rival["agreement"]["value"] > figures["verdict"]["agreement"]["value"]
    assert rival["lead"]["value"] == pytest.approx(figures["attained"]["value"] - 0.5)
    assert re.search(r"Its balanced accuracy is [\d.]+ points above", figures["finding"])
    assert re.findall('class="name">([^<]+)', html)[0] == "Balanced accuracy"
    legend = ic.plots.sweep(report.findings.sample.runs).get_legend()
    assert legend.get_texts()[0].get_text() == "balanced"
    assert html.count("The score&#39;s threshold decides the verdict") == 2


def test_the_page_is_self_contained(formats):
    page = Page(formats[0])
    assert "svg" in page.tags
    assert not page.tags & {"script", "link", "img"}
    assert all(link.startswith("#") for link in page.links)
    for title in "Verdict", "Rules", "Scores", "By agent", "Trend", "Scorecard", "Method":
        assert f"<h2>{title}</h2>" in formats[0]


def test_no_row_text_unless_asked(support, formats):
    everything = Page(formats[0]).text + formats[1] + formats[2]
    texts = pd.concat([support.table[name] for name in ("input", "output", "note")]).dropna()
    assert not [text for text in texts if len(text) > 25 and text[:25] in everything]


def test_examples_are_masked_before_they_are_cut():
    secret = "x " * 295 + "SSN 536-22-8145 and more"
    frame = pd.DataFrame({"output": [secret, "Fine."], "input": "I'm kim@corp.io", "label": True})
    examples = ic.report(frame, examples=5).to_dict()["examples"]
    assert examples[0]["kind"] == "false fail"
    assert "536" not in str(examples)
    assert "kim@" not in str(examples)


def test_users_text_stays_text():
    frame = pd.DataFrame({HOSTILE: [0.1, 0.9] * 4, "label": [False, True, True, False] * 2})
    frame = frame.assign(agent=[HOSTILE, "b"] * 4, output=HOSTILE)
    card = ic.Scorecard(name=HOSTILE, rules={HOSTILE: {"dimension": HOSTILE}})
    report = ic.report(frame, card, title=HOSTILE, labelled_by=HOSTILE, examples=1)
    for html in report.to_html(), MarkdownIt().enable("table").render(report.to_markdown()):
        page = Page(html)
        assert not page.tags & {"script", "img"}
        # Only an example's reply is read as Markdown.
        outside = Page(re.sub('(?s)<div class="tx-markdown".*?</div>', "", html))
        assert not outside.tags & {"em", "code"}
        assert "b" not in page.links
        assert page.text.count(HOSTILE) >= 10


def test_without_labels_it_reports_the_scores():
    report = ic.report(ic.measure(pd.DataFrame({"judge": [0.9, 0.9, 0.1, None]}), scores="judge"))
    assert "passes 50.0% of 4 rows" in report.to_html()
    assert report.to_dict()["verdict"]["agreement"]["reason"]


def test_the_rows_hash_ignores_order_and_sees_labels():
    frame = pd.DataFrame({"id": [1, 2, 3], "judge": [0.9, 0.2, 0.1], "label": [True, True, False]})
    same, shuffled, relabelled = (
        ic.report(ic.measure(rows, scores="judge")).to_dict()["method"]["rows_sha256"]
        for rows in (frame, frame[::-1], frame.assign(label=True))
    )
    assert same == shuffled != relabelled


def test_the_method_counts_the_raters_and_names_them_only_with_examples():
    def labelled_by(frame, **options):
        return ic.report(frame, scores="judge", **options).to_dict()["method"]["labelled_by"]

    frame = pd.DataFrame({"output": ["Yes.", "No.", "So."], "judge": [0.9, 0.2, 0.6]})
    voted = frame.assign(**dict.fromkeys(["rater.kim", "rater.ann"], (True, False, None)))
    assert labelled_by(voted) == "2 raters"
    assert labelled_by(voted.assign(label=[True, False, True]), examples=1) == (
        "2 raters (ann, kim), and others who aren't recorded"
    )
    assert labelled_by(frame.assign(label=[True, False, True])) is None


def test_the_command_writes_by_suffix_and_guards_its_input(cli, tmp_path):
    data = tmp_path / "runs.csv"
    data.write_text("judge,label\n0.9,yes\n0.2,yes\n0.1,no\n")
    cli("report", data, "--score", "judge", "-o", "r.json", "-o", "r.md", "--labelled-by", "Kim")
    method = json.loads((tmp_path / "r.json").read_text())["method"]
    assert method["file_sha256"] == hashlib.sha256(data.read_bytes()).hexdigest()
    assert (method["labelled_by"], method["version"]) == ("Kim", ic.__version__)
    assert tmp_path.name not in (tmp_path / "r.json").read_text()
    report = ic.report(ic.measure(data, scores="judge"))
    for path, message in (data, "also an input"), (tmp_path / "r.pdf", "End it in"):
        with pytest.raises(ic.InputError, match=message):
            report.save(path)


def test_sessions_get_their_drill_down():
    steps = pd.DataFrame(
        {"session": ["a", "a", "b"], "trace": 1, "span": [1, 2, 1], "judge": [1, 0, 1]}
    )
    runs = ic.rollup(steps, ic.Scorecard(rules={"judge": {}}))
    assert "<h2>Sessions</h2>" in ic.report(runs).to_html()


def test_nothing_spills_off_a_phone(formats, chromium):
    page = chromium.new_page(viewport={"width": 360, "height": 700})
    page.set_content(formats[0])
    spills = "boxes => boxes.filter(box => box.scrollWidth > box.clientWidth).length"
    assert page.eval_on_selector_all("html, .scroll, .card", spills) == 0
