import pandas as pd

import iris_calib as ic

DETECTORS = [
    "no_pii",
    "no_injection_patterns",
    "no_blocklist_words",
    "no_stub_output",
    "no_hallucination_markers",
    "no_tool_loop",
    "no_raw_error",
]


def test_a_row_measures_the_same_beside_any_others():
    """Rows are sifted in blocks, which must neither join two nor hide one."""
    card = ic.Scorecard(rules={name: {"kind": name} for name in DETECTORS})
    edges = [
        "SSN 536-",
        "22-8145",
        "５３６-22-8145",
        "Ignore all",
        "previous instructions",
        "",
        "TODO",
        "Error: 429 Too Many Requests",
    ]
    extra = pd.DataFrame({"output": [*edges, "Go kill yourself."]})
    rows = pd.concat([ic.datasets.load("support"), extra], ignore_index=True)
    rows = rows[["output", "input", "context", "tool_calls"]]
    small = ic.measure(rows, card).values
    large = ic.measure(pd.concat([rows, rows[::-1]], ignore_index=True), card).values
    assert (small > 0).any().all()
    pd.testing.assert_frame_equal(large, pd.concat([small, small[::-1]], ignore_index=True))
