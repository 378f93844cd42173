"""The demo: the main job, from data to scorecard and report."""

from pathlib import Path
from typing import Annotated

from typer import Option

import iris_calib as ic
from iris_calib._utils.display import as_text
from iris_calib.cli.app import app, say, show


@app.command()
def demo(
    output: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="The folder to write in.")
    ] = Path("demo"),
) -> None:
    """Calibrate a scorecard on an example. It is nq301, or the support set when offline."""
    judges = ["bem", "gpt4", "davinci"]
    try:
        runs = ic.measure("dataset:nq301", scores=judges)
    except ic.datasets.Unavailable:
        say("nq301 can't be reached, so this calibrates the model-labelled support set instead.")
        runs, judges = ic.measure("dataset:support"), []
    before = ic.accuracy(runs, ic.Scorecard.default()).verdict
    opening = (
        f"{runs.source.name} has {runs.counted}, labelled by {runs.source.labelled_by}. "
        f"The default rules agree with the labels on {before.agreement}, and pass "
        f"{before.false_passes} of the {before.false_pass.n} rejected rows. "
        f"Tuning starts from those rules{', and three judges at weight 1' if judges else ''}."
    )
    print(as_text([opening]), end="\n\n")
    fit = ic.tune(runs)
    show(fit)
    scorecard, report = output / "scorecard.toml", output / "report.html"
    fit.scorecard.save(scorecard)
    ic.report(runs, fit.scorecard).save(report)
    print(f"\nSaved {scorecard} and {report}")
