import numpy as np
import pandas as pd
import pytest

import iris_calib as ic


@pytest.mark.parametrize(("picked", "against"), [("random", "label.judge"), ("targeted", "label")])
def test_plots_and_accuracy_judge_a_rule_by_the_same_labels(picked, against):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"judge": rng.random(80), "label": rng.random(80) < 0.5})
    frame["label.judge"] = (frame["judge"] > 0.3).astype("boolean").where(frame.index < 30)
    frame["picked"] = np.where(frame.index < 30, picked, "random")
    runs = ic.measure(frame, scores="judge")

    rule, ax = ic.accuracy(runs).rules["judge"], ic.plots.roc(runs, "judge")
    assert rule.against == against
    assert ax.get_legend().get_texts()[0].get_text() == f"area {rule.auc.value:.2f}"
