"""A trace's spans in brief, for the drill-down to show. Nothing is scored from them."""

from collections.abc import Collection
from itertools import chain

from iris_calib.data.importers.spans import RETRIEVER, TOOL, Span, Tree
from iris_calib.data.importers.trace_texts import passages
from iris_calib.data.parsing.nested import as_text, to_json

# More than is shown, so that a secret near the cut is still whole when it is masked.
MOST_CHARACTERS = 400


def outline(tree: Tree, line: list[Span], scored: Collection[str | None] = ()) -> str:
    """JSON: each span's id, parent, kind, name, text and whether it failed, parents first.

    The plumbing beside the agent's work, such as a server's queues, is left out.
    """
    answering = {span.id for span in line}
    kept: dict[str, list[object]] = {}
    for span in tree.spans:
        if span.kind or span.error or span.id in answering or span.id in scored:
            new, parent = [], None
            for one in chain([span], tree.above(span)):
                if one.id in kept:
                    parent = one.id
                    break
                new.append(one)
            for one in reversed(new):
                text = _text(one)[:MOST_CHARACTERS]
                kept[one.id] = [one.id, parent, one.kind, one.name, text, bool(one.error)]
                parent = one.id
    return to_json(list(kept.values()))


def _text(span: Span) -> str:
    result = span.error or ""
    if span.kind == RETRIEVER:
        result = result or " | ".join(passages([span]))
    elif span.kind == TOOL:
        result = result or as_text(span.output)
    else:
        return as_text(result)
    return " → ".join(filter(None, [as_text(span.input), as_text(result)]))
