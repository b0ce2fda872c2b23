"""Finds what the assistant would have generated, in the text of a conversation.

`generation` tags say so outright. Without them it takes two steps:

1. Find the stretch that the template wrote for each of the assistant's messages.
2. Take off its opening, which is the generation prompt, and the blanks after its end token. A
   made-up conversation shows what those are.

Whatever doesn't fit raises UnclearError. Nothing is found by searching for a message's text.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from kerastok.core.chat.conversations import Message
from kerastok.core.chat.guards import BEGIN, END
from kerastok.core.chat.marks import Marks
from kerastok.core.chat.sandbox import Rendering

Span = tuple[int, int]
Render = Callable[[list[Message], bool], Rendering]  # of messages, with or without a prompt
Finder = Callable[[Rendering, list[Message], Sequence[int], Render], list[Span]]

_ASSISTANT = ("assistant", "model")  # the second is Gemma's own name for it
_SAMPLES = ("Qzq one", "Azq one", "Qzq two", "Azq two")


class UnclearError(Exception):
    """Says why the assistant's turns can't be told."""


def tagged_spans(rendering: Rendering) -> list[Span]:
    spans, starts = [], []
    for event, at in zip(rendering.events, rendering.places, strict=True):
        if event == BEGIN:
            starts.append(at)
        elif event == END and starts:
            start = starts.pop()
            spans += [] if starts else [(start, at)]
    if starts:
        raise UnclearError("the template leaves a generation tag open")
    return spans


def assistant_turns(messages: list[Message]) -> list[int]:
    try:
        return [n for n, message in enumerate(messages) if message["role"].lower() in _ASSISTANT]
    except (KeyError, AttributeError):
        raise UnclearError('a message has no "role"') from None


def by_loop(
    rendering: Rendering, messages: list[Message], indexes: Sequence[int], render: Render
) -> list[Span]:
    """What was written while the template's loop was at each of these messages."""
    text, places = rendering.text, itertools.pairwise(rendering.places)
    steps = [
        (item, (start, end))
        for item, (start, end) in zip(rendering.events, places, strict=False)
        if item is not None and start < end and not text[start:end].isspace()
    ]
    written: dict[int, Span | None] = {}
    for item, span in steps:
        written[id(item)] = None if id(item) in written else span
    if not all(id(message) in written for n in indexes for message in messages[n : n + 2]):
        written = _paired(steps, messages) or written
    spans = []
    for index in indexes:
        if not (stretch := written.get(id(messages[index]))):
            raise UnclearError(f"the template doesn't write message {index} in one piece")
        # One that has no stretch, such as a tool's result, may have been written in this one.
        for following in messages[index + 1 : index + 2]:
            if id(following) not in written and following["role"] != "system":
                raise UnclearError(f"the template may write message {index + 1} in another's turn")
        spans.append(stretch)
    return spans


def _paired(steps: list[tuple[Any, Span]], messages: list[Message]) -> dict[int, Span | None]:
    """For a loop over copies of the messages, or over their indexes, if it has one for each."""
    if all(type(item) is dict for item, _ in steps):
        steps = [(item, span) for item, span in steps if item.get("role") != "system"]
        messages = [message for message in messages if message["role"] != "system"]
        fits = [item.get("role") for item, _ in steps] == [m["role"] for m in messages]
    else:
        fits = [item for item, _ in steps] == list(range(len(messages)))
    return {id(m): span for m, (_, span) in zip(messages, steps, strict=True)} if fits else {}


def by_prefix(
    rendering: Rendering, messages: list[Message], indexes: Sequence[int], render: Render
) -> list[Span]:
    """What each of these messages adds to the text of those before it. This takes longer."""

    def length(count: int) -> int:
        text = render(messages[:count], False).text if count else ""
        if not rendering.text.startswith(text):
            raise UnclearError("the template writes a turn differently once others follow it")
        return len(text)

    spans = [(length(index), length(index + 1)) for index in indexes]
    if any(a >= b for a, b in spans) or any(a[1] > b[0] for a, b in itertools.pairwise(spans)):
        raise UnclearError("the template leaves out a turn, or writes it later")
    return spans


class Frame(NamedTuple):
    """What stands around the assistant's words. With no `endings`, turns have no end token."""

    openings: tuple[str, ...]  # the longest first
    endings: tuple[str, ...]
    opening_takes_blanks: bool
    marks: Marks
    end_token: str  # the tokenizer's, with its mark; empty if it has none

    @staticmethod
    def learn(find: Finder, render: Render, marks: Marks, end_token: str) -> "Frame":
        messages, whole, prompt = _sample(render)
        first, user, last = find(whole, messages, range(len(messages))[-3:], render)
        if prompt[: last[0]] != whole.text[: last[0]]:
            raise UnclearError("the generation prompt doesn't lead up to the assistant's turn")
        leads, trails = [], []
        for (start, end), sample in zip((first, user, last), _SAMPLES[1:], strict=True):
            lead, found, trail = whole.text[start:end].partition(sample)
            if not found or "zq " in lead + trail:
                raise UnclearError("the template doesn't write each message once, in its own turn")
            leads.append(lead)
            trails.append(trail.strip())

        opening = prompt[last[0] :]
        if leads[0].strip() and not opening.strip():
            raise UnclearError("the template has no generation prompt to show where a turn starts")
        # A prompt may go on past the header, as with "<think>", which earlier turns then lack.
        openings = (opening, leads[0]) if opening.startswith(leads[0]) else (opening,)
        for trail in filter(None, trails[::2]):
            plain = marks.unmarked(trail)
            is_token = marks.token_at(plain, 0) == plain or (
                end_token and trail.endswith(end_token)
            )
            if not is_token and trail != trails[1]:  # what also ends a user's turn starts none
                raise UnclearError(f"{plain[:80]!r} after the assistant's words is no end token")
        header = marks.last_token(opening.rstrip())
        endings = tuple(filter(None, trails[::2])) if trails[0] else ()
        return Frame(openings, endings, bool(header and header.rstrip), marks, end_token)

    def inside(self, text: str, stretch: Span) -> Span:
        marks, end_token = self.marks, self.end_token
        start, end = stretch
        turn = text[start:end]
        start += self._opening_length(turn)
        body = turn.rstrip()
        if body.endswith(self.endings) or marks.last_token(body):
            return start, stretch[0] + len(body)
        after = text[end : end + 2 * marks.width + len(end_token)]
        blanks = len(after) - len(after.lstrip())
        if end_token and after.startswith(end_token, blanks):
            return start, end + blanks + len(end_token)
        if after and (self.endings or after.startswith(marks.secret, blanks)):
            raise UnclearError("a turn of the assistant's has no end token of its own")
        return start, end

    def _opening_length(self, turn: str) -> int:
        for opening in self.openings:
            # No message can spell an opening that has a mark, so it may be searched for. It
            # follows other text if the assistant speaks first.
            at = turn.find(opening, 0, None if self.marks.secret in opening else len(opening))
            if at >= 0:
                at += len(opening)
                return len(turn) - len(turn[at:].lstrip()) if self.opening_takes_blanks else at
        raise UnclearError("a turn of the assistant's doesn't start as the generation prompt does")


def _sample(render: Render) -> tuple[list[Message], Rendering, str]:
    """Two exchanges in a form that the template takes, their text, and the last one's prompt."""
    for as_parts, system in itertools.product([False, True], [[], [("system", "Be brief.")]]):
        pairs = [*system, *zip(["user", "assistant"] * 2, _SAMPLES, strict=True)]
        messages: list[dict[str, Any]] = [
            {"role": role, "content": [{"type": "text", "text": text}] if as_parts else text}
            for role, text in pairs
        ]
        try:
            whole = render(messages, False)
            if _SAMPLES[-1] in whole.text:
                return messages, whole, render(messages[:-1], True).text
        except ValueError:
            pass
    raise UnclearError("the template doesn't write the words of a simple conversation")
