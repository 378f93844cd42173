"""The page to publish, its other formats, and how an earlier report is known in each."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import Any, Unpack

import jinja2
import pandas as pd

from iris_calib._utils.display import Heading, Part, Shown, as_markdown, escaped, printable, to_json
from iris_calib._utils.errors import InputError
from iris_calib._utils.files import PathLike, check_output, protect, write_text
from iris_calib._utils.guard import text_of, unless_unedited, with_checksum
from iris_calib._utils.signatures import spelled_out
from iris_calib.analysis.sample import Sample
from iris_calib.analysis.slices import By
from iris_calib.data.io.result_tables import RULES
from iris_calib.data.io.writing import write_table
from iris_calib.reporting.anonymous import without_step_names
from iris_calib.reporting.findings import Findings
from iris_calib.reporting.pairs import PairFindings
from iris_calib.scorecard.pairs import Pairs, refuse_on_pairs
from iris_calib.scoring.measure import Card, Data, Measuring, measure
from iris_calib.scoring.notes import notes_of
from iris_calib.stats.alt_test import EPSILON
from iris_calib.stats.estimate import Estimate
from iris_calib.summaries.report import caveats, finding, opening_parts, tiles
from iris_calib.summaries.sample import describe_basis
from iris_calib.views import style
from iris_calib.views.report.sections import Plot, sections
from iris_calib.views.transcript.html import transcript_css, transcript_html

# In inches: two fit side by side on a laptop, and one is still legible on a phone.
PLOT_WIDTH = 4.4
FORMATS = {
    ".html": "html",
    ".htm": "html",
    ".md": "markdown",
    ".markdown": "markdown",
    ".json": "json",
    ".csv": "csv",
}
# Every page ends in the method's version and seed.
ENDINGS = {
    "html": r">iris-calib \S+</td>\s*</tr>\s*<tr>.*>Seed</th>\s*<td.*(\s*</\w+>)+\s*\Z",
    "markdown": r"\| Version \| iris-calib .*\n\| Seed \|.*\s*\Z",
}


@spelled_out
def report(
    data: Data,
    scorecard: Card = None,
    *,
    by: By = None,
    title: str | None = None,
    labelled_by: str | None = None,
    examples: int = 0,
    prevalence: float | None = None,
    epsilon: float | None = None,
    confidence: float = 0.95,
    exact: bool = False,
    seed: int = 0,
    **options: Unpack[Measuring],
) -> "Report":
    """Gather accuracy, rates and the trend into one page, to `save` or to show in a notebook.

    On pairs the page has the win rates, the agreement with people's preferences, and the judges.

    Args:
        by: Columns that each get a section, by default "agent". A period sets the trend's. No
            other column's values are shown, but for agents and times.
        title: The page's title.
        labelled_by: Who gave the labels, for the method.
        examples: Show this many false passes and false fails, with PII masked, and the
            phrases, values, ids and raters' names that the report otherwise leaves out.
        epsilon: The margin for replacing a rater, as in `raters`.
        exact: Use Clopper-Pearson intervals for the accuracy's shares, not Wilson's.
        seed: Chooses the examples. No figure depends on it.

    Example:
        >>> frame = pd.DataFrame({"judge": [0.9] * 50 + [0.1] * 50})
        >>> frame["label"] = [True] * 45 + [False] * 55
        >>> page = ic.report(frame, scores="judge", title="Support bot")
        >>> page.to_markdown().splitlines()[0]
        '# Support bot'
        >>> page.save("report.json")
    """
    runs = measure(data, scorecard, **options)
    found: Findings | PairFindings
    if isinstance(runs, Pairs):
        refuse_on_pairs(runs.source, exact=exact, prevalence=prevalence, epsilon=epsilon)
        found = PairFindings.of(runs, confidence, by, examples, seed, labelled_by)
    else:
        sample = Sample.of(runs, None, confidence, exact)
        epsilon = EPSILON if epsilon is None else epsilon
        found = Findings.of(sample, by, prevalence, examples, seed, labelled_by, epsilon)
        found = replace(found, notes=notes_of(runs))
    runs = found.sample.runs
    return Report(found, title or f"Scorecard “{runs.scorecard.name}” on {runs.source.name}")


@dataclass(frozen=True, repr=False, eq=False)
class Report(Shown):
    """What `report` returns. Printed, it gives the finding alone.

    Attributes:
        findings: The figures that the page shows.
        title: The page's title.
    """

    findings: Findings | PairFindings
    title: str

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write the report to a file.

        Args:
            path: Ends in .html, .md or .json, or in .csv for the table of rules alone.
            force: Replace the file even if it holds anything but an unedited report.
        """
        source = self.findings.sample.runs.source
        protect(path, source.paths, source.label_file)
        match check_report_file(path, force):
            case "html":
                write_text(path, with_checksum(self.to_html(), "report", "html"))
            case "markdown":
                write_text(path, with_checksum(self.to_markdown(), "report", "markdown"))
            case "json":
                write_text(path, to_json(self) + "\n")
            case _:
                write_table(self.findings.accuracy.to_frame(), path)

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain values for JSON."""
        said = {"title": self.title, "finding": " ".join(finding(self.findings))}
        return said | self.findings.to_dict()

    def to_markdown(self) -> str:
        """The report as Markdown, without its plots."""
        blocks = [f"# {escaped(self.title)}", *as_markdown(self._parts())]
        for section in sections(self.findings):
            blocks += [f"## {escaped(section.title)}", *as_markdown(section.parts)]
            for title, parts in section.further.items():
                blocks += as_markdown([Heading(title), *parts])
            for title, transcript in section.transcripts:
                # Two spaces end a line in Markdown.
                lines = (f"> {escaped(line)}  " for line in str(transcript).splitlines())
                blocks += [*as_markdown([Heading(title)]), "\n".join(lines)]
        return "\n\n".join(blocks) + "\n"

    def to_html(self) -> str:
        """The report as one self-contained page."""
        found, drill_down = self.findings, None
        if found.sample.runs.steps is not None:
            from iris_calib.views.sessions import sessions_html

            runs, shown = found.sample.runs, found.shown
            drill_down = sessions_html(runs if shown is None else without_step_names(runs, shown))
        page = _template().render(
            title=self.title,
            finding=finding(found),
            caveats=caveats(found.sample),
            basis=describe_basis(found.sample, caveat=False),
            tiles=tiles(found),
            sections=sections(found),
            drill_down=drill_down,
        )
        return printable(page)

    def _repr_html_(self) -> str:
        frame = 'sandbox style="width: 100%; height: 45em; border: 0" title="Report"'
        return f'<iframe {frame} srcdoc="{escape(self.to_html())}"></iframe>'

    def _parts(self) -> list[Part]:
        return opening_parts(self.findings)


def _svg(plot: Plot) -> str:
    return style.svg(lambda ax: plot.draw(ax=ax), PLOT_WIDTH, plot.height, plot.caption)


@cache
def _template() -> jinja2.Template:
    pages = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: (files(__package__) / name).read_text("utf-8")),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    pages.filters |= {"svg": _svg, "transcript": transcript_html}
    pages.globals["transcript_css"] = transcript_css
    for name, kind in ("table", pd.DataFrame), ("heading", Heading), ("estimate", Estimate):
        pages.tests[name] = lambda part, kind=kind: isinstance(part, kind)
    return pages.get_template("report.html.jinja")


def check_report_file(path: PathLike, force: bool) -> str:
    """Refuse a file that would lose something, or else give its format."""
    if not (named := FORMATS.get(Path(path).suffix.lower())):
        raise InputError(
            f"Can't tell which format to write {path} in. End it in .html, .md, .json or .csv."
        )

    def unless_page(file: Path) -> str | None:
        return unless_unedited(file, "report", "a report", re.compile(ENDINGS[named]).search)

    others = {"json": _unless_json, "csv": RULES.objection}
    check_output(path, others.get(named, unless_page), force)
    return named


def _unless_json(path: Path) -> str | None:
    with suppress(ValueError, TypeError):
        keys = list(json.loads(text_of(path)))
        if keys[:3] + keys[-2:] == ["title", "finding", "format", "method", "outcomes"]:
            return None
    return "isn't a JSON report as report wrote it"
