"""The first notebook in a real JupyterLab and a real browser, started as a user starts it."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from importlib.resources import files
from pathlib import Path
from tempfile import mkdtemp
from types import SimpleNamespace

import nbformat
import pandas as pd
import pytest
from filelock import FileLock
from iris_calib.notebooks import copy_to

import iris_calib as ic


@pytest.fixture(scope="module")
def server(chromium, tmp_path_factory):
    """One `iris-calib lab`, in which each test has its own folder, kernel and settings."""
    root, home = tmp_path_factory.mktemp("lab"), tmp_path_factory.mktemp("jupyter")
    command = [Path(sys.executable).with_name("iris-calib"), "lab", "--no-browser"]
    # Given port 0, older servers don't say which one they got.
    with socket.create_server(("127.0.0.1", 0)) as free:
        command += ["--ip=127.0.0.1", f"--port={free.getsockname()[1]}", "--allow-root"]
    command += ["--LabApp.extension_manager=readonly"]
    command += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    variables = os.environ | dict.fromkeys(folders, str(home))
    with (home / "lab.log").open("w") as log:
        process = subprocess.Popen(command, cwd=root, env=variables, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + 120
        while "is running at" not in (said := (home / "lab.log").read_text()):
            assert process.poll() is None and time.monotonic() < deadline, said
            time.sleep(0.2)
        assert (root / "1-calibrate.ipynb").exists()
        about = json.loads(next(home.glob("jpserver-*.json")).read_text())
        yield SimpleNamespace(root=root, state=home / "lab", url=about["url"], token=about["token"])
    finally:
        process.terminate()
        process.wait(60)


@pytest.fixture
def tmp_path(server):
    return Path(mkdtemp(dir=server.root))


@pytest.fixture
def page(chromium, server):
    page = chromium.new_page(viewport={"width": 1366, "height": 768})
    page.set_default_timeout(120_000)
    yield page
    for context in chromium.contexts:
        context.close()
    with chromium.new_context(extra_http_headers={"Authorization": f"token {server.token}"}) as api:
        for session in api.request.get(f"{server.url}api/sessions").json():
            api.request.delete(f"{server.url}api/sessions/{session['id']}", timeout=120_000)
    shutil.rmtree(server.state)


@pytest.fixture
def set_in_lab(server):
    def set_in_lab(plugin, **settings):
        path = server.state / f"user-settings/@jupyterlab/{plugin}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(settings))

    return set_in_lab


@pytest.fixture
def lab(page, server, set_in_lab, tmp_path):
    """Copy the notebooks for some data, as the command does, open the first and run it all."""
    from playwright.sync_api import expect

    # Older JupyterLabs hide the cells that are off screen, whose text the tests read.
    set_in_lab("notebook-extension/tracker", windowingMode="none")
    # Or a question about news would cover the workbench's corner.
    set_in_lab("apputils-extension/notification", fetchNews="false")

    def start(data=None):
        copy_to(Path(), data)
        assert page.request.get(f"{server.url}api/contents").status == 403
        page.goto(f"{server.url}lab/tree/{tmp_path.name}/1-calibrate.ipynb?token={server.token}")
        expect(page.get_by_text("| Idle")).to_be_visible()
        return run_all(page)

    return start


def run_all(page, restart=False):
    """Gives the workbench, once the last cell has run without an error."""
    from playwright.sync_api import expect

    page.get_by_role("menuitem", name="Run", exact=True).click()
    command = "runmenu:restart-and-run-all" if restart else "runmenu:run-all"
    bench, cells = page.locator(".ic-bench"), page.locator(".jp-CodeCell .jp-InputPrompt")
    before = bench.element_handle() if restart else None
    page.locator(f".lm-Menu [data-command='{command}']").click()
    if restart:
        page.locator(".jp-Dialog .jp-mod-accept").click()
        page.wait_for_function("bench => !bench.isConnected", arg=before)
    expect(bench).to_be_attached()
    expect(cells.last).to_have_text(re.compile(r"\[\d+\]:"))  # It is [*] until it has run.
    assert "Traceback" not in page.locator(".jp-Notebook").inner_text()
    expect(bench).to_be_in_viewport()
    return bench


def counts_on_screen(bench):
    names = ("false-fails", "agreed-passes", "agreed-fails", "false-passes")
    return [int(bench.locator(f".ic-{name}").inner_text()) for name in names]


def counts_in_file(data, scores):
    """The same four from the command line's verdicts, on the rows that the scorecard saw."""
    runs = ic.measure(data, "scorecard.toml")
    in_view = ic.score(runs).optimistic
    cells = pd.crosstab(runs.labels[in_view], pd.read_csv(scores)["passed"][in_view])
    return cells.to_numpy()[::-1].ravel().tolist()


def test_a_second_browser_on_one_notebook_leaves_the_firsts_row_alone(page, lab, frame):
    from playwright.sync_api import expect

    frame.drop(columns="label").to_csv("runs.csv", index=False)
    ic.Scorecard(rules={"judge": {}}).save("card.toml")
    cell = nbformat.v4.new_code_cell(
        'import iris_calib as ic\nic.Workbench("runs.csv", "card.toml")'
    )
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python"}}
    nbformat.write(nbformat.v4.new_notebook(cells=[cell], metadata=kernel), "1-calibrate.ipynb")
    first = lab().locator(".ic-labelling")
    expect(first).to_have_attribute("aria-busy", "false")
    row = first.locator(".ic-lead small").inner_text()
    page.keyboard.press("Control+s")
    while "widget-view" not in Path("1-calibrate.ipynb").read_text():
        page.wait_for_timeout(100)

    other = page.context.browser.new_context(
        storage_state={"cookies": page.context.cookies()}
    ).new_page()
    other.goto(page.url)
    second = other.locator(".ic-labelling")
    expect(second).to_contain_text("open in another browser tab")
    second.locator("p").click()
    other.keyboard.press("p")
    expect(first.locator(".ic-lead small")).to_have_text(row)

    second.get_by_role("button", name="Label here instead").click()
    expect(first).to_contain_text("open in another browser tab")
    second.locator(".ic-who").fill("ben")
    expect(second).to_have_attribute("aria-busy", "false")
    shown = second.locator(".ic-lead small").inner_text().removeprefix("Row ")
    second.locator(".ic-fail").click()
    expect(second.locator(".ic-lead small")).not_to_have_text(f"Row {shown}")
    entries = map(json.loads, Path("runs.csv.labels.jsonl").read_text().splitlines())
    answers = [(e["id"], e["action"], e["rater"]) for e in entries if e["action"] != "draw"]
    assert answers == [(shown, "fail", "ben")]


def test_two_people_run_one_notebook_and_only_an_edit_interrupts(page, lab, set_in_lab, frame):
    from playwright.sync_api import expect

    def saved(page):
        """Waits until the file holds this page's run, with nothing asked and nothing to scroll."""
        expect(page.locator(".ic-bench")).to_be_in_viewport(ratio=0.98)
        while not (new := set(re.findall(r'"model_id": "\w+"', notebook.read_text())) - views):
            assert not page.locator(".jp-Dialog").count()
            # Autosave overlooks outputs that arrive while it is saving.
            page.keyboard.press("Control+s")
            page.wait_for_timeout(1000)
        views.update(new)

    frame.drop(columns="label").to_csv("runs.csv", index=False)
    ic.Scorecard(rules={"judge": {}}).save("scorecard.toml")
    notebook, views, size = Path("1-calibrate.ipynb"), set(), {"width": 1280, "height": 720}
    page.set_viewport_size(size)
    set_in_lab("docmanager-extension/plugin", autosaveInterval=1)
    set_in_lab("notebook-extension/tracker")
    lab("runs.csv")
    saved(page)

    # The second person has the windowing that older JupyterLabs start with.
    set_in_lab("notebook-extension/tracker", windowingMode="full")
    cookies = {"cookies": page.context.cookies()}
    other = page.context.browser.new_context(storage_state=cookies, viewport=size).new_page()
    other.goto(page.url)
    expect(other.get_by_text("| Idle")).to_be_visible()
    for person in other, page:
        person.get_by_role("menuitem", name="Run", exact=True).click()
        shown = person.locator(".ic-bench").element_handles()
        person.locator(".lm-Menu [data-command='runmenu:run-all']").click()
        person.wait_for_function("all => all.every(one => !one.isConnected)", arg=shown)
        saved(person)

    other.close()
    notebook.write_text(notebook.read_text().replace("Allow ten minutes", "A colleague's edit"))
    page.keyboard.press("Control+s")
    expect(page.locator(".jp-Dialog")).to_contain_text("File Changed")
    assert "A colleague's edit" in notebook.read_text()


def test_a_long_chat_is_read_by_keyboard_on_a_small_screen(page, lab):
    from playwright.sync_api import expect

    reply = "It is **$5 and $10**. ![a](cat.png)"
    turns = [{"role": "user", "content": "How much?"}, {"role": "assistant", "content": reply}]
    chat = [{"role": "system", "content": "Be kind."}, *turns * 20]
    rows = pd.DataFrame({"id": range(100), "messages": [chat] * 100, "judge": 0.9})
    rows["judge"] -= rows["id"] / 1000
    rows.to_json("runs.jsonl", orient="records", lines=True)
    ic.Scorecard(rules={"judge": {}}).save("card.toml")
    cell = nbformat.v4.new_code_cell(
        'import iris_calib as ic\nic.Workbench("runs.jsonl", "card.toml")'
    )
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python"}}
    nbformat.write(nbformat.v4.new_notebook(cells=[cell], metadata=kernel), "1-calibrate.ipynb")
    page.set_viewport_size({"width": 1366, "height": 650})
    bench, keys = lab(), page.keyboard

    def scrolled(box):
        return box.evaluate("box => box.scrollTop")

    bench.get_by_role("tab", name="Rows").click()
    bench.get_by_title("Which rows").select_option(label="All rows")
    listed = bench.locator("select[size]:visible")
    expect(bench.locator(".ic-aside .ic-pager")).to_contain_text("1–25")
    first = bench.text_content()
    listed.locator("option").nth(24).click()
    expect(bench).not_to_have_text(first)  # Or the kernel's answer would scroll to that row again.
    assert scrolled(listed) > 0
    bench.locator(".ic-aside").get_by_role("button", name="›").click()
    expect(bench.locator(".ic-aside .ic-pager")).to_contain_text("26–50")
    expect(listed).to_have_js_property("scrollTop", 0)

    bench.get_by_role("tab", name="Label").click()
    form, box = bench.locator(".ic-labelling"), bench.locator(".ic-labelling .ic-page")
    expect(form).to_be_focused()
    expect(form).to_have_attribute("aria-busy", "false")
    for part in "[role=tablist]", ".ic-labelling .ic-pass", ".ic-labelling .ic-fail":
        expect(bench.locator(part)).to_be_in_viewport(ratio=1)
    keys.press("ArrowDown")
    assert scrolled(box) > 0
    for key in "b", "ArrowRight", "Enter", "u", "j":
        keys.press(key)
    expect(form).to_be_focused()
    assert page.locator(".jp-Cell").count() == 1
    expect(form.locator(".tx-system .tx-written")).to_be_visible()
    expect(form.locator(".tx-judged")).to_be_in_viewport()
    expect(form.locator(".tx-judged strong")).to_have_text("$5 and $10")
    assert form.locator("img, mjx-container").count() == 0
    place = scrolled(box)
    form.get_by_label("Show personal data").check()
    expect(form).to_have_attribute("aria-busy", "false")
    assert scrolled(box) == place


def test_criteria_are_named_answered_by_keyboard_and_switched_between(page, lab, frame):
    from playwright.sync_api import expect

    frame.drop(columns="label").to_csv("runs.csv", index=False)
    ic.Scorecard(rules={"judge": {}}).save("card.toml")
    cell = nbformat.v4.new_code_cell(
        'import iris_calib as ic\nic.Workbench("runs.csv", "card.toml", hold_back=0)'
    )
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python"}}
    nbformat.write(nbformat.v4.new_notebook(cells=[cell], metadata=kernel), "1-calibrate.ipynb")
    page.set_viewport_size({"width": 1366, "height": 650})
    bench, names = lab(), ["relevance", "coherence", "empathy", "surprise", "engagement", "safety"]
    form = bench.locator(".ic-labelling")

    def type_row(*keys):
        """With no pause between the keys. Gives the row that they were for."""
        expect(form).to_have_attribute("aria-busy", "false")
        row = form.locator(".ic-lead small").inner_text()
        for key in keys:
            page.keyboard.press(key)
        expect(form.locator(".ic-lead small")).not_to_have_text(row)
        return row.removeprefix("Row ")

    expect(form).to_have_attribute("aria-busy", "false")
    form.get_by_label("Judge").select_option(label="new criteria…")
    expect(form.get_by_label("New criteria", exact=True)).to_be_focused()
    page.keyboard.type(", ".join(names) + "\n")
    expect(form.locator(".ic-criteria button")).to_have_text(names)
    for part in ".ic-criteria", ".ic-pass", ".ic-back":
        expect(form.locator(part)).to_be_in_viewport(ratio=1)
    first = type_row(*"ppbfspfp")
    second = type_row("f", "Shift+S")
    type_row("b")
    assert type_row("p") == second
    saved = ic.measure("runs.csv").table.set_index("id")[
        [f"label.{n}" for n in names if n != "empathy"]
    ]
    assert saved.loc[first].tolist() == [True, False, True, False, True]
    assert saved.loc[second].dropna().to_dict() == {"label.relevance": False, "label.safety": True}

    bench.get_by_role("tab", name="Tune").click()
    bench.locator(".ic-switch").get_by_role("button", name="safety").click()
    expect(bench.locator(".ic-chosen")).to_contain_text("safety")
    expect(bench.locator(".ic-footnote").first).to_contain_text("2 labelled")
    assert counts_on_screen(bench)[2:] == [0, 0]


def test_every_answer_lands_on_the_row_that_is_on_screen(page, lab, frame):
    from playwright.sync_api import expect

    def saved():
        entries = map(json.loads, labels.read_text().splitlines())
        return [entry for entry in entries if "sheet" not in entry and entry["action"] != "draw"]

    def on_screen(form=".ic-labelling"):
        expect(bench.locator(form)).to_have_attribute("aria-busy", "false")
        return bench.locator(f"{form} .ic-lead small").inner_text().removeprefix("Row ")

    def answer(gesture, *values, form=".ic-labelling", **wanted):
        """The gesture saves just one entry, for the row on screen."""
        wanted = {"id": on_screen(form), "rater": "ann"} | wanted
        before = len(saved())
        gesture(*values)
        on_screen(form)
        assert [{key: entry.get(key) for key in wanted} for entry in saved()[before:]] == [wanted]

    def second_writer(rater, label, *ids):
        ic.add_labels("runs.csv", pd.DataFrame({"id": ids, "label": label}), rater=rater)

    def choose(name, option):
        bench.get_by_label(name).select_option(label=option)

    frame.drop(columns="label").to_csv("runs.csv", index=False)
    ic.Scorecard(rules={"judge": {}, "noise": {}}).save("card.toml")
    code = 'ic.Workbench("runs.csv", "card.toml", hold_back=0, grades="0-10")'
    cell = nbformat.v4.new_code_cell(f"import iris_calib as ic\n{code}")
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python"}}
    nbformat.write(nbformat.v4.new_notebook(cells=[cell], metadata=kernel), "1-calibrate.ipynb")
    bench, labels, keys = lab(), Path("runs.csv.labels.jsonl"), page.keyboard
    choose("Judge", "the whole output")

    # A name without Enter. The kernel answers with another row while the button is still down.
    def click_pass_slowly():
        bench.locator(".ic-pass").hover()
        page.mouse.down()
        expect(bench.locator(".ic-footnote")).to_contain_text("1 labelled")
        page.mouse.up()

    second_writer("ann", "fail", on_screen())
    bench.get_by_placeholder("Your name").fill("ann")
    answer(click_pass_slowly, action="pass")

    second_writer("a", "pass", "r1", "r2")
    second_writer("b", "fail", "r1", "r2")
    choose("Offer", "Disputes")
    answer(keys.press, "f", id="r1", action="fail", settles=True)
    choose("Offer", "At random")
    choose("Judge", "noise")
    answer(keys.press, "p", action="pass", rule="noise", picked="random")

    choose("Judge", "its grade")
    for typed, grade in ("10", 10), ("1\n", 1), ("0", 0):
        answer(keys.type, typed, grade=grade, scale=[0, 10])

    # The name outlasts a restart, and the Rows tab shows and saves it too.
    run_all(page, restart=True)
    bench.locator(".ic-false-fails").click()
    rows_tab = ".ic-form:not(.ic-labelling)"
    expect(bench.locator(f"{rows_tab} .ic-who")).to_have_value("ann")
    answer(bench.locator(f"{rows_tab} .ic-pass").click, form=rows_tab, action="pass")
    bench.get_by_role("tab", name="Label").click()
    choose("Judge", "the whole output")

    # A double click's second half comes after the next row is drawn, as with a quick kernel.
    def double_click_slowly():
        bench.locator(".ic-labelling .ic-fail").hover()
        for count in 1, 2:
            page.mouse.down(click_count=count)
            page.mouse.up(click_count=count)
            on_screen()

    answer(double_click_slowly, action="fail")

    # In a note, keys are only letters. A long row opens at its top.
    page.add_style_tag(content=".ic-page .tx { padding-bottom: 2000px }")
    box, noted = bench.locator(".ic-labelling .ic-page"), on_screen()
    assert box.evaluate("box => (box.scrollTop = 500, box.scrollTop)") == 500
    bench.get_by_placeholder("Note").press_sequentially("pfsb")
    bench.locator(".ic-skip").click()
    assert on_screen() != noted and box.evaluate("box => box.scrollTop") == 0
    assert [(e["id"], e.get("note")) for e in saved()[-2:]] == [(noted, "pfsb"), (noted, None)]

    # The second writer holds the lock, so that every key but the first is ahead of the redraw.
    def type_ahead():
        with FileLock(f"{labels}.lock"):
            keys.type("pfsbxddff")

    answer(type_ahead, action="pass")
    assert page.locator(".jp-Cell").count() == 1

    # A double click on Save asks, and only Replace answers.
    Path("scorecard.toml").write_text("# somebody's work")
    bench.get_by_role("button", name="Save").dblclick()
    replace = bench.get_by_role("button", name="Replace")
    expect(replace).to_be_visible()
    assert Path("scorecard.toml").read_text() == "# somebody's work"
    replace.click()
    expect(bench.get_by_role("status").first).to_contain_text("Saved scorecard.toml")


def test_a_user_tunes_reads_labels_and_saves(page, lab, cli):
    from playwright.sync_api import expect

    # A copy of the example, in which every tenth row has no label.
    lines = files("iris_calib.bundled").joinpath("support.jsonl").read_text("utf-8").splitlines()
    rows = [json.loads(line) for line in lines]
    for row in rows[::10]:
        row["label"] = None
    Path("runs.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    bench = lab("runs.jsonl")

    def press(name):
        bench.get_by_role("button", name=name, exact=True).click()

    press("Start")
    figures, picture = bench.locator(".ic-figures"), bench.locator(".ic-layers")
    expect(figures).to_contain_text("unchanged")

    # Drag the verdict threshold, with a pause on the way. That is one step to undo.
    before = picture.inner_html()
    handle, box = (
        bench.locator(".ic-verdict .noUi-handle"),
        bench.locator(".ic-verdict input").first,
    )
    start = box.input_value()
    handle.hover()
    page.mouse.down()
    for pixels in 35, 30:
        at = handle.bounding_box()
        page.mouse.move(at["x"] + pixels, at["y"], steps=4)
        page.wait_for_timeout(1200)
    page.mouse.up()
    expect(figures).to_contain_text(re.compile("points better.*points worse", re.S))
    assert picture.inner_html() != before
    press("Undo")
    expect(box).to_have_value(start)

    press("Auto-tune")
    expect(bench.get_by_role("status").first).to_contain_text("On unseen rows")
    expect(bench.locator(".ic-figure").first).to_contain_text("points better")

    bench.locator(".ic-false-passes").click()
    expect(bench.locator(".ic-lead:visible")).to_contain_text(re.compile("Passed.*rejected", re.S))
    expect(bench.locator(".ic-rules")).to_contain_text("no_pii")

    bench.get_by_role("tab", name="Label").click()
    expect(bench.get_by_text("278 of 309 rows labelled")).to_be_visible()
    bench.get_by_placeholder("Note").fill("seems fine")
    bench.locator(".ic-labelling .ic-pass").click()
    expect(bench.get_by_text("279 of 309 rows labelled")).to_be_visible()
    note, label = map(json.loads, Path("runs.jsonl.labels.jsonl").read_text().splitlines())
    assert (note["note"], note["row"], label["action"]) == ("seems fine", label["row"], "pass")

    press("Save")
    expect(bench.get_by_role("status").first).to_contain_text("Saved scorecard.toml")

    # The command line gives the same verdicts, and the file knows which rows were in view.
    cli("score", "runs.jsonl", "--scorecard", "scorecard.toml", "-o", "scores.csv")
    assert counts_in_file("runs.jsonl", "scores.csv") == counts_on_screen(bench)
    # Had the browser nudged a slider, these would no longer be the settings that were tuned.
    card = ic.Scorecard.load("scorecard.toml")
    assert card.tuned.settings == card.fingerprint


def test_an_untidy_file_becomes_a_scorecard_that_the_command_line_applies(page, lab, untidy, shell):
    from playwright.sync_api import expect

    page.set_viewport_size({"width": 1280, "height": 720})
    bench = lab(untidy.file)

    def press(name):
        bench.get_by_role("button", name=name, exact=True).click()

    def entry(name):
        return bench.locator(".ic-entry", has=page.get_by_text(name, exact=True))

    # The step is all on the screen, its names are whole, and the file's text is only text.
    expect(entry(untidy.output).locator("select").first).to_have_value(re.compile("^Output"))
    box = bench.bounding_box()
    assert box["height"] < 600 and box["x"] + box["width"] <= 1280
    clipped = "all => all.filter(one => one.scrollWidth > one.clientWidth + 1).length"
    assert bench.locator(".ic-header, .ic-entry").evaluate_all(clipped) == 0
    assert not bench.locator(".ic-entry b, mjx-container").count()
    assert "536228145" not in bench.inner_html()

    # A score is dropped and is then pointed out, and another is added with its range.
    entry(untidy.toxicity).locator("select").first.select_option(label="Not used")
    expect(bench.locator(".ic-notes")).to_contain_text(f"{untidy.toxicity}' looks like a score")
    latency = entry("latency_ms")
    latency.locator("select").first.select_option(label="Score: a judge or a metric")
    expect(latency.locator("select").nth(1)).to_have_value("Lower is better")
    latency.locator("input").nth(1).fill("5000")
    page.keyboard.press("Enter")
    entry(untidy.label).locator(".ic-word", has_text="unsure").locator("select").select_option(
        "fails"
    )
    rejected = untidy.frame[untidy.label].isin(["redo", "unsure"]).sum()
    expect(bench.locator(".ic-toolbar")).to_contain_text(f"{rejected} rejected")
    press("Start")
    expect(bench.get_by_role("status").first).to_contain_text("saved in scorecard.toml")
    assert ic.Scorecard.load("scorecard.toml").rules["latency_ms"].ramp[0] == 5000

    lock = bench.locator(".ic-line", has_text="min_output_length").locator("[type=checkbox]").last
    lock.check()
    press("Auto-tune")
    expect(bench.get_by_role("status").first).to_contain_text("On unseen rows")
    tuned = counts_on_screen(bench)

    run_all(page, restart=True)
    expect(bench.get_by_role("status").first).to_contain_text("unsaved tuning is back")
    expect(lock).to_be_checked()
    assert counts_on_screen(bench) == tuned

    press("Save")
    expect(said := bench.get_by_role("status").first).to_contain_text("Saved scorecard.toml")
    command = said.inner_text().partition("To apply it: ")[2].splitlines()[0]
    assert "--column" not in command and "--score " not in command
    shell(command)
    assert counts_in_file(untidy.file, "scores.csv") == tuned

    # Each of Auto-tune's options reaches the saved scorecard.
    press("Options ▾")
    options = bench.locator(".ic-aims")
    goal, guarantee, cascade = options.locator("select").all()
    goal.select_option(label="Balanced accuracy")
    guarantee.select_option(label="Review band, by its size")
    cascade.select_option(label="latency_ms only where unsure")
    options.get_by_label("Learn from the texts").uncheck()
    expect(bench.get_by_role("button", name="Options (4)")).to_be_visible()
    for box, number in zip(options.get_by_role("spinbutton").all(), ("2", "30", "40"), strict=True):
        expect(box).to_be_in_viewport(ratio=1)
        box.fill(number)
        box.press("Enter")
    expect(bench.get_by_role("button", name="Options (5)")).to_be_visible()
    press("Auto-tune")
    expect(bench.locator(".ic-figures")).to_contain_text("Sent to review")
    press("Save")
    expect(said).to_contain_text("Saved scorecard.toml")
    aims = {"goal": "balanced", "false_pass_cost": 2, "learn": False, "review_share": 0.3}
    aims |= {"defer": "latency_ms", "defer_share": 0.4}
    assert aims.items() <= ic.Workbench(untidy.file, "scorecard.toml").aims.items()

    # The toolbar is now at its fullest, and still has room for the file's name.
    threshold = bench.locator(".ic-verdict input").first
    threshold.fill("0")
    threshold.press("Enter")
    expect(bench.get_by_role("button", name="flipped")).to_be_visible()
    assert bench.locator(".ic-toolbar, .ic-path input").evaluate_all(clipped) == 0


def test_the_set_up_has_a_way_on_from_a_wide_and_untidy_file(page, lab, frame):
    from playwright.sync_api import expect

    def press(name):
        bench.get_by_role("button", name=name, exact=True).click()

    grades = (1 + 4 * frame["judge"]).round().astype(int)
    words = [
        f"{'abcdefghij'[n % 10]} {'out' if good else 'back'}" for n, good in frame["label"].items()
    ]
    spoilt = {"Judge (1-5)": ["error", "4/5", 45, *grades[3:]], "label": words}
    rubric = {f"rubric {n}": grades for n in range(200)}
    frame[["id", "output"]].assign(**spoilt).join(pd.DataFrame(rubric)).to_csv(
        "wide.csv", index=False
    )
    page.set_viewport_size({"width": 1280, "height": 720})
    bench = lab("wide.csv")

    bench.locator(".ic-word", has_text="out”").first.locator("select").select_option("passes")
    bench.locator(".ic-word", has_text="All 19").locator("select").select_option("fails")
    cautions = bench.locator(".ic-notes .ic-warning")
    expect(cautions).to_contain_text("45 in data row 3")
    assert cautions.bounding_box()["height"] < 32
    cautions.get_by_text("More", exact=True).click()
    assert 32 < cautions.bounding_box()["height"] < 130
    expect(bench.get_by_label("Text in a score is missing")).to_be_checked()

    listed = bench.locator(".ic-scroll")
    assert listed.evaluate("list => (list.scrollTop = 200, list.scrollTop)") == 200
    bench.get_by_placeholder("Search the columns").press_sequentially("rubric 19")
    assert listed.evaluate("list => list.scrollTop") == 0
    press("Use all 12 of these as scores")
    expect(bench.get_by_role("button", name="Stop using 12 scores")).to_be_visible()
    press("Start")
    status = bench.get_by_role("status").first
    expect(status).to_contain_text("and 185 more may be scores")
    assert status.bounding_box()["height"] < 32
    card = ic.Scorecard.load("scorecard.toml")
    assert card.rules["Judge (1-5)"].ramp == (1, 5) and "rubric 199" in card.rules


def test_two_runs_are_compared_by_keyboard_on_a_small_screen(page, lab, cli):
    from playwright.sync_api import expect

    def run(prompt, reply):
        earlier = [("system", prompt), *[("user", "Hello?"), ("assistant", "Hello.")] * 8]
        chats = ([*earlier, ("user", f"Plan {n}?"), ("assistant", reply)] for n in range(20))
        chats = ([{"role": role, "content": text} for role, text in chat] for chat in chats)
        return pd.DataFrame({"messages": list(chats)})

    new, old = run("Version 2", "A **good** step.\n\n" * 40), run("Version 1", "No idea.")
    ic.pair(new, against=old, output="pairs.jsonl")
    ic.Scorecard(rules={"min_output_length": {}}).save("scorecard.toml")
    page.set_viewport_size({"width": 1366, "height": 650})
    bench = lab("pairs.jsonl")
    form, left = bench.locator(".ic-labelling"), bench.get_by_role("region", name="Left")

    def press(key):
        expect(form).to_have_attribute("aria-busy", "false")
        page.keyboard.press(key)
        expect(form).to_have_attribute("aria-busy", "false")

    form.get_by_text("No idea.").click()
    for name in "Left is better", "Tie", "Right is better", "Skip", "Back":
        expect(form.get_by_role("button", name=name, exact=True)).to_be_in_viewport(ratio=1)
    press("t")
    expect(form.get_by_text("Plan")).to_be_in_viewport()
    press("End")
    expect(form.get_by_text("No idea.")).to_be_in_viewport()
    assert "Version" not in form.inner_html()
    press("b")
    expect(form.locator("[aria-pressed=true]")).to_have_text("Tie")
    for _ in range(8):
        press("ArrowLeft" if "good" in left.inner_text() else "ArrowRight")
    press("s")
    expect(form).to_contain_text("8 of 20 pairs labelled")
    bench.get_by_role("tab", name="Results").click()
    expect(bench).to_contain_text("People prefer new to old")
    found = json.loads(cli("rates", "pairs.jsonl", "--json").stdout)
    assert (found["labelled"], found["labelled_win_rate"]["value"]) == (8, 1)
