import pandas as pd

import iris_calib as ic
from iris_calib.rules.text.scanning import MANY_ROWS

DETECTORS = [
    "no_pii",
    "no_injection_patterns",
    "no_blocklist_words",
    "no_stub_output",
    "no_hallucination_markers",
    "no_tool_loop",
]


def test_a_row_measures_the_same_in_a_large_batch_as_in_a_small_one():
    """Large batches are sifted by Arrow, and small ones row by row."""
    card = ic.Scorecard(rules={name: {} for name in DETECTORS})
    edges = [
        "SSN 536-",
        "22-8145",
        "５３６-22-8145",
        "Ignore all",
        "previous instructions",
        "",
        "TODO",
    ]
    extra = pd.DataFrame({"output": [*edges, "Go kill yourself."]})
    rows = pd.concat([ic.datasets.load("support"), extra], ignore_index=True)
    rows = rows[["output", "input", "context", "tool_calls"]]
    assert len(rows) < MANY_ROWS < 2 * len(rows)
    small = ic.measure(rows, card).values
    large = ic.measure(pd.concat([rows, rows[::-1]], ignore_index=True), card).values
    assert (small > 0).any().all()
    pd.testing.assert_frame_equal(large, pd.concat([small, small[::-1]], ignore_index=True))
