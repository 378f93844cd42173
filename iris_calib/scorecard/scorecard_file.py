"""A scorecard as a TOML file: first the settings that people edit, then the packed records.

Every setting is written out, so a file means the same whatever a later release's defaults are.
"""

import json
import math
import tomllib
import zlib
from base64 import b64decode, b64encode
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import is_zipfile

from iris_calib._utils import toml_text as toml
from iris_calib._utils.errors import InputError, check_format
from iris_calib._utils.files import PathLike, check_output
from iris_calib._utils.guard import Objection, text_of
from iris_calib.rules.learned.familiarity import FAMILIARITY
from iris_calib.rules.learned.rule import LEARNED
from iris_calib.scorecard.defaults import with_default_rules

if TYPE_CHECKING:
    from iris_calib.scorecard.scorecard import Scorecard

Settings = dict[str, Any]

FORMAT = 3
# The scorecard's arguments, and the three keys that only its file has.
KEYS = (
    "name threshold extends dimensions bands rules criteria read_only_tools review cascade data "
    "tie_margin tuned format fitted order"
)
OTHER_FORMATS = ".csv .tsv .tab .json .jsonl .ndjson .parquet .pq .xlsx .xls .html .xml .md .py"

# A rule's settings start with these, which people most often look for.
LEADING = ("weight", "critical", "threshold", "direction", "ramp", "required", "dimension")
# The width of the longest built-in name. A fixed width keeps a new rule from moving the others.
NAME_WIDTH = 24
# The keys of [tuned] that say something to a person. The others are packed.
READABLE = ("seed", "settings", "known_by", "goal", "false_pass_cost", "max_false_pass")
# A packed record is wrapped at this width, or wider if it would take more lines than this.
PACKED_WIDTH, PACKED_LINES = 100, 8

DECIDING = "# Rules that count in the score, or that veto a row if they are critical."
NEVER_RAN = "# These had nothing to measure in the calibration data. They apply to data that does."
MEASURED_ONLY = "# Rules at weight 0, which are measured but not counted."
RECORDS = "# iris-calib keeps its records from here on. Don't edit them."


def as_toml(card: "Scorecard", settings: Settings | None = None) -> str:
    """The file's text. `settings` are those of `card.to_dict()`, if some are to be left out."""
    settings = _with_whole_numbers(settings or card.to_dict())
    rules, data, tuned = (settings.pop(key, {}) for key in ("rules", "data", "tuned"))
    profile, fitted = data.pop("profile", {}), _pop_fitted(card, rules)
    criteria = settings.pop("criteria", {})
    records = _profile_lines(["data"], profile) + _tuned_lines([], tuned)
    tables = {key: settings.pop(key) for key in list(settings) if isinstance(settings[key], dict)}

    lines = toml.table([], {"format": FORMAT} | settings)
    for key, entries in tables.items():
        lines += toml.table([key], entries)
    for name, own in criteria.items():
        path, own_rules = ["criteria", name], own.pop("rules", {})
        records += _profile_lines(path, own.pop("profile", {}))
        records += _tuned_lines(path, own.pop("tuned", {}))
        lines += toml.table(path, own) + _criterion_rule_lines(path, own_rules)
    rule_lines, written_order = _rule_lines(card, rules)
    lines += rule_lines
    if data:
        lines += toml.table(["data"], data)

    if fitted:
        records += ["", "[fitted]", *(_packed(name, learned) for name, learned in fitted.items())]
    if written_order != list(rules):
        # The rules' own order is that of the columns in results, and it breaks ties in tuning.
        records += ["", "[order]", f"rules = {toml.inline(list(rules))}"]
    if records:
        lines += ["", RECORDS, *records[1:]]  # The comment takes the place of a blank line.
    return "\n".join(lines) + "\n"


def _rule_lines(card: "Scorecard", rules: Settings) -> tuple[list[str], list[str]]:
    """The lines for the rules, and the order in which they name them.

    The user's own deciding rules get a table each, and so does any rule with long options. The
    others get a line each, under a comment that says what part they play.
    """
    rules = {name: _leading_first(settings) for name, settings in rules.items()}
    deciding, own, never_ran = card.deciding, card.own_rules, card.never_ran
    first_tables: list[str] = []
    last_tables: list[str] = []
    sections: dict[str, list[str]] = {DECIDING: [], NEVER_RAN: [], MEASURED_ONLY: []}
    for name in card.ordered:
        is_long = not toml.fits_a_line(rules[name].get("options", {}))
        if name not in deciding:
            (last_tables if is_long else sections[MEASURED_ONLY]).append(name)
        elif is_long or name in own:
            first_tables.append(name)
        else:
            sections[NEVER_RAN if name in never_ran else DECIDING].append(name)

    lines = [line for name in first_tables for line in _rule_table(name, rules[name])]
    if one_liners := [name for names in sections.values() for name in names]:
        lines += ["", "[rules]"]
    for comment, names in sections.items():
        if names:
            lines += ["", comment]
            lines += [f"{toml.key(n):{NAME_WIDTH}} = {toml.inline(rules[n])}" for n in names]
    lines += [line for name in last_tables for line in _rule_table(name, rules[name])]
    return lines, [*first_tables, *one_liners, *last_tables]


def _criterion_rule_lines(path: list[str], rules: Settings) -> list[str]:
    """A line for each rule, the heaviest first."""
    names = sorted(rules, key=lambda name: -rules[name].get("weight", 1))
    listed = {name: _leading_first(rules[name]) for name in names}
    return toml.table([*path, "rules"], listed) if listed else []


def _leading_first(settings: Settings) -> Settings:
    return {key: settings[key] for key in LEADING if key in settings} | settings


def _rule_table(name: str, settings: Settings) -> list[str]:
    options = settings.pop("options", None)
    lines = toml.table(["rules", name], settings)
    return lines + toml.table(["rules", name, "options"], options) if options else lines


def _profile_lines(path: list[str], profile: Settings) -> list[str]:
    if not profile:
        return []
    histograms = {"rules": profile.pop("rules")}
    return [*toml.table([*path, "profile"], profile), _packed("packed", histograms)]


def _tuned_lines(path: list[str], tuned: Settings) -> list[str]:
    if not tuned:
        return []
    certificate = tuned.pop("review", None)
    readable = {key: tuned.pop(key) for key in READABLE if key in tuned}
    lines = [*toml.table([*path, "tuned"], readable), _packed("packed", tuned)]
    return lines + toml.table([*path, "tuned", "review"], certificate) if certificate else lines


def _pop_fitted(card: "Scorecard", rules: Settings) -> Settings:
    """Take out what each rule has learned from labels, unless that is short enough to read."""
    fitted = {}
    for name, rule in rules.items():
        text = json.dumps(rule.get("options", {}).get("fitted", {}))
        if card.rules[name].definition.alignable:  # Its owner must see which texts it holds.
            continue
        if len(text) > toml.LONGEST_INLINE or "null" in text:  # TOML has no null.
            fitted[name] = rule["options"].pop("fitted")
    return fitted


def _with_whole_numbers(value: Any) -> Any:
    """With 2 for 2.0, except in a rule's options, where the type may matter."""
    if isinstance(value, dict):
        return {k: v if k == "options" else _with_whole_numbers(v) for k, v in value.items()}
    if isinstance(value, list):
        return list(map(_with_whole_numbers, value))
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 1e15
    return int(value) if is_whole else value


def _packed(key: str, record: Any) -> str:
    """An entry that holds the record as JSON, compressed by zlib and encoded in Base64."""
    text = b64encode(zlib.compress(json.dumps(record, separators=(",", ":")).encode())).decode()
    width = max(PACKED_WIDTH, math.ceil(len(text) / PACKED_LINES))
    block = "\n".join(text[start : start + width] for start in range(0, len(text), width))
    return f"{toml.key(key)} = '''\n{block}'''"


def read_settings(path: PathLike) -> Settings:
    """The scorecard's arguments, from a file of any format so far."""
    try:
        settings = tomllib.loads(Path(path).expanduser().read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"Can't read the scorecard {path}: {error.strerror}.") from error
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        is_repeat = "Cannot declare ('rules'," in str(error)
        mend = " That rule is listed already: change it where it stands." if is_repeat else ""
        raise InputError(f"{path} isn't a scorecard in UTF-8 TOML: {error}.{mend}") from error
    # Every release writes `format`, so a file without it is handwritten, and gets today's defaults.
    check_format(str(path), found := settings.pop("format", FORMAT), FORMAT)
    listed = settings.get("rules", {})
    if found == 1 and settings.get("extends") == "default" and isinstance(listed, dict):
        settings |= {"extends": None, "rules": with_default_rules(listed, found)}
    try:
        _restore_records(settings)
    except (ValueError, TypeError, AttributeError, LookupError, zlib.error) as error:
        raise InputError(
            f"{path}: the records at its end are damaged. Undo any edit there, restore the file "
            "from a copy, or tune a new scorecard."
        ) from error
    return settings


def _restore_records(settings: Settings) -> None:
    """Put the records where `to_dict` has them, as formats 1 and 2 do.

    Rules may have been added or deleted by hand since the records were written.
    """
    data, rules = settings.get("data"), settings.get("rules", {})
    profile = isinstance(data, dict) and data.get("profile")
    tables = [(settings.get("tuned"), "groups"), (profile, "rules")]
    criteria = settings.get("criteria")
    for own in criteria.values() if isinstance(criteria, dict) else ():
        if isinstance(own, dict):  # The scorecard says what is wrong with anything else.
            tables += [(own.get("tuned"), "groups"), (own.get("profile"), "rules")]
    for table, contents in tables:
        if not isinstance(table, dict):
            continue
        if "packed" in table:
            table |= _unpacked(table.pop("packed"))
        elif "settings" in table and contents not in table:
            # Without this check, the rows that tuning saw would pass for held-out ones.
            raise ValueError("The packed record is gone.")
    for name, text in settings.pop("fitted", {}).items():
        rules.get(name, {}).setdefault("options", {})["fitted"] = _unpacked(text)
    for name, line in profile.get("rules", {}).items() if isinstance(profile, dict) else ():
        rule = rules.get(name, {}) if " mean=" in line else {}  # It had values in calibration.
        if rule.get("kind") in (LEARNED, FAMILIARITY) and "fitted" not in rule.get("options", {}):
            raise ValueError("The file ends before what this rule learned.")
    if "order" in settings:
        # Any other key here is a setting that was added at the end, and must not go unnoticed.
        (names,) = settings.pop("order").values()
        settings["rules"] = {name: rules[name] for name in names if name in rules} | rules


def _unpacked(text: str) -> Any:
    return json.loads(zlib.decompress(b64decode(text)))


def check_destination(
    path: PathLike, force: bool = False, objection: Objection | None = None
) -> None:
    """Refuse to write a scorecard there if that would lose anything but an older scorecard."""
    check_output(path, objection or unless_scorecard, force)
    if Path(path).suffix.lower() in OTHER_FORMATS.split():
        raise InputError(f"A scorecard is saved as TOML. End {path} in .toml.")


def unless_scorecard(path: Path) -> str | None:
    """Other programs' TOML has `rules` and `extends` too, so the keys must all be ours."""
    with suppress(tomllib.TOMLDecodeError):
        settings = tomllib.loads(text_of(path))
        rules = settings.get("rules", {})
        are_rules = isinstance(rules, dict) and all(isinstance(r, dict) for r in rules.values())
        says_how = (
            rules or {"threshold", "criteria"} & {*settings} or settings.get("extends") == "default"
        )
        if are_rules and says_how and settings.keys() <= set(KEYS.split()):
            return None
    return "holds a workbook or an archive" if is_zipfile(path) else "isn't a scorecard"


def has_comments(text: str) -> bool:
    """Whether a person may have written a comment in the file."""
    commented = {line for line in text.splitlines() if "#" in line}
    return not commented <= {DECIDING, NEVER_RAN, MEASURED_ONLY, RECORDS}
