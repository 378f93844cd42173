"""What the word-based rules know of English."""


def _words(listed: str) -> list[str]:
    return listed.split()


_PERSONAL = _words(
    """i i'm i've i'd i'll me my mine myself we our ours we're we've we'd we'll
    you your yours yourself you're you've you'd you'll"""
)
SMALL_TALK = _PERSONAL + _words(
    """think guess believe feel hope wish agree sure probably maybe love like hate enjoy favorite
    favourite glad sorry good bad great nice fun cool awesome amazing interesting wow pretty
    really"""
)
NEGATIONS = _words(
    """no not never none neither nor cannot can't don't doesn't didn't isn't aren't wasn't weren't
    won't wouldn't couldn't shouldn't hasn't haven't hadn't"""
)
# Words that say nothing about the subject, with those that only frame a request.
STOP_WORDS = (
    _PERSONAL
    + NEGATIONS
    + _words(
        """a an the this that these those some any each every all both either such other another
        he him his himself she her hers herself
        it its itself us they them their theirs themselves
        they're they've they'd they'll who whom whose which what when where why how whether
        am is are was were be been being do does did done doing have has had having
        can could will would shall should might must
        of in on at to for from by with without about as into onto over under up down out off
        between among through during before after above below against within upon per via
        and or but if so than then because while although though however also too very just only
        there here now again more most much many own same still even yet ever really
        please thanks thank hi hello hey yes ok okay tell explain describe give let get got"""
    )
)

UNITS = _words(
    """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen
    fifteen sixteen seventeen eighteen nineteen"""
)
_ORDINALS = _words(
    """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth
    thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"""
)
TENS = _words("twenty thirty forty fifty sixty seventy eighty ninety")
MONTHS = _words(
    "january february march april may june july august september october november december"
)
_SMALL = {word: n for n, word in enumerate(UNITS)} | {w: n for n, w in enumerate(_ORDINALS, 1)}
_ROUND = {word: 10 * n for n, word in enumerate(TENS, 2)}
CARDINALS = {word: n for n, word in enumerate(UNITS)} | _ROUND
# Hyphens split words, except in these.
COMPOUND_NUMBER = f"(?:{'|'.join(TENS)})-(?:{'|'.join(UNITS[1:10] + _ORDINALS[:9])})"
_SPELLINGS = {
    **{word: str(n) for word, n in (_SMALL | _ROUND).items()},
    **{f"{a}-{b}": str(m + n) for a, m in _ROUND.items() for b, n in _SMALL.items() if 0 < n < 10},
    **{month[:3]: month for month in MONTHS},
    "sept": "september",
    "thirtieth": "30",
}


def standard(word: str) -> str:
    """One way of writing it: "twelve", "12th" and "12.0" are "12", and "u.k." is "uk"."""
    if word.isalpha() or word in _SPELLINGS:
        return _SPELLINGS.get(word, word)
    if word.isdigit():
        return word.lstrip("0") or "0"
    if word[0] not in "-.0123456789":
        return word.replace(".", "").replace("'", "")
    whole, _, fraction = word.lstrip("-").rstrip("stndrh").replace(",", "").partition(".")
    fraction = fraction if "." in fraction else fraction.rstrip("0")
    sign, whole = "-" if word[0] == "-" else "", whole.lstrip("0") or "0"
    return f"{sign}{whole}.{fraction}" if fraction else sign + whole
