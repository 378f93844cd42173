"""The library's messages name flags and keywords. In the workbench they name its controls."""

import re

from iris_calib._utils.options import CHOICE, NAMED, option

SETUP, OPTIONS = "in Set-up", "under Options"
# Each flag's control, and where that is.
CONTROLS = {
    "--goal": ("the goal", OPTIONS),
    "--false-pass-cost": ("the cost of a false pass", OPTIONS),
    "--max-error": ("“Review band, by its error”", OPTIONS),
    "--review-share": ("“Review band, by its size”", OPTIONS),
    "--max-false-pass": ("“Few false passes”", OPTIONS),
    "--defer": ("“Cascade”", OPTIONS),
    "--defer-share": ("the cascade's share", OPTIONS),
    "--no-learn": ("no tick at “Learn from the texts”", OPTIONS),
    "--lock": ("the ticks under “Lock”", "in the Tune tab"),
    "--unlock": ("its slider", "in the Tune tab"),
    "--column": ("“Taken for”", SETUP),
    "--score": ("“Taken for: Score”", SETUP),
    "--pass-label": ("“passes”", SETUP),
    "--fail-label": ("“fails”", SETUP),
    "--skip-label": ("“is no label”", SETUP),
    "--label-cutoff": ("the lowest grade that passes", SETUP),
    "--preference-code": ("the meanings beside the preference", SETUP),
    "--true-is-bad": ("the label's meaning", SETUP),
    "--true-is-good": ("the label's meaning", SETUP),
    "--text-as-missing": ("“Text in a score is missing”", SETUP),
    "--day-first": ("“Day first”", SETUP),
    "--month-first": ("“Month first”", SETUP),
    "--decimal": ("“Decimals”", SETUP),
    "--encoding": ("the box for the encoding", SETUP),
    "--sheet": ("the list of sheets", SETUP),
    "--question": ("the box for the question", SETUP),
    "--sessions": ("“Whole sessions”", SETUP),
}
# The other options have no control, and are given where the workbench is opened.
ELSEWHERE = "in the cell that opens the workbench"
# Advice that names a command, a Python call or a key of the scorecard's file.
PHRASES = {
    "set `critical = false` on the rule in a scorecard, and tune from that": (
        "untick the rule's Critical box, and press Auto-tune again"
    ),
    "set `required = false` on the rule": "make the rule optional in the scorecard's file",
    "only `critical = true` makes": "only a tick under Critical makes",
    "run `thresholds`, or allow at most 1 rule": "set the others' weights to 0 and lock them",
    "run `thresholds` or `tune` again": "press Auto-tune again",
    "which `tune` does": "which Auto-tune does",
    "and so does a `ramp` in a scorecard": "and so do the boxes under “Scores 0 → 1”",
    "run again to go on, or raise --max-judge-calls (in Python, ic.Judge(max_calls=))": (
        "to go on, copy any rubric that you typed, and run the cell that opens the workbench again"
    ),
    " `iris-calib setup` (in Python, ic.Setup) suggests the roles.": "",
    ", or in Python print `fit.criteria[NAME]`": "",
    " (force=True)": "",
    f"Tune again with {option('--max-error')}.": "Auto-tune again, with a band under Options.",
    "with sample --disputes, or in the Label tab": "in the Label tab",
    "with @ic.rule first, or give its file with --rules FILE": "in a cell above the workbench",
    " Each command needs these again, unless its scorecard remembers them: give --scorecard FILE, "
    "from the workbench or from `iris-calib setup`.": "",
}


def in_workbench(value: object) -> object:
    """A template's value, with each option that `option` has named put in the workbench's terms.

    Ready-made HTML, and any other text, stay as they are.
    """
    if type(value) is not str:
        return value
    for phrase, ours in PHRASES.items():
        value = value.replace(phrase, ours)
    return NAMED.sub(_controls, value) if "(in Python, " in value else value


def _controls(named: re.Match[str]) -> str:
    by_place: dict[str, dict[str, None]] = {}
    for flag, value in CHOICE.findall(named[0].partition(" (in Python")[0]):
        name, place = _control(flag, value)
        by_place.setdefault(place, {})[name] = None
    return " or ".join(f"{' or '.join(names)} {place}" for place, names in by_place.items())


def _control(flag: str, value: str) -> tuple[str, str]:
    if flag not in CONTROLS:
        return f"the option “{flag[2:].replace('-', '_')}”", ELSEWHERE
    name, place = CONTROLS[flag]
    if flag == "--goal" and value:
        return f"the goal “{value.capitalize()}”", place
    if flag == "--column" and value:
        role, _, column = value.strip("'").partition("=")
        on = "" if column in ("", "NAME", "COLUMN") else f" on “{column}”"
        return f"“Taken for: {role.capitalize() if column else 'Not used'}”{on}", place
    return name, place
