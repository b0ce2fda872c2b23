"""Normalizes a short text in plain Python, for added tokens that are matched once normalized."""

from functools import lru_cache
from itertools import groupby

from kerastok.compile import tables
from kerastok.compile.steps import lower_steps
from kerastok.definition import Step
from kerastok.errors import UnsupportedError


def normalize(steps: tuple[Step, ...], text: str) -> str:
    """
    >>> from kerastok.definition import BertNormalize
    >>> normalize((BertNormalize(strip_accents=True, lowercase=True),), "Crème")
    'creme'
    """
    for step in lower_steps(tuple(steps)):
        if text:
            text = _run(step, text)
    return text


def _run(step: tables.StepTables, text: str) -> str:
    match step:
        case tables.MapCharacters():
            return "".join(_mapped(step, character) for character in text)
        case tables.ReorderMarks(classes):
            runs = groupby(text, lambda character: classes[ord(character)] > 0)
            return "".join("".join(sorted(run, key=lambda c: classes[ord(c)])) for _, run in runs)
        case tables.Compose():
            return _composed(step, text)
        case tables.ReplaceMatches(automaton, content):
            new = content.tobytes().decode()
            return "".join(new if selected else old for old, selected in _divide(automaton, text))
        case tables.PrependText(prefix, unless):
            return text if ord(text[0]) in unless else prefix.tobytes().decode() + text
        case tables.Rewrite(graphemes=tables.Automaton() as graphemes):
            return "".join(_rewritten(step, cluster) for cluster, _ in _divide(graphemes, text))
        case tables.SpellBytes(alphabet):
            return "".join(chr(alphabet[byte]) for byte in text.encode())
        case tables.TileSpans():
            return text
    raise UnsupportedError(f"Added tokens can't be normalized by {type(step).__name__}.")


def _mapped(step: tables.MapCharacters, character: str) -> str:
    recipe = step.recipes[ord(character)]
    items = step.items[step.bounds[recipe] : step.bounds[recipe + 1]]
    return "".join(character if item == tables.ITSELF else chr(item) for item in items)


@lru_cache(maxsize=2)
def _composites(step: tables.Compose) -> dict[tuple[int, int], int]:
    return {(first, second): both for first, second, both in step.pairs.tolist()}


def _composed(step: tables.Compose, text: str) -> str:
    """Joins each mark to the last letter, unless a mark of the same or a higher class is between.

    So "e" and an acute accent become "é", even with a stroke, of a lower class, between them.
    """
    classes, composites = step.combining_classes, _composites(step)
    done: list[int] = []
    starter = None
    for code_point in map(ord, text):
        if starter is not None and (done[starter], code_point) in composites:
            adjacent = starter == len(done) - 1
            if adjacent or classes[done[-1]] < classes[code_point]:
                done[starter] = composites[done[starter], code_point]
                continue
        if classes[code_point] == 0:
            starter = len(done)
        done.append(code_point)
    return "".join(map(chr, done))


def _divide(automaton: tables.Automaton, text: str) -> list[tuple[str, bool]]:
    """The text's stretches, each with whether it is selected.

    For a matcher of " +", "a  b" gives [("a", False), ("  ", True), ("b", False)].
    """
    ahead = [0]
    for character in reversed(text):
        ahead.append(automaton.backward[ahead[-1], automaton.classes[ord(character)]])
    stretches: list[tuple[str, bool]] = []
    state = 0
    for character in text:
        state = automaton.forward[state, ahead.pop()]
        mark = int(automaton.marks[state])
        so_far = "" if mark & tables.Mark.BEGINS else stretches.pop()[0]
        stretches.append((so_far + character, bool(mark & tables.Mark.SELECTED)))
    return stretches


def _rewritten(step: tables.Rewrite, cluster: str) -> str:
    if len(cluster.encode()) <= tables.GRAPHEME_BYTES:
        base = step.root
        for byte in cluster.encode():
            node = base ^ byte
            if step.labels[node] != byte:
                break
            if (value := step.values[node]) >= 0:
                start, end = step.replacements.bounds[value : value + 2]
                return step.replacements.data[start:end].tobytes().decode()
            base = step.children[node]
    return cluster if len(cluster) == 1 else "".join(_rewritten(step, c) for c in cluster)
