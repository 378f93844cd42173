"""The part of a scorecard that Iris's config.json and custom-rules.json can hold."""

import json
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from iris_calib._utils.display import listed
from iris_calib.exports.exported import Exported
from iris_calib.exports.iris_custom import CUSTOM, custom_rules
from iris_calib.exports.iris_risk import RISK, carry_risk
from iris_calib.scorecard.defaults import IRIS_RULES, NO_ANSWER
from iris_calib.scorecard.rule import Rule
from iris_calib.scorecard.scorecard import Scorecard

if TYPE_CHECKING:
    from iris_calib.tuning.result import Fit

# Our kind: Iris's key, its default, the rounding that passes the same counts, and its range.
THRESHOLDS: dict[str, tuple[str, float, Callable[[float], float], float, float]] = {
    "min_output_length": ("min_output_length", 50, math.ceil, 0, math.inf),
    "sentence_count": ("min_sentences", 2, math.ceil, 0, math.inf),
    "keyword_overlap": ("keyword_overlap", 0.35, float, 0, 1),
    "topic_consistency": ("topic_consistency", 0.33, float, 0, 1),
    "cost_under_threshold": ("cost_threshold", 0.10, float, 0, math.inf),
    "verbosity_ratio": ("max_token_ratio", 5, float, 0, math.inf),
    "no_tool_loop": ("max_tool_repeats", 3, math.floor, 1, math.inf),
    "max_steps": ("max_steps", 50, math.floor, 1, math.inf),
}
SHARED = (*IRIS_RULES, "max_steps", "no_silent_tool_failure")
CRITICAL = ("no_pii", "no_injection_patterns", "no_blocklist_words")
MEASUREMENTS = {
    "min_output_length": "min_output_length",
    "min_sentences": "sentence_count",
    "max_token_ratio": "verbosity_ratio",
}


def configuration(card: Scorecard, risk: "Fit | None") -> Exported:
    exported = Exported(
        "iris",
        "Iris will not give this scorecard's verdicts: it measures in its own way, takes no "
        "weights for built-in rules, and from 0.10 on decides without the score.",
    )
    acting = card.acting
    if any(rule.critical and rule.kind in NO_ANSWER for rule in acting.values()):
        exported.summary += " Nor does it get the vetoes on blank outputs and raw errors."
    shared = {rule.kind: rule for rule in reversed(acting.values()) if _is_shared(rule)}
    settings = {
        "defaultThreshold": None if card.threshold == 0.7 or card.threshold > 1 else card.threshold,
        "ruleThresholds": _thresholds(shared, exported),
        # The default vetoes stay behind: see the trap of `criticalRules`.
        "criticalRules": [
            kind
            for kind in SHARED
            if kind in shared and shared[kind].critical and kind not in (*CRITICAL, *NO_ANSWER)
        ],
        "nonCriticalRules": [
            rule.kind
            for rule in {rule.kind: rule for rule in reversed(card.rules.values())}.values()
            if rule.kind in CRITICAL and not rule.critical
        ],
    }
    settings = {key: value for key, value in settings.items() if value not in (None, {}, [])}
    exported.carried += [f"{key} = {json.dumps(value)}" for key, value in settings.items()]
    settings |= carry_risk(card, risk, exported)
    exported.files["config.json"] = _json({"eval": settings} if settings else {})
    if own := custom_rules(acting, exported):
        exported.files["custom-rules.json"] = _json({"version": 1, "rules": own})
    if card.threshold > 1:
        exported.left_behind.append("Failing every row: no threshold in Iris does that.")
    exported.left_behind += _left_behind(card, acting, shared)
    exported.traps += _traps(settings)
    exported.steps = [
        "Merge config.json into ~/.iris/config.json, or start Iris with --config and its path."
        if settings
        else "Nothing that Iris's config.json takes differs from its defaults, so it is empty.",
    ]
    if own:
        exported.steps.append("Add the rules in custom-rules.json to ~/.iris/custom-rules.json.")
    return exported


def _is_shared(rule: Rule) -> bool:
    return rule.kind in SHARED and rule.direction == rule.definition.direction


def _thresholds(shared: dict[str, Rule], exported: Exported) -> dict[str, float]:
    """Only those that changed: Iris behaves differently once a key is set, even to its default."""
    changed: dict[str, float] = {}
    for kind, rule in reversed(shared.items()):
        if rule.threshold == rule.definition.threshold:
            continue
        if kind in THRESHOLDS:
            key, default, rounded, lowest, highest = THRESHOLDS[kind]
            if lowest <= (value := rounded(rule.threshold)) <= highest:
                changed |= {} if value == default else {key: value}
                continue
        exported.left_behind.append(
            f"The threshold {rule.condition} of {kind}: Iris can't take it."
        )
    return changed


def _left_behind(card: Scorecard, acting: dict[str, Rule], shared: dict[str, Rule]) -> list[str]:
    def where(differs: Callable[[Rule], object]) -> list[str]:
        return [kind for kind, rule in reversed(shared.items()) if differs(rule)]

    lists = {
        "Weights of built-in rules": where(lambda r: r.weight != r.definition.weight),
        "Ramps": where(lambda r: r.ramp != Rule(kind=r.kind, threshold=r.threshold).ramp),
        "Options": where(lambda r: r.options != Rule(kind=r.kind).options),
        "Being required": [name for name, rule in acting.items() if rule.required],
        "Dimension weights": list(card.dimensions),
        "Rules that don't count here, which Iris can't switch off, and their settings": [
            kind for kind in IRIS_RULES if all(rule.kind != kind for rule in acting.values())
        ],
        "Rules that Iris can't be given": [
            name
            for name, rule in acting.items()
            if rule is not shared.get(rule.kind)
            and rule.kind not in (*CUSTOM, *NO_ANSWER)
            and rule.column != RISK
        ],
        "The review band": [str(card.review)] if card.review else [],
        "Consulting a rule only on unsure rows": [card.cascade.rule] if card.cascade else [],
        "Rolling up to sessions": [card.name] if card.rolls_up else [],
    }
    return [f"{what}: {listed(names, 20)}." for what, names in lists.items() if names]


def _traps(settings: dict[str, Any]) -> list[str]:
    promoted = settings.get("criticalRules", [])

    def among(*keys: str) -> list[str]:
        return [key for key in keys if key in settings.get("ruleThresholds", {})]

    traps = {
        "{} decides nothing from Iris 0.10 on.": [k for k in settings if k == "defaultThreshold"],
        "Setting {} turns its rule into a gate, which fails an output by itself.": among(
            "cost_threshold", "max_steps"
        ),
        "Setting {} turns answers_the_ask into a gate, and Iris has its own terms.": among(
            "keyword_overlap", "topic_consistency"
        ),
        "From Iris 0.20, a call that lacks the inputs for {} gets the verdict `unknown`.": [
            *among("cost_threshold", "max_steps", "keyword_overlap", "topic_consistency"),
            *among("max_token_ratio", "max_tool_repeats"),
            *promoted,
        ],
        "From Iris 0.10, {} decides nothing unless its rule is critical.": [
            key for key in among(*MEASUREMENTS) if MEASUREMENTS[key] not in promoted
        ],
        "Making {} critical can stop Iris 0.13 to 0.21 from starting. Try it first, and remove "
        "criticalRules if so.": promoted,
        "Though no longer critical, {} stays in Iris's risk, where one firing usually fails.": [
            name for name in settings.get("nonCriticalRules", []) if name != "no_blocklist_words"
        ],
    }
    return [trap.format(listed(names, 20)) for trap, names in traps.items() if names]


def _json(document: dict[str, Any]) -> str:
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"
