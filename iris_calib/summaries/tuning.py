"""Tuning's smaller results: guarantees, review bands, cascades, colour bands and diagnostics."""

import pandas as pd

from iris_calib._utils.display import Heading, Part, counted, listed
from iris_calib.scorecard.bands import NAMES
from iris_calib.scorecard.verdict import Scores
from iris_calib.stats.estimate import Estimate
from iris_calib.summaries.measurements import label_notes
from iris_calib.summaries.scorecard import describe_band
from iris_calib.tuning.ablation import Ablation
from iris_calib.tuning.bands import BandFit
from iris_calib.tuning.diagnostics import Diagnosis
from iris_calib.tuning.guarantees.false_passes import Guarantee
from iris_calib.tuning.guarantees.review_band import Review
from iris_calib.tuning.tradeoffs import Curve, Deferral

VOIDED_BY = (
    "The guarantee is void if you edit or retune the scorecard, or try seeds or options until one "
    "is certified. It assumes that the labels are a random sample, overall or within the classes "
    "that you named, and that the agent, its traffic, any judge and people's standards stay the "
    "same."
)


def guarantee_statement(guarantee: Guarantee) -> str:
    noun = guarantee.noun
    return (
        f"Guaranteed with {guarantee.confidence * 100:g}% confidence: a {noun} that people would "
        f"reject passes with a chance of at most {guarantee.max_false_pass * 100:g}%. That is for "
        f"one such {noun}, drawn at random from a new group that has any. The test took one such "
        f"{noun} from each of {guarantee.groups:,} groups that played no part in the fit, and "
        f"{guarantee.false_passes:,} passed.{_ties(guarantee.ties, noun)} {VOIDED_BY}"
    )


def review_parts(review: Review) -> list[Part]:
    sent = describe_band(review.band, review.noun, review.sends_unfamiliar)
    return [f"{sent} {review_statement(review)}", curve_table(review.curve)]


def review_statement(review: Review) -> str:
    noun = review.noun
    return (
        f"Guaranteed with {review.confidence * 100:g}% confidence: of the new {noun}s that this "
        f"scorecard decides, at most {review.max_error * 100:.3g}% get a verdict that people "
        f"would disagree with. The test had {counted(review.error.n, f'decided {noun}')}, among "
        f"{counted(review.groups, 'group')} that played no part in the fit, and the error there "
        f"was {review.error.point}.{_ties(review.ties, noun)} {VOIDED_BY}"
    )


def _ties(ties: int, noun: str) -> str:
    if not ties:
        return ""
    return f" Raters are tied on {ties:,} of those {noun}s, where a fair coin gives the label."


def deferral_parts(cascade: Deferral) -> list[Part]:
    noun = cascade.noun
    over_all = f", and {cascade.over_all} from consulting it for every {noun}"
    if cascade.over_all.value is None:
        over_all = f". What more calls would give is unknown: {cascade.over_all.reason}"
    return [
        f"{cascade.rule} is consulted on {cascade.calls.point} of unseen {noun}s, and agreement is "
        f"then {cascade.agreement}. The difference is {cascade.over_none} from never consulting "
        f"it{over_all}. The saved scorecard consults it on {cascade.share:.1%} of this data's "
        f"{noun}s.",
        curve_table(cascade.curve),
    ]


def curve_table(curve: Curve) -> pd.DataFrame:
    rows = [
        (f"{p[0]:.1%}", str(Estimate(*p[1:])), "this one" if p == curve.points[0] else "")
        for p in sorted(curve.points)
    ]
    return pd.DataFrame(rows, columns=[curve.share, f"{curve.figure}, held out", "scorecard"])


def describe_ablation(ablation: Ablation) -> str:
    said = f"Tuned without {listed(ablation.columns)}"
    if not ablation.rules:
        return f"{said}, which no rule reads."
    said += f", and so without {listed(ablation.rules, 8)}."
    if ablation.cost is None:
        return (
            f"{said} Those are blank in this data, so it can't show what doing without them costs."
        )
    return (
        f"{said} On held-out {ablation.noun}s, tuning with those rules is ahead by {ablation.cost}."
    )


def band_parts(fit: BandFit) -> list[Part]:
    def cells(shares: dict[str, Estimate]) -> list[str]:
        return [f"{share} of {share.n:,}" if share.n else "none" for share in shares.values()]

    table = {
        "band": NAMES,
        "before": fit.start.ranges.values(),
        "accepted": cells(fit.before),
        "after": fit.scorecard.bands.ranges.values(),
    }
    if any(share.n for share in fit.held_out.values()):
        table["accepted, held out"] = cells(fit.held_out)
    return [pd.DataFrame(table)[::-1], *band_notes(fit)]


def band_notes(fit: BandFit) -> list[str]:
    bands, runs = fit.scorecard.bands, fit.runs
    notes = [runs.source.caveat] if runs.source.caveat else []
    notes += label_notes(fit.sampling.scores.runs, fit.sampling)
    if bands.green > 100:
        notes.append(f"No score is accepted {fit.green:.0%} of the time, so nothing is green.")
    if bands.orange == 0:
        notes.append(f"Every score is accepted over {fit.red:.0%} of the time, so nothing is red.")
    if seen := int(Scores(runs).optimistic.sum()):
        notes.append(
            f"The scorecard's weights were tuned on {seen:,} of these {runs.noun}s, so all the "
            "shares are optimistic. Only the placing of the bands was held out."
        )
    return notes


def diagnosis_parts(diagnosis: Diagnosis) -> list[Part]:
    cells = diagnosis.table.map(lambda c: f"{c:.3g}" if isinstance(c, float) else str(c))
    return [
        Heading(diagnosis.title),
        diagnosis.finding,
        cells.rename(columns=lambda name: name.replace("_", " ")),
    ]
