"""Results speak of rows. Where each row is a whole session, they are shown with that word."""

import re
from collections.abc import Iterable

import pandas as pd

# As a word of prose: not in a name such as rows.csv, row_count or 'row', nor a file's own line.
_ROW = r"""(?<![\w./'"“-])(?<!data )(?P<initial>[Rr])ow(?=s?(?![\w/-]|\.\w))"""
_NOUNS = {"r": "session", "R": "Session"}


class Wording:
    """Rewords our own prose. The user's `names`, quoted phrases and tables' cells stay."""

    def __init__(self, of_sessions: bool = False, names: Iterable[str] = ()) -> None:
        theirs = {name for name in names if re.search(_ROW, name)} - {"row", "rows"}
        kept = map(re.escape, sorted(theirs, key=len, reverse=True))
        self._pattern = re.compile("|".join([*kept, "“[^”]*”", _ROW])) if of_sessions else None

    def text(self, text: str) -> str:
        if not self._pattern:
            return text
        return self._pattern.sub(lambda match: _NOUNS.get(match["initial"], match[0]), text)

    def parts(self, parts: Iterable[str | pd.DataFrame]) -> list[str | pd.DataFrame]:
        return [
            type(part)(self.text(part)) if isinstance(part, str) else part.rename(columns=self.text)
            for part in parts
        ]
