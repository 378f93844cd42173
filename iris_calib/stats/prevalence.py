"""Precision in traffic with another prevalence than the labelled rows'."""

from dataclasses import replace
from math import sqrt

from iris_calib.stats.estimate import Estimate


def precision_at(prevalence: float, recall: Estimate, specificity: Estimate) -> Estimate:
    """Precision where `prevalence` of the rows should fire, by Bayes's rule."""
    if recall.value is None or specificity.value is None:
        return replace(recall if recall.value is None else specificity, n=0)
    right, wrong = prevalence * recall.value, (1 - prevalence) * (1 - specificity.value)
    if right + wrong == 0:
        return Estimate.undefined("the rule never fired")
    fewer_right, more_right = (prevalence * margin for margin in recall.margins)
    more_wrong, fewer_wrong = ((1 - prevalence) * margin for margin in specificity.margins)
    low = _lowest_share(right, fewer_right, wrong, more_wrong)
    high = 1 - _lowest_share(wrong, fewer_wrong, right, more_right)
    return Estimate(right / (right + wrong), low, high, recall.n + specificity.n)


def _lowest_share(a: float, a_down: float, b: float, b_up: float) -> float:
    """The lower limit of a / (a + b), from Donner and Zou's limit for the ratio a / b."""
    room = a**2 - a_down**2
    if room <= 0:
        return 0.0
    return room / (room + a * b + sqrt((a * b) ** 2 - room * (b**2 - b_up**2)))
