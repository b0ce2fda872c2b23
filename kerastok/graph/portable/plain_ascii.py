"""Does the first steps in one look-up, for a batch that they change only letter by letter.

BERT looks for "[CLS]", cleans, strips accents and lowers the case. On "Hot tea" that is one table
from "H" to "h". A batch with a "[" or an "é" takes the steps themselves.
"""

import string

import numpy as np

from kerastok.compile import tables

NOT_PLAIN = -1

_COMMON = [ord(character) for character in string.ascii_letters + " "]


def plain_steps(steps: tuple[tables.StepTables, ...]) -> tuple[int, list[int]]:
    """How many steps the table stands for, and what each ASCII character becomes, or NOT_PLAIN."""
    table = list(range(128))
    for count, step in enumerate(steps):
        results = [_result(step, code) for code in range(128)]
        new = [results[code] if code >= 0 and results[code] < 128 else NOT_PLAIN for code in table]
        if min(new[code] for code in _COMMON) < 0:
            return count, table
        table = new
    return len(steps), table


def _result(step: tables.StepTables, code: int) -> int:
    """The one character that the step makes of `code`, whatever ASCII stands around it."""
    match step:
        case tables.MatchTokens(tokens) if code not in tokens.data[tokens.bounds[:-1]]:
            return code
        case tables.MapCharacters(recipes, bounds, items):
            recipe = items[bounds[recipes[code]] : bounds[recipes[code] + 1]].tolist()
            if len(recipe) == 1:
                return code if recipe == [tables.ITSELF] else recipe[0]
        case tables.ReorderMarks() | tables.Compose():
            return code  # no ASCII character is a mark
        case tables.Rewrite():
            return _rewritten(step, code)
    return NOT_PLAIN


def _rewritten(step: tables.Rewrite, code: int) -> int:
    # Of all ASCII, only "\r\n" is one grapheme.
    if code == ord("\r") or code in step.protected.data:
        return NOT_PLAIN
    node, others = step.root ^ code, np.arange(128)
    if step.labels[node] != code:
        return code
    if np.any(step.labels[step.children[node] ^ others] == others):
        return NOT_PLAIN
    if step.values[node] < 0:
        return code
    start, end = step.replacements.bounds[step.values[node] :][:2]
    return int(step.replacements.data[start]) if end == start + 1 else NOT_PLAIN
