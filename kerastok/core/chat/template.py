"""Renders a conversation as the text that `transformers` gives, with marks on its own tokens.

One run is usually enough. Two things call for more:

- The template has done more with a marked token than write it, such as pass it to a filter. Its
  text is then checked against a run with no marks.
- The template builds a token, as in `"<|" + role + "|>"`. Each site where one might start has a
  numbered mark, and the token is its own if it also forms there when the messages' text is filler.
"""

import functools
import re
from collections import Counter
from typing import Any

import jinja2
from jinja2 import nodes

from kerastok.core.chat import guards, marking, sandbox
from kerastok.core.chat.marking import TOKEN_SUFFIX
from kerastok.core.chat.marks import Marks
from kerastok.core.chat.sandbox import Edit, Program, Recorder, RefusalError, Rendering
from kerastok.errors import TokenizerError

_FIRST_SITE = 9_000_000  # marks with lower numbers are of whole tokens
_MIXED = (
    "its own special tokens can't be told from those in the messages. Take them out of the "
    "messages or, if you trust those, pass split_special_tokens=False"
)
_USUAL_ROLES = frozenset({"system", "user", "assistant", "tool"})


class ChatTemplate:
    """`tokens` are variables such as bos_token, which count as the template's own text."""

    def __init__(self, source: str, tokens: dict[str, Any], marks: Marks) -> None:
        self.words = frozenset(re.findall(r"\w+", source))
        self._source, self._tokens, self._marks = source, tokens, marks
        self._marked_tokens = {
            name: marks.marked(value) if isinstance(value, str) else list(map(marks.marked, value))
            for name, value in tokens.items()
        }
        self._own_tokens = {value for value in tokens.values() if isinstance(value, str)}
        self._site_count = 0
        self._any_site = marks.mark(_FIRST_SITE)[: len(marks.secret) + 1]
        try:
            tree = sandbox.parse(source)
            self._constants = set(map(guards.text_of, tree.find_all(guards.CONSTANTS)))
            # Marks aren't watched in a list of tokens, nor where all that is written is escaped.
            self._always_uses_marks = tree.find(nodes.EvalContextModifier) is not None or any(
                isinstance(tokens.get(word), list) for word in self.words
            )
            marking.insert(tree, self._with_marks, tokens)
            self._marked = Program(tree)
        except jinja2.TemplateSyntaxError as error:
            raise _unreadable(f"{error.message} (line {error.lineno})") from None
        except (SyntaxError, RecursionError, MemoryError, ValueError) as error:
            raise _unreadable(type(error).__name__) from None
        self.has_tags = self._marked.has_tags

    @functools.cached_property
    def _plain(self) -> Program:
        return Program(sandbox.parse(self._source))

    def _with_marks(self, text: str) -> str:
        edits = []
        for at, token in self._marks.find_tokens(text, unfinished=True):
            self._own_tokens.add(token)
            self._site_count += not token
            number = self._marks.ids[token] if token else _FIRST_SITE + self._site_count
            edits.append((at, 0, self._marks.mark(number)))
        return Rendering(text, [], []).edited(edits).text

    def render(self, variables: dict[str, Any], meter: Recorder, trusts: bool) -> Rendering:
        """If it `trusts` the messages, their tokens may have marks too."""
        try:
            return self._render(variables, meter, trusts)
        except TokenizerError:
            raise
        except Exception as error:
            reason = self._marks.unmarked(str(error))[:1000]
            verb = "refuses" if isinstance(error, RefusalError) else "fails on"
            raise ValueError(f"The chat template {verb} the conversation: {reason!r}") from None

    def _run_marked(self, variables: dict[str, Any], meter: Recorder) -> Rendering:
        names = self._marked_tokens | variables
        for name, value in variables.items():
            if isinstance(value, str) and name.endswith(TOKEN_SUFFIX):
                names[name] = self._marks.marked(value)
        meter.marks, meter.uses_marks = self._marks, self._always_uses_marks
        return self._marked.run(names, meter)

    def _render(self, variables: dict[str, Any], meter: Recorder, trusts: bool) -> Rendering:
        marks = self._marks
        try:
            marked = self._run_marked(variables, meter)
        except Exception:
            if not meter.uses_marks:
                raise
            marked = None
        if marked and not meter.uses_marks:
            has_sites = self._site_count and self._any_site in marked.text
            return self._settled(marked, variables, meter, trusts) if has_sites else marked
        plain = self._plain.run(self._tokens | variables, meter)
        if marked and marks.unmarked(marked.text) == plain.text:
            return self._settled(marked, variables, meter, trusts)

        # The template cuts or changes its own tokens, and the marks with them.
        found = list(marks.find_tokens(plain.text))
        if not trusts:
            filled = self._plain.run(self._tokens | self._filled(variables), meter)
            if [t for _, t in found] != [t for _, t in marks.find_tokens(filled.text)]:
                raise ValueError(_MIXED)
        return plain.edited([(at, 0, marks.mark(marks.ids[token])) for at, token in found])

    def _settled(
        self, marked: Rendering, variables: dict[str, Any], meter: Recorder, trusts: bool
    ) -> Rendering:
        """With a token's mark before each token that is the template's own, and no other mark."""
        marks = self._marks
        sites, edits = self._read_marks(marked.text)
        own = built = [(number, token) for _, number, token in sites]
        if not trusts and any(token for _, token in built):
            filled, _ = self._read_marks(self._run_marked(self._filled(variables), meter).text)
            own = [(number, token) for _, number, token in filled]
            if len(own) != len(built):  # the filler has taken the template another way
                if Counter(pair for pair in built if pair[1]) - Counter(own):
                    raise ValueError(_MIXED)
                own = built
        for (at, number, token), wanted in zip(sites, own, strict=True):
            is_own = token and (number, token) == wanted
            edits.append((at, marks.width, marks.mark(marks.ids[token]) if is_own else ""))
        return marked.edited(sorted(edits))

    def _read_marks(self, text: str) -> tuple[list[tuple[int, int, str]], list[Edit]]:
        """The place and number of each site, with the special token there, if there is one.

        Also edits that remove each other mark that has been parted from its token.
        """
        marks, sites, edits = self._marks, [], []
        for at, number in marks.find_marks(text):
            if number >= _FIRST_SITE:
                token = marks.token_at(text, at + marks.width)
                sites.append((at, number, token if token in marks.ids else ""))
            elif not text.startswith(marks.tokens[number].text, at + marks.width):
                edits.append((at, marks.width, ""))
        return sites, edits

    def _filled(self, variables: dict[str, Any]) -> dict[str, Any]:
        return {
            name: value if name.endswith(TOKEN_SUFFIX) else self._filler(value)
            for name, value in variables.items()
        }

    def _filler(self, value: Any, key: Any = None) -> Any:
        """The data with "~" for its text. Roles and types stay, since they choose tokens."""
        if isinstance(value, dict):
            items = enumerate(value.items())
            return {k if k in self.words else f"~{n}": self._filler(v, k) for n, (k, v) in items}
        if isinstance(value, list | tuple):
            return type(value)(map(self._filler, value))
        if not isinstance(value, str) or (key in ("role", "type") and value in self._constants):
            return value
        return value if key == "role" and self._is_role(value) else "~" * len(value)

    def _is_role(self, name: str) -> bool:
        """Any word is one, unless it would make a token with another job, as "end" "<|end|>"."""
        is_taken = any(name in token for token in self._own_tokens)
        return name in _USUAL_ROLES or (name.isidentifier() and not is_taken)


def _unreadable(reason: str) -> TokenizerError:
    return TokenizerError(
        f"The chat template is not valid Jinja: {reason[:1000]}. Pass another as chat_template=."
    )
