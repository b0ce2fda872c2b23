"""Puts marks on the special tokens in a parsed template, and watches where they go.

Marked text that is only joined, set to a variable and written can't change what a template does.
Any other use of it might, and is reported to the meter when it runs. What a template compares or
searches for, as in `content.split("</think>")`, has its marks taken off instead.
"""

from collections.abc import Callable, Iterable
from typing import Any

from jinja2 import nodes
from jinja2.visitor import NodeTransformer

from kerastok.core.chat import guards

TOKEN_SUFFIX = "_token"  # of variables that stand for one, such as bos_token

_SEARCHES = (
    *("count", "endswith", "find", "index", "lstrip", "partition", "removeprefix", "removesuffix"),
    *("replace", "rfind", "rindex", "rpartition", "rsplit", "rstrip", "split", "startswith"),
    "strip",
)


def insert(tree: nodes.Template, mark: Callable[[str], str], tokens: Iterable[str]) -> None:
    """Changes the tree. `mark` marks a constant's text, and `tokens` name marked variables."""
    targets = (node.target for node in tree.find_all(nodes.Assign))
    holders = {*tokens, *(node.name for node in targets if isinstance(node, nodes.Name))}
    _Marker(mark, holders).visit(tree, False)


class _Marker(NodeTransformer):
    def __init__(self, mark: Callable[[str], str], holders: set[str]) -> None:
        self._mark = mark
        self._holders = holders
        # A node's hash is that of its identity.
        self._passed_on: set[nodes.Node] = set()
        self._sought: set[nodes.Node] = set()

    def visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        (is_gathered,) = args
        if text := guards.text_of(node):
            if node in self._sought or (marked := self._mark(text)) == text:
                return node
            setattr(node, node.fields[0], marked)
        elif isinstance(node, nodes.Name):
            is_holder = node.name in self._holders or node.name.endswith(TOKEN_SUFFIX)
            if node.ctx != "load" or not is_holder:
                return node
            if node in self._sought:
                return guards.call("unmarked", node)
        else:
            self._sought.update(_sought(node))
            self._passed_on.update(_passed_on(node, node in self._passed_on, is_gathered))
            if node in self._sought and isinstance(node, nodes.Add | nodes.List | nodes.Tuple):
                self._sought.update(node.iter_child_nodes())
            return self.generic_visit(node, is_gathered or guards.gathers(node))
        return node if node in self._passed_on else guards.call("used", node)


def _passed_on(node: nodes.Node, is_passed_on: bool, is_gathered: bool) -> Iterable[Any]:
    """The children whose marks make no difference to this node."""
    match node:
        case nodes.Output() if not is_gathered:
            return node.nodes
        case nodes.Assign(target=nodes.Name()) | nodes.Test(name="defined" | "none"):
            return [node.node]
        case nodes.If():
            return [node.test]
        case nodes.Add() | nodes.Concat() | nodes.CondExpr() if is_passed_on:
            return node.iter_child_nodes()
    return []


def _sought(node: nodes.Node) -> list[Any]:
    match node:
        case nodes.Compare() | nodes.Operand():
            return [node.expr]
        case nodes.Filter(name="length" | "count"):
            return [node.node]
        case nodes.Filter(name="replace" | "trim"):
            return node.args[:1]
        case nodes.Call(node=nodes.Getattr(attr=method)) if method in _SEARCHES:
            return node.args[:1]
    return []
