"""Reasoning that a model writes into its reply, between tags."""

import re

from iris_calib.data.parsing.nested import decoded

_LEADING = re.compile(
    r"\s*(?:<(think|thinking|thought|reasoning)>.*?(?:</\1>|\Z)|\[THINK\].*?(?:\[/THINK\]|\Z)"
    r"|(?:<\|start\|>assistant)?<\|channel\|>analysis.*?(?:<\|channel\|>final<\|message\|>|\Z))\s*",
    re.DOTALL | re.IGNORECASE,
)
# Code, and a tag that stands in a sentence like a word, only speak of the tags.
_TAG = re.compile(
    r"```.*?(?:```|\Z)|`[^`\n]*`|(?<=[\w,] )</?think(?:ing)?>(?=[ .,])|[\"']</?think(?:ing)?>[\"']"
    r"|(?P<tag></?think(?:ing)?>)",
    re.DOTALL,
)
_CLOSING = re.compile(r"</think(?:ing)?>")


def without_reasoning(reply: str) -> str:
    """The reply alone. One that was cut off while it reasoned is blank."""
    start = 0
    while found := _LEADING.match(reply, start):
        start = found.end()
    if start:
        reply = reply[start:].removesuffix("<|return|>")
    if "</think" not in reply or not isinstance(decoded(reply), str):
        return reply
    kept, start, place = [], 0, 0
    while found := _TAG.search(reply, place):
        place = found.end()
        if not found["tag"]:
            continue
        if found["tag"].startswith("</"):
            # Some chat templates put the opening tag in the prompt.
            start = start or place
        elif closing := _CLOSING.search(reply, place):
            kept.append(reply[start : found.start()])
            start = place = closing.end()
        else:
            break
    return "".join([*kept, reply[start:]]).strip() if start else reply
