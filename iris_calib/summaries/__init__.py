"""What each result says, as sentences and tables. Results themselves hold only figures.

The terminal, the notebook, the report and the gate's files all render these same parts. A sentence
about rows takes its noun, "row" or "session", from the measurements.
"""

from collections.abc import Callable
from pkgutil import resolve_name

from iris_calib._utils.display import Part

# Each result's class, and the function here that gives its parts. They are named and not imported,
# so that printing a score doesn't wait for the tuner to load.
SUMMARIES = {
    "Accuracy": "accuracy:accuracy_parts",
    "Added": "labels:added_parts",
    "Alignment": "alignment:alignment_parts",
    "BandFit": "tuning:band_parts",
    "Comparison": "comparisons:comparison_parts",
    "CriteriaFit": "criteria:criteria_fit_parts",
    "Deferral": "tuning:deferral_parts",
    "Diagnosis": "tuning:diagnosis_parts",
    "Drift": "drift:drift_parts",
    "Errors": "errors:errors_parts",
    "Evaluation": "scores:evaluation_parts",
    "Exported": "scorecard:export_parts",
    "Fit": "fit:fit_parts",
    "Gate": "gate:gate_parts",
    "GradeAgreement": "raters:grade_agreement_parts",
    "LabelsNeeded": "accuracy:labels_needed_parts",
    "Measurements": "measurements:measurements_parts",
    "Merged": "labels:merged_parts",
    "PairAccuracy": "pair_accuracy:accuracy_parts",
    "PairedRuns": "pair_runs:paired_runs_parts",
    "PairRaters": "pair_raters:raters_parts",
    "Pairs": "pairs:pairs_parts",
    "Portfolio": "sessions:portfolio_parts",
    "PreferenceFit": "preference_fit:preference_fit_parts",
    "PreferenceSummary": "pairs:preference_summary_parts",
    "Preferences": "pairs:preferences_parts",
    "RankingFit": "ranking:ranking_parts",
    "RankSummary": "tables:rank_summary_parts",
    "Raters": "raters:raters_parts",
    "Rates": "rates:rates_parts",
    "Ratings": "ratings:ratings_parts",
    "Review": "tuning:review_parts",
    "RunComparison": "comparisons:run_comparison_parts",
    "Scorecard": "scorecard:scorecard_parts",
    "ScoredFile": "scores:scored_file_parts",
    "Scores": "scores:scores_parts",
    "Session": "sessions:session_parts",
    "SessionScores": "sessions:session_scores_parts",
    "Setup": "setup:setup_parts",
    "Sheet": "labels:sheet_parts",
    "Thresholds": "thresholds:thresholds_parts",
    "VerdictSummary": "tables:verdict_summary_parts",
    "WinRates": "win_rates:win_rates_parts",
}


def parts_of(result: object) -> list[Part]:
    """A result's headings, paragraphs and tables, in order."""
    return summary_of(result)(result)


def summary_of(result: object) -> Callable[[object], list[Part]]:
    name = next(cls.__name__ for cls in type(result).__mro__ if cls.__name__ in SUMMARIES)
    return resolve_name(f"{__name__}.{SUMMARIES[name]}")
