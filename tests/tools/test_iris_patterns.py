"""Every pattern that is exported to Iris passes its check, and matches what ours does."""

import json
import random

import pytest
import re2

import iris_calib as ic

pytestmark = pytest.mark.tools
TEXTS = ["", "a", "ab", "aab1", "1.2", "b(a)", "a+", "(((", "11 ba", "a{", "]a", "a\\b"]
ATOMS = [*"ab1.^$]{", r"\d", r"\(", r"\+", r"\\", r"\x28", r"\b", "[a(+]", r"[^\]a]", "[]a]"]
REPEATS = ["", "", "", "", "?", "?", "??", "*", "+", "+?", "{2}", "{1,}", "{0,2}"]
CHECK = """
const safe = require("safe-regex2"), [patterns, texts] = require("./given.json");
const results = patterns.map(p => [safe(p), texts.map(text => new RegExp(p).test(text))]);
console.log(JSON.stringify(results));
"""


def pattern(draw, depth=0):
    def atom():
        if depth > 1 or draw.random() < 0.6:
            return draw.choice(ATOMS)
        inside = "|".join(pattern(draw, depth + 1) for _ in range(draw.randint(1, 2)))
        return f"({draw.choice(['', '?:'])}{inside})"

    return "".join(atom() + draw.choice(REPEATS) for _ in range(draw.randint(1, 3)))


def test_exported_patterns(offline, tmp_path):
    draw = random.Random(0)
    given = {f"rule{n}": pattern(draw) for n in range(1500)}
    given |= {"most": "a?" * 25, "too_many": "a?" * 26}
    rules = {name: {"kind": "regex_match", "options": {"pattern": p}} for name, p in given.items()}
    ic.export(ic.Scorecard(rules=rules), tmp_path, to="iris")
    written = json.loads((tmp_path / "custom-rules.json").read_text())["rules"]
    kept = {rule["name"]: rule["definition"]["config"]["pattern"] for rule in written}
    assert "most" in kept
    assert 300 < len(kept) < len(given)
    assert any(kept[name] != given[name] for name in kept)

    (tmp_path / "given.json").write_text(json.dumps([list(kept.values()), TEXTS]))
    for name, (safe, matches) in zip(kept, json.loads(offline("node", "-e", CHECK)), strict=True):
        assert safe, given[name]
        assert matches == [bool(re2.search(given[name], text)) for text in TEXTS], given[name]
