import pandas as pd
import pytest

import iris_calib as ic


@pytest.fixture
def long_table():
    """Rows of (session, trace, span, metric, value), as a long table."""

    def make(*rows):
        return pd.DataFrame(rows, columns=["session", "trace", "span", "metric", "value"])

    return make


@pytest.fixture
def it_support(long_table):
    return long_table(
        ("IT", None, None, "Task completion", 72),
        ("IT", "t1", "s1", "Answer completeness", 88),
        ("IT", "t1", "s2", "Answer completeness", 52),
        ("IT", "t2", "s1", "Answer completeness", 82),
        ("IT", "t1", "s1", "Context relevance", 100),
        ("IT", "t1", "s2", "Context relevance", 100),
        ("IT", "t2", "s1", "Context relevance", 91),
        ("IT", "t1", "s1", "Tone", 10),
        ("IT", "t2", None, "Latency", 3200),
    )


@pytest.fixture
def quality():
    percentage = {"scale": "percentage"}
    return ic.Scorecard(
        name="quality",
        rules={
            "Task completion": {"weight": 40, "level": "session"} | percentage,
            "Answer completeness": {"weight": 35, "level": "span"} | percentage,
            "Context relevance": {"weight": 25, "level": "span"} | percentage,
        },
    )
