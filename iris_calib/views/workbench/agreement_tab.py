"""The Agreement tab. It names no row and shows nobody's answer, so labelling stays blind."""

from iris_calib._utils.display import Part, as_html, counted
from iris_calib.analysis.raters import Raters
from iris_calib.data.votes import NOBODY
from iris_calib.labels.votes import Votes
from iris_calib.summaries.accuracy import rule_count_parts, rule_legend
from iris_calib.summaries.raters import agreement_parts, pair_parts
from iris_calib.summaries.ratings import ratings_parts
from iris_calib.summaries.replacing import replacing_parts
from iris_calib.summaries.tables import tabulated, titled
from iris_calib.views.workbench.agreement import Agreement
from iris_calib.views.workbench.controls import Desk, column, row, show, text
from iris_calib.views.workbench.queue import describe_answered

# A crowd may have thousands.
MOST_RATERS = 20
# The margins that the test's authors suggest.
MARGINS = {
    "10 points, for crowd workers": 0.1,
    "15 points, for trained raters": 0.15,
    "20 points, for experts": 0.2,
}


class AgreementTab:
    def __init__(self, desk: Desk) -> None:
        self.state = desk.state
        self.figures = text("", "scroll")
        hint = "How much more often a candidate may lose to a rater than win"
        self.margin = desk.choice(MARGINS, lambda _: self.refresh(), hint)
        self._margin_row = row([text("Margin for replacing a rater", "quiet"), self.margin])
        self._margin_row.layout.margin = "0 0 8px"
        self.widget = column([self._margin_row, self.figures], "tab", "agreement")

    def refresh(self) -> None:
        if self.state.sync_labels():
            return  # That has drawn this tab.
        found, shared = Agreement(self.state), self.state.labels.shared
        noun = found.in_view.runs.noun
        in_view = Raters(found.in_view, self.margin.value)
        show(self._margin_row, any(test.panel.raters for test in in_view.tests))
        raters = _rater_parts(found, in_view)
        sections = {
            f"Can it replace a rater, on the {noun}s in view?": replacing_parts(in_view.tests),
            "Between the raters": raters,
            f"The score against the grades, on the {noun}s in view": (
                ratings_parts(found.ratings) if found.ratings else []
            ),
            f"Rules against their own labels, on the {noun}s in view": _rule_parts(found),
            "Who has answered": answer_parts(self.state.measured.runs.votes),
        }
        parts = [part for title, section in sections.items() for part in titled(title, section)]
        if not raters:
            parts.append(
                f"The raters' agreement will show here once two people have answered the same "
                f"random {noun}s. In the Label tab, each gives their own name under Who, and "
                f"{shared:.0%} of their {noun}s go to everyone."
            )
        if not found.ratings and not found.rules:
            parts.append("Grades and single rules' labels get their figures here too.")
        self.figures.value = as_html(parts)


def _rater_parts(found: Agreement, in_view: Raters) -> list[Part]:
    parts = agreement_parts(found.raters, "in the Label tab") + pair_parts(found.raters, in_view)
    if found.raters.shared.any() and len(found.in_view.runs) < len(found.raters.sample.runs):
        parts.append(f"The verdict's figures leave out the held-back {found.in_view.runs.noun}s.")
    return parts


def _rule_parts(found: Agreement) -> list[Part]:
    if not found.rules:
        return []
    caution = "A threshold that you set by these labels flatters its rule."
    return [*rule_count_parts(found.rules), f"{rule_legend(found.in_view.runs.noun)} {caution}"]


def answer_parts(votes: Votes) -> list[Part]:
    """How many rows each named rater has answered, with a column for each question."""
    given = votes.table.assign(item=votes.items[votes.table["row"]])
    given = given[(given["rater"] != NOBODY) & given["value"].notna() & given["trains"]]
    answers = given.groupby(["rater", "question"])["item"].nunique().unstack(fill_value=0)
    answers = answers.rename(columns=describe_answered)
    busiest = answers.loc[answers.sum(axis=1).nlargest(MOST_RATERS).index]
    parts = tabulated([{"rater": rater} | own for rater, own in busiest.to_dict("index").items()])
    if others := len(answers) - len(busiest):
        parts.append(f"This leaves out {counted(others, 'less busy rater')}.")
    return parts
