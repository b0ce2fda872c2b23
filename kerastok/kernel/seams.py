"""Proves that a long text may be divided, so that its parts fit the cache and run on many cores.

A seam lies between a lower-case ASCII letter and a space. It is safe if no step looks across it
until a split cuts there anyway. The kernel prepends nothing to the part after a seam.
"""

import numpy as np

from kerastok.compile import tables as t

_LETTERS = np.arange(ord("a"), ord("z") + 1)


def has_seams(steps: tuple[t.StepTables, ...]) -> bool:
    # What may stand left of the seam by now (None for any character, or none), and right of it.
    left: np.ndarray | None = _LETTERS
    right = ord(" ")
    for step in steps:
        match step:
            case t.SplitPieces(automaton) if _divides(automaton, left, right, must_cut=True):
                return True
            case t.MapCharacters() if left is not None:
                mapped = [_one_character(step, c) for c in [right, *left.tolist()]]
                if min(mapped) < 0:
                    return False
                right, left = mapped[0], np.array(mapped[1:])
            case t.Rewrite(graphemes=t.Automaton() as graphemes):
                if (
                    right >= 128
                    or right in step.labels
                    or not _divides(graphemes, left, right, True)
                ):
                    return False
                left = None
            case _ if left is None or not _leaves_alone(step, left, right):
                return False
    return False


def _leaves_alone(step: t.StepTables, left: np.ndarray, right: int) -> bool:
    match step:
        case t.MatchTokens():
            letters = {chr(c) for c in left.tolist()}
            return not any(
                token[-1] in letters
                or any(letter + chr(right) in token for letter in letters if chr(right) in token)
                or (token[0] == chr(right) and flags & t.TokenFlag.SINGLE_WORD)
                or (flags & t.TokenFlag.LSTRIP and any(step.kinds[c] & 1 for c in left))
                for token, flags in zip(
                    map(bytes.decode, step.tokens.to_list()), step.flags, strict=True
                )
            )
        case t.ReorderMarks(classes):
            return not any(classes[c] for c in [right, *left])
        case t.Compose(classes, pairs):
            joins = np.isin(pairs[:, 1], [right, *left]).any() or right in pairs[:, 0]
            return not joins and not any(classes[c] for c in [right, *left])
        case t.ReplaceMatches(automaton):
            return _divides(automaton, left, right, must_cut=False)
    return isinstance(step, t.PrependText | t.TileSpans)


def _one_character(step: t.MapCharacters, code_point: int) -> int:
    """What the code point becomes, or -1 if that is not one character."""
    recipe = step.recipes[code_point]
    items = step.items[step.bounds[recipe] : step.bounds[recipe + 1]].tolist()
    return -1 if len(items) != 1 else code_point if items == [t.ITSELF] else items[0]


def _divides(automaton: t.Automaton, left: np.ndarray | None, right: int, must_cut: bool) -> bool:
    """Whether both sides get the marks they would get alone, with a cut or with no match there."""
    backward, forward, marks = automaton.backward, automaton.forward, automaton.marks
    classes = range(backward.shape[1]) if left is None else {automaton.classes[c] for c in left}
    possible = _possible_states(automaton)
    for ahead in np.unique(backward[:, automaton.classes[right]]):
        alone = forward[0, ahead]
        for left_class in classes:
            behind = backward[ahead, left_class]
            if behind != backward[0, left_class]:
                return False
            before = np.flatnonzero(possible[:, behind])
            joined = forward[before, ahead]
            if must_cut:
                needed = t.Mark.SELECTED if marks[alone] & t.Mark.SELECTED else t.Mark.BEGINS
                same_marks = (marks[joined] | t.Mark.BEGINS == marks[alone]).all()
                same_marks &= (marks[joined] & needed).all()
            else:
                same_marks = not (marks[[*before, *joined, alone]] & t.Mark.SELECTED).any()
            if not same_marks or (forward[joined] != forward[alone]).any():
                return False
    return True


def _possible_states(automaton: t.Automaton) -> np.ndarray:
    """[f, b]: whether some character of some text has the forward state f and backward state b."""
    forward, count = automaton.forward, len(automaton.backward)
    precedes = np.zeros((count, count), np.bool_)
    precedes[automaton.backward, np.arange(count)[:, None]] = True
    possible = np.zeros(forward.shape, np.bool_)
    possible[forward[0], np.arange(count)] = True
    while True:
        states, following = np.nonzero(possible @ precedes)
        if possible[forward[states, following], following].all():
            return possible
        possible[forward[states, following], following] = True
