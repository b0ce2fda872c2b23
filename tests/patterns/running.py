"""Runs an automaton in plain Python, and the reference libraries on the same pattern."""

import tiktoken
from tokenizers import Regex, pre_tokenizers

from kerastok.compile import patterns
from kerastok.compile.tables import Mark
from kerastok.definition import Pattern

BEHAVIORS = ["isolated", "removed", "contiguous", "merged_with_previous", "merged_with_next"]


def stretches(automaton, text):
    """Each stretch's text, and whether it is selected."""
    summaries = [0]
    for character in reversed(text):
        summaries.append(automaton.backward[summaries[-1], automaton.classes[ord(character)]])
    found, state = [], 0
    for character, summary in zip(text, summaries[:0:-1], strict=True):
        state = automaton.forward[state, summary]
        mark = int(automaton.marks[state])
        selected = bool(mark & Mark.SELECTED.value)
        if mark & Mark.BEGINS.value:
            found.append(("", selected))
        assert found[-1][1] == selected
        found[-1] = (found[-1][0] + character, selected)
    return found


def pieces(automaton, text):
    return [piece for piece, selected in stretches(automaton, text) if not selected]


def matches(automaton, text):
    return [piece for piece, selected in stretches(automaton, text) if selected]


def check_oniguruma(source, texts, behavior="removed", invert=True):
    automaton = patterns.splitter(Pattern(source, "oniguruma"), behavior, invert)
    split = pre_tokenizers.Split(Regex(source), behavior, invert).pre_tokenize_str
    for text in texts:
        expected = [piece for piece, _ in split(text)]
        assert pieces(automaton, text) == expected, (source, text, behavior, invert)


def check_rust(source, texts):
    """With every substring as a token, tiktoken gives one token for each match."""
    automaton = patterns.matcher(Pattern(source, "rust"))
    parts = {text[i:j] for text in texts for j in range(len(text) + 1) for i in range(j)}
    tokens = sorted(parts | {"a"})
    ranks = {token.encode(): rank for rank, token in enumerate(tokens)}
    encoding = tiktoken.Encoding("", pat_str=source, mergeable_ranks=ranks, special_tokens={})
    for text in texts:
        expected = [tokens[rank] for rank in encoding.encode_ordinary(text)]
        assert matches(automaton, text) == expected, (source, text)


CHECKS = {"oniguruma": check_oniguruma, "rust": check_rust}
