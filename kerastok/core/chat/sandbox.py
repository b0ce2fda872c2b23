"""Jinja's sandbox, set up as `transformers` has it, with every operation under a meter."""

import bisect
import datetime
import itertools
import json
import re
from collections.abc import Callable
from types import GeneratorType
from typing import Any, NamedTuple, NoReturn

import jinja2
from jinja2 import nodes, sandbox
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.runtime import Context, LoopContext, Macro, Undefined
from jinja2.utils import Namespace

from kerastok import limits
from kerastok.core.chat import guards
from kerastok.core.chat.guards import BEGIN, END, METER
from kerastok.core.chat.marks import Marks
from kerastok.core.chat.meter import FILTER_COSTS, METHOD_COSTS, Meter, stopped

Edit = tuple[int, int, str]  # a place, how much is removed there, and what is put in


class Rendering(NamedTuple):
    """What a template wrote, and `places[i]`, how much it had written when `events[i]` came.

    An event is the item that an outermost loop went on to, None for such a loop's end, or the
    BEGIN or END of a `generation` tag.
    """

    text: str
    events: list[Any]
    places: list[int]

    def edited(self, edits: list[Edit]) -> "Rendering":
        """The edits must be in order.

        >>> Rendering("a--b", [BEGIN, END], [1, 4]).edited([(1, 2, "+")])[::2]
        ('a+b', [1, 3])
        """
        parts: list[str] = []
        done, shifts = 0, [0]
        for at, removed, added in edits:
            parts += self.text[done:at], added
            done = at + removed
            shifts.append(shifts[-1] + len(added) - removed)
        starts = [at for at, _, _ in edits]
        places = [at + shifts[bisect.bisect_left(starts, at)] for at in self.places]
        return Rendering("".join(parts) + self.text[done:], self.events, places)


class Recorder(Meter):
    """What a running template reports to: a meter that also notes the rendering's events."""

    written: list[str]
    events: list[Any]
    counts: list[int]
    marks: Marks
    uses_marks: bool  # in a way that may change what the template does

    def note(self, event: Any, size: int = 0) -> None:
        self.events.append(event)
        self.counts.append(len(self.written))
        self.spend(size)

    def unmarked(self, value: Any) -> Any:
        return self.marks.unmarked(self.timed(value)) if type(value) is str else value

    def used(self, value: Any) -> Any:
        if isinstance(value, str) and self.marks.secret in self.timed(value):
            self.uses_marks = True
        return value


def parse(source: str) -> nodes.Template:
    return _ENVIRONMENT.parse(source)


class Program:
    """A parsed template, which this takes over, with its guards in place."""

    def __init__(self, tree: nodes.Template) -> None:
        self.has_tags = guards.insert(tree)
        tree.set_environment(_ENVIRONMENT)
        self._template = _ENVIRONMENT.from_string(tree)

    def run(self, variables: dict[str, Any], meter: Recorder) -> Rendering:
        """Raises TokenizerError at a limit, and whatever else the template raises."""
        meter.written, meter.events, meter.counts = [], [], []
        names = {**_ENVIRONMENT.globals, **variables, METER: meter}
        context = Context(_ENVIRONMENT, names, None, self._template.blocks)
        try:
            # The list grows part by part, so its length tells the recorder how far the text is.
            meter.written.extend(self._template.root_render_func(context))
        except RecursionError:
            raise stopped("it calls itself too deeply") from None
        ends = list(itertools.accumulate(map(len, meter.written), initial=0))
        meter.expect(ends[-1])
        return Rendering("".join(meter.written), meter.events, [ends[n] for n in meter.counts])


class _GenerationTag(Extension):
    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.Scope([guards.note(BEGIN), *body, guards.note(END)], lineno=line)


class _Namespace(Namespace):
    """Unlike all other values it can change, so no size that is measured of it would hold."""

    __getattribute__ = object.__getattribute__  # Jinja's own is slow

    def __init__(self, /, *args: Any, **kwargs: Any) -> None:
        for name, value in dict(*args, **kwargs).items():
            self[name] = value

    def __setitem__(self, name: str, value: Any) -> None:
        # Python and Jinja look for names such as __html__, and would call what they find.
        if name[:1] == "_":
            raise sandbox.SecurityError(f"a namespace can't have the name {name!r}")
        self.__dict__[name] = value

    def __repr__(self) -> str:
        return "<Namespace>"


class _Rehearsal(sandbox.SandboxedFormatter):
    """Does what str.format is about to do, a field at a time and under the meter."""

    meter: Meter

    def format_field(self, value: Any, spec: str) -> str:
        self.meter.expect(sum(map(int, re.findall(r"\d+", spec))))
        return self.meter.made(super().format_field(value, spec))


# Filters and tests that take no time, and make nothing new.
_FREE = (
    *("boolean", "count", "default", "defined", "false", "iterable", "length", "mapping"),
    *("none", "number", "sequence", "true", "undefined"),
)
_DICT_NAMES = frozenset(dir(dict))
_MAKES_BYTES = ("encode", "to_bytes")  # which the meter doesn't know
# Names that the sandbox would allow after some microseconds of checks.
_SAFE_NAMES: dict[type, frozenset[str]] = {
    str: frozenset(n for n in dir(str) if not n.startswith(("_", "format", *_MAKES_BYTES))),
    dict: frozenset(["get", "items", "keys", "values"]),
    LoopContext: frozenset(["first", "last", "index", "index0", "length", "previtem", "nextitem"]),
}


class _Environment(sandbox.ImmutableSandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        kind = type(obj)
        if kind is dict and attribute not in _DICT_NAMES:
            return obj[attribute] if attribute in obj else Undefined(obj=obj, name=attribute)
        if kind is _Namespace and attribute in obj.__dict__:
            return obj.__dict__[attribute]
        if attribute in _SAFE_NAMES.get(kind, ()):
            return getattr(obj, attribute)
        return super().getattr(obj, attribute)

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        if attr in _MAKES_BYTES and isinstance(obj, str | int):
            return False
        return super().is_safe_attribute(obj, attr, value)

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        meter = context.parent[METER]
        # Jinja adds these for functions that take the context, of which templates have none.
        kwargs.pop("_loop_vars", None)
        kwargs.pop("_block_vars", None)
        if type(function) is Macro and not (function.catch_varargs or function.catch_kwargs):
            return meter.made(function(context.eval_ctx, *args, **kwargs))
        method = getattr(function, "__wrapped__", function)  # the sandbox wraps str.format
        text = getattr(method, "__self__", None)
        if type(text) is dict and method.__name__ in _SAFE_NAMES[dict]:
            return meter.timed(function(*args, **kwargs))  # these make nothing new
        if not isinstance(text, str):
            meter.made([*args, *kwargs.values()])  # it may keep them all in one value
            if function is _Namespace:
                return function(*args, **kwargs)
            return meter.made(super().call(context, function, *args, **kwargs))
        if cost := METHOD_COSTS.get(method.__name__):
            meter.expect(cost(text, *args, **kwargs))
        elif method.__name__ in ("format", "format_map"):
            rehearsal = _Rehearsal(self)
            rehearsal.meter = meter
            rehearsal.vformat(text, args, kwargs if method.__name__ == "format" else args[0])
        return meter.made(function(*args, **kwargs))

    def call_filter(self, name: str, *args: Any, **kwargs: Any) -> Any:
        if name in guards.HIDDEN_FILTERS:  # `map` takes a filter's name as a string
            raise jinja2.TemplateRuntimeError(f"No filter named {name!r}.")
        return super().call_filter(name, *args, **kwargs)


def _metered(name: str, function: Any) -> Callable[..., Any]:
    """A filter or test under the meter. Taking the context keeps Jinja from running it early."""
    cost = FILTER_COSTS.get(name)
    escapes = name in ("e", "escape", "forceescape", "safe")  # also what is joined to its result
    takes = getattr(getattr(function, "jinja_pass_arg", None), "name", None)

    @jinja2.pass_context
    def run(context: Context, value: Any, /, *args: Any, **kwargs: Any) -> Any:
        meter = context.parent[METER]
        if isinstance(value, str):
            meter.expect(len(value))
        if cost and (args or kwargs or name not in ("trim", "tojson")):
            meter.expect(cost(value, *args, **kwargs))
        if takes is None:
            result = function(value, *args, **kwargs)
        else:
            first = {"context": context, "eval_context": context.eval_ctx}.get(takes, _ENVIRONMENT)
            result = function(first, value, *args, **kwargs)
        if type(result) is GeneratorType:
            # Run to its end here, a lazy filter can't hide work or pile up on others.
            return iter(meter.made(list(result)))
        meter.uses_marks |= escapes
        return meter.made(result)

    return run


@jinja2.pass_context
def _to_json(
    context: Context,
    value: Any,
    ensure_ascii: bool = False,
    indent: Any = None,
    separators: Any = None,
    sort_keys: bool = False,
) -> str:
    """Unlike Jinja's own, it keeps the order of keys and escapes no HTML."""
    encoder = json.JSONEncoder(
        ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )
    if indent is None and separators is None:
        return encoder.encode(value)
    return "".join(map(context.parent[METER].made, encoder.iterencode(value)))


class RefusalError(Exception):
    """What a template says with raise_exception."""


def _raise_exception(message: Any) -> NoReturn:
    raise RefusalError(message)


def _strftime_now(form: str) -> str:
    if len(form) > limits.MAX_TOKEN_BYTES:
        raise stopped(f"its date format has {len(form):,} characters")
    return datetime.datetime.now().strftime(form)


def _range(*args: int) -> range:
    # Large numbers can be chosen so that all have one hash, which makes a dict of them quadratic.
    if max(map(abs, args)) >= 1 << 32 or len(range(*args)) > sandbox.MAX_RANGE:
        raise stopped(f"it asks for range{args}")
    return range(*args)


def _dict(*args: Any, **kwargs: Any) -> dict[Any, Any]:
    """The class itself would offer `dict.update`."""
    return dict(*args, **kwargs)


def _environment() -> _Environment:
    environment = _Environment(
        trim_blocks=True,
        lstrip_blocks=True,
        extensions=[_GenerationTag, loopcontrols],
        optimized=False,  # which would work out constants while compiling, with no meter
    )
    vars(_dict)["fromkeys"] = dict.fromkeys
    del environment.globals["lipsum"]
    environment.globals.update(
        dict=_dict,
        namespace=_Namespace,
        raise_exception=_raise_exception,
        range=_range,
        strftime_now=_strftime_now,
    )
    environment.filters["tojson"] = _to_json
    for table, free in (environment.filters, _FREE), (environment.tests, (*_FREE, "string")):
        table.update({name: _metered(name, f) for name, f in table.items() if name not in free})
    environment.filters.update(guards.hidden_filters(Recorder))
    return environment


_ENVIRONMENT = _environment()
