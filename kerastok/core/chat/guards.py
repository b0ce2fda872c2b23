"""Rewrites a parsed template so that its operators and loops report to the meter.

`a + b` becomes `meter.add(a, b)`. That is written as a filter on a variable, which Jinja calls
directly. Both have names that start with a digit, which no template can spell.
"""

from collections.abc import Callable
from typing import Any

from jinja2 import nodes
from jinja2.visitor import NodeTransformer

METER = "0meter"
BEGIN, END = ("generation",), ("endgeneration",)
_METHODS = (
    *("add", "made", "modulo", "multiply", "note", "power", "spend", "timed"),
    *("unmarked", "used"),  # for marking.py
)
HIDDEN_FILTERS = frozenset(f"0{name}" for name in _METHODS)

# What these write is gathered into a value, so its place in the text isn't known.
_GATHERING = (nodes.Macro, nodes.CallBlock, nodes.FilterBlock, nodes.AssignBlock, nodes.Block)
_OPERATORS = {nodes.Mul: "multiply", nodes.Pow: "power", nodes.Mod: "modulo"}
CONSTANTS = (nodes.Const, nodes.TemplateData)


def hidden_filters(meter_class: type) -> dict[str, Callable[..., Any]]:
    return {f"0{name}": getattr(meter_class, name) for name in _METHODS}


def call(method: str, *arguments: nodes.Node) -> nodes.Filter:
    return nodes.Filter(nodes.Name(METER, "load"), f"0{method}", list(arguments), [], None, None)


def note(event: tuple[str] | None) -> nodes.ExprStmt:
    return nodes.ExprStmt(call("note", nodes.Const(event)))


def text_of(node: nodes.Node) -> str:
    """A constant's text. Other nodes have none."""
    text = getattr(node, node.fields[0]) if isinstance(node, CONSTANTS) else ""
    return text if isinstance(text, str) else ""


def gathers(node: nodes.Node) -> bool:
    return isinstance(node, _GATHERING) or (isinstance(node, nodes.For) and node.recursive)


def insert(tree: nodes.Template) -> bool:
    """Changes the tree. True if it has `generation` tags, all of which write straight out."""
    guard = _Guard()
    guard.visit(tree)
    return guard.tags_are_direct == {True}


class _Guard(NodeTransformer):
    def __init__(self) -> None:
        self.tags_are_direct: set[bool] = set()
        self._is_gathered = self._is_in_loop = False

    def visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> Any:
        if isinstance(node, nodes.Add):
            return call("add", *map(self.visit, _terms(node)))
        outer = self._is_gathered, self._is_in_loop
        self._is_gathered |= gathers(node)
        self._is_in_loop |= isinstance(node, nodes.For)
        is_direct = not self._is_gathered
        self.generic_visit(node)
        self._is_gathered, self._is_in_loop = outer
        if isinstance(node, nodes.For):
            return _guarded_loop(node, is_direct and not self._is_in_loop)
        if isinstance(node, nodes.ExprStmt):  # only `generation` tags make these
            self.tags_are_direct.add(is_direct)
        return _guarded(node)


def _terms(node: nodes.Expr) -> list[nodes.Expr]:
    return [*_terms(node.left), node.right] if isinstance(node, nodes.Add) else [node]


def _guarded(node: nodes.Node) -> nodes.Node:
    match node:
        case nodes.Mul() | nodes.Pow() | nodes.Mod():
            return call(_OPERATORS[type(node)], node.left, node.right)
        case nodes.Sub() | nodes.List() | nodes.Dict() | nodes.Tuple(ctx="load"):
            return call("made", node)
        case nodes.Getitem(arg=nodes.Slice()):
            return call("made", node)
        case nodes.Concat():
            node.nodes = list(map(_counted, node.nodes))
            return call("made", node)
        case nodes.Output():
            node.nodes = list(map(_counted, node.nodes))
        case nodes.Compare(ops=[nodes.Operand(op=op, expr=nodes.Const())]) if "in" not in op:
            pass
        case nodes.Compare():
            return call("timed", node)
        case nodes.AssignBlock(filter=None):
            node.filter = nodes.Filter(None, "string", [], [], None, None)  # filters are metered
    return node


def _counted(node: nodes.Expr) -> nodes.Expr:
    """A loop counts the constants in it, and a sum is counted already."""
    is_sum = isinstance(node, nodes.Filter) and node.name == "0add"
    return node if is_sum or isinstance(node, CONSTANTS) else call("made", node)


def _guarded_loop(loop: nodes.For, is_noted: bool) -> list[nodes.Node]:
    size = nodes.Const(sum(len(text_of(node)) for node in loop.find_all(CONSTANTS)))
    loop.test = loop.test and call("timed", loop.test)
    if not is_noted or not isinstance(loop.target, nodes.Name):
        loop.body.insert(0, nodes.ExprStmt(call("spend", size)))
        return [loop]
    loop.body.insert(0, nodes.ExprStmt(call("note", nodes.Name(loop.target.name, "load"), size)))
    return [loop, note(None)]
