"""Renders a conversation as the text that `transformers` gives, with marks on its own tokens.

Most templates only join their tokens to other text and write them, and one run is enough. Two
kinds need more:

- A template that looks at its tokens, as in `content.split("</think>")`, could act differently
  for the marks. It looks at them unmarked, and its text is checked against a run with no marks.
- A template that builds a token, as in `"<|" + role + "|>"`, gets a numbered mark where the token
  would start. The token is its own if it also forms there when the messages' text is filler.
"""

import re
from collections.abc import Collection, Iterator
from typing import Any

import jinja2
from jinja2 import nodes

from kerastok import limits
from kerastok.core.chat import guards, sandbox
from kerastok.core.chat.marks import Marks
from kerastok.core.chat.sandbox import Program, Recorder, RefusalError, Rendering
from kerastok.errors import TokenizerError

_FIRST_SITE = limits.MAX_VOCABULARY_SIZE  # marks with lower numbers are of whole tokens
TOKEN_SUFFIX = "_token"  # of variables that stand for one, such as bos_token
_USUAL_ROLES = frozenset({"system", "user", "assistant", "tool"})
_SEARCHES = frozenset(
    "count endswith find index lstrip partition removeprefix removesuffix replace rfind rindex "  # noqa: SIM905
    "rpartition rsplit rstrip split startswith strip".split()
)


class ChatTemplate:
    """`tokens` are variables such as bos_token, which count as the template's own text."""

    def __init__(self, source: str, tokens: dict[str, Any], marks: Marks) -> None:
        self.marks = marks
        self.words = frozenset(re.findall(r"\w+", source))
        self._tokens = tokens
        self._marked_tokens = {
            name: marks.marked(value) if isinstance(value, str) else list(map(marks.marked, value))
            for name, value in tokens.items()
        }
        self._written = {value for value in tokens.values() if isinstance(value, str)}
        self._constants: set[str] = set()
        self._site_count = 0
        try:
            tree = sandbox.parse(source)
            self._mark_constants(tree)
            is_simple = _only_writes_marks(tree, marks.secret, tokens)
            if not is_simple:
                _unmark_what_is_sought(tree, marks.secret)
            self._marked = Program(tree)
            self._plain = None if is_simple else Program(sandbox.parse(source))
        except jinja2.TemplateSyntaxError as error:
            raise _unreadable(f"{error.message} (line {error.lineno})") from None
        except (SyntaxError, RecursionError, MemoryError, ValueError) as error:
            raise _unreadable(repr(error)) from None
        self.has_tags = self._marked.has_tags

    def _mark_constants(self, tree: nodes.Template) -> None:
        for node in tree.find_all(guards.CONSTANTS):
            if text := guards.text_of(node):
                self._constants.add(text)
                found = self.marks.find_tokens(text, unfinished=True)
                edits = [(at, 0, self._new_mark(token)) for at, token in found]
                setattr(node, node.fields[0], Rendering(text, [], []).edited(edits).text)

    def _new_mark(self, token: str) -> str:
        if token:
            self._written.add(token)
            return self.marks.mark(self.marks.ids[token])
        self._site_count += 1
        return self.marks.mark(_FIRST_SITE + self._site_count)

    def render(self, variables: dict[str, Any], meter: Recorder, trusts: bool) -> Rendering:
        """If it `trusts` the messages, their tokens may have marks too."""
        try:
            if self._plain is None and not self._site_count:
                return self._run_marked(variables, meter)
            return self._render_checked(variables, meter, trusts)
        except TokenizerError:
            raise
        except Exception as error:
            reason = self.marks.unmarked(str(error)[:1000])
            verb = "refuses" if isinstance(error, RefusalError) else "fails on"
            raise ValueError(f"The chat template {verb} the conversation: {reason!r}") from None

    def _run_marked(self, variables: dict[str, Any], meter: Recorder) -> Rendering:
        names = self._marked_tokens | variables
        for name, value in variables.items():
            if isinstance(value, str) and name.endswith(TOKEN_SUFFIX):
                names[name] = self.marks.marked(value)
        meter.marks = self.marks
        return self._marked.run(names, meter)

    def _render_checked(
        self, variables: dict[str, Any], meter: Recorder, trusts: bool
    ) -> Rendering:
        if self._plain is None:
            return self._settled(self._run_marked(variables, meter), variables, meter, trusts)
        plain = self._plain.run(self._tokens | variables, meter)
        try:
            marked = self._run_marked(variables, meter)
        except Exception:  # the marks have upset it
            marked = None
        if marked and self.marks.unmarked(marked.text) == plain.text:
            return self._settled(marked, variables, meter, trusts)

        # The template cuts or changes its own tokens, and the marks with them.
        found = list(self.marks.find_tokens(plain.text))
        if not trusts:
            filled = self._plain.run(self._tokens | self._filled(variables), meter)
            if [t for _, t in found] != [t for _, t in self.marks.find_tokens(filled.text)]:
                raise ValueError(
                    "its own special tokens can't be told from those in the messages. Take them "
                    "out of the messages or, if you trust those, pass split_special_tokens=False"
                )
        return plain.edited([(at, 0, self.marks.mark(self.marks.ids[t])) for at, t in found])

    def _settled(
        self, marked: Rendering, variables: dict[str, Any], meter: Recorder, trusts: bool
    ) -> Rendering:
        """With a token's mark before each token that is the template's own, and no other mark."""
        marks = self.marks
        formed = list(self._formed(marked.text))
        own: Collection[tuple[int, str]] = {(number, token) for _, number, token in formed}
        if not trusts and any(number >= _FIRST_SITE and token for number, token in own):
            filled = self._run_marked(self._filled(variables), meter)
            own = {(number, token) for _, number, token in self._formed(filled.text)}
        edits = [
            (at, marks.width, marks.mark(marks.ids[token]) if token and (n, token) in own else "")
            for at, n, token in formed
            if n >= _FIRST_SITE or not token
        ]
        return marked.edited(edits)

    def _formed(self, text: str) -> Iterator[tuple[int, int, str]]:
        """Each mark's place and number, and the special token after it, if that fits the mark."""
        marks = self.marks
        for at, number in marks.find_marks(text):
            if number >= _FIRST_SITE:
                token = marks.token_at(text, at + marks.width)
                yield at, number, token if token in marks.ids else ""
            else:
                token = marks.tokens[number].text
                yield at, number, token if text.startswith(token, at + marks.width) else ""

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
        is_taken = any(name in token for token in self._written)
        return name in _USUAL_ROLES or (name.isidentifier() and not is_taken)


def _only_writes_marks(tree: nodes.Template, secret: str, tokens: Collection[str]) -> bool:
    """Whether marked text is only joined, set to variables and written straight out."""
    holders = set(tokens)

    def holds_mark(node: nodes.Node) -> bool:
        if isinstance(node, nodes.Name) and node.ctx == "load":
            return node.name in holders or node.name.endswith(TOKEN_SUFFIX)
        return secret in guards.text_of(node)

    def follow(node: nodes.Node, is_written: bool, is_gathered: bool) -> bool:
        if holds_mark(node):
            return is_written
        written: Any = []
        match node:
            case nodes.Output() if not is_gathered:
                written = node.nodes
            case nodes.Assign(target=nodes.Name(name=name), node=value):
                written = [value]
                if any(map(holds_mark, [value, *value.find_all(nodes.Expr)])):
                    holders.add(name)
            case nodes.Add() | nodes.Concat() if is_written:
                written = list(node.iter_child_nodes())
            case nodes.CondExpr() if is_written:
                written = [node.expr1, node.expr2]
            case nodes.Test(name="defined"):
                written = [node.node]
        ids, is_gathered = set(map(id, written)), is_gathered or guards.gathers(node)
        return all(follow(n, id(n) in ids, is_gathered) for n in node.iter_child_nodes())

    # A loop may use a variable above the line that sets it, so look again once all are known.
    follow(tree, False, False)
    known = len(holders)
    return follow(tree, False, False) and len(holders) == known


def _unmark_what_is_sought(tree: nodes.Template, secret: str) -> None:
    """Takes the marks off what is compared, measured or searched for."""

    def unmarked(node: nodes.Expr) -> nodes.Expr:
        is_plain = isinstance(node, nodes.Const) and secret not in guards.text_of(node)
        return node if is_plain else guards.call("unmarked", node)

    for node in list(tree.find_all((nodes.Expr, nodes.Operand))):
        match node:
            case nodes.Compare() | nodes.Operand():
                node.expr = unmarked(node.expr)
            case nodes.Filter(name="length" | "count", node=nodes.Expr() as value):
                node.node = unmarked(value)
            case nodes.Filter(name="replace" | "trim", args=[sought, *_]):
                node.args[0] = unmarked(sought)
            case nodes.Call(node=nodes.Getattr(attr=method), args=[sought, *_]):
                if method in _SEARCHES:
                    node.args[0] = unmarked(sought)


def _unreadable(reason: str) -> TokenizerError:
    return TokenizerError(
        f"The chat template is not valid Jinja: {reason[:1000]}. Pass another as chat_template=."
    )
