"""The learned rule's values for an agent that it has never seen, as a new version would be."""

import numpy as np
import pandas as pd

from iris_calib._utils.hashing import hash_to_unit
from iris_calib.rules.learned.rule import LEARNED
from iris_calib.scorecard.measurements import Measurements
from iris_calib.tuning.plan import Plan
from iris_calib.validation.comparisons import rivals
from iris_calib.validation.fitted_rules import is_frozen
from iris_calib.validation.folds import FOLDS

# An agent that has more of the rows than this leaves too few to learn from.
MOST_LEFT_OUT = 0.8
ENOUGH_ROWS = 1500  # for each of the many fits


def unseen_agent_values(
    runs: Measurements, training: Measurements, plan: Plan
) -> np.ndarray | None:
    """Each row's value from a fit to the other agents' `training` rows. None without agents.

    More than five agents are left out several at a time.
    """
    if "agent" not in runs.table or is_frozen(runs, LEARNED):
        return None
    assert plan.fitter
    agents = pd.Index(_agents(plan.fitter.judged).unique())
    folds = pd.Series(hash_to_unit(agents, plan.seed).argsort().argsort() % FOLDS, agents)
    fold, trained = (folds[_agents(rows)].to_numpy() for rows in (runs, training))
    # A pair is left out for either of its agents.
    rival = trained if plan.pairs is None else trained[rivals(training)]
    kept = {number: (trained != number) & (rival != number) for number in range(FOLDS)}
    if max(np.sum(~rows) for rows in kept.values()) > MOST_LEFT_OUT * len(training):
        return None
    rule, rows = runs.scorecard.rules[LEARNED], plan.fitter.positions(training)
    values, places = np.zeros(len(runs)), plan.fitter.positions(runs)
    for number in np.unique(fold):
        # Training rows are in the order of their hashed keys, so the first are a random sample.
        found = plan.fitter.values(plan.fitter.fitted(rule, rows[kept[number]][:ENOUGH_ROWS]))
        values[fold == number] = found[places[fold == number]]
    # If the other agents' rows are all good or all bad, they teach nothing.
    return np.nan_to_num(values)


def _agents(runs: Measurements) -> pd.Series:
    return runs.table["agent"].astype("str").fillna("")
