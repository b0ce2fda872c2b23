"""Turns conversations into padded rows of ids, with a mask of the assistant's turns."""

import dataclasses
import functools
import itertools
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from kerastok import limits
from kerastok.compile.checks import check_limit, utf8
from kerastok.core import inputs
from kerastok.core.chat import conversations, turns
from kerastok.core.chat.conversations import Message
from kerastok.core.chat.marks import Marks
from kerastok.core.chat.meter import size_of
from kerastok.core.chat.sandbox import Recorder, Rendering
from kerastok.core.chat.template import ChatTemplate
from kerastok.core.chat.turns import Frame, Span, UnclearError
from kerastok.core.options import Length
from kerastok.definition import Definition
from kerastok.errors import UnsupportedError
from kerastok.formats import adjust
from kerastok.formats.huggingface.settings import ADDITIONAL, NAMES

if TYPE_CHECKING:
    from kerastok.core.codec import Codec

_FIELDS = ("token_ids", "padding_mask")
_KEPT = 16  # templates, and frames for each
_SAMPLE_SIZE = 1000
_USE_TAGS = (
    "Put {% generation %} and {% endgeneration %} around the assistant's turns in the template, "
    "and pass that as chat_template=."
)
# Options of apply_chat_template, which would pass for variables and do nothing.
_NOT_VARIABLES = {
    **dict.fromkeys(["max_length", "padding", "truncation"], "Use sequence_length."),
    **dict.fromkeys(
        ["return_assistant_tokens_mask", "return_dict", "return_tensors", "tokenize"],
        "The result is always a dict of token_ids, padding_mask and assistant_mask.",
    ),
    "continue_final_message": "A conversation's last message is always closed.",
    "messages": "Pass them as the first argument.",
    "sanitize_control_tokens": "Special tokens in messages are plain text by default.",
}


class RowsWithoutMask(dict[str, Any]):
    """Rows whose assistant_mask can't be told. Asking for it says why."""

    reason = "the template's turns can't be told."  # for a copy, such as tf.data makes

    def __missing__(self, key: str) -> NoReturn:
        if key != "assistant_mask":
            raise KeyError(key)
        raise UnsupportedError(f"There is no assistant_mask, because {self.reason}")

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key == "assistant_mask" else super().get(key, default)


class ChatEncoder:
    def __init__(self, codec: "Codec") -> None:
        self._codec, definition = codec, codec.definition
        self._definition = dataclasses.replace(
            adjust.with_special_tokens_matched(definition), prefix=""
        )
        self._sources = dict(definition.chat_templates)
        self._marks = marks = Marks(self._definition)
        end = marks.tokens.get(definition.end_token_id)  # type: ignore[arg-type]
        self._end_token = marks.marked(end.text) if end else ""
        self._template = functools.lru_cache(_KEPT)(self._compile)
        self._frames: dict[Any, Frame | str] = {}

    @functools.cached_property
    def _twin(self) -> "Codec":
        return self._bare_codec(self._marks.twin())

    @functools.cached_property
    def _matching(self) -> "Codec":
        return self._bare_codec(self._definition)

    def _bare_codec(self, definition: Definition) -> "Codec":
        """With the user's options, but it adds no tokens around a text."""
        own = {"add_special_tokens": False, "sequence_length": None, "split_special_tokens": None}
        codec = self._codec
        bare = type(codec)(definition, threads=codec.threads, **vars(codec.options) | own)
        if codec.token_out_type == "string":
            bare.pieces = codec.pieces  # the twin's have marks in them
        return bare

    def encode(
        self,
        given: Any,
        variables: dict[str, Any],
        chat_template: str | None,
        trusts: bool,
        length: Length,
        wants_mask: bool,
    ) -> dict[str, Any]:
        """`variables` has add_generation_prompt and tools. `trusts` is about the messages."""
        batch, is_batch = conversations.as_batch(given)
        variables, extra_size = _plain_variables(variables)
        template = self._template(self._source(chat_template, variables["tools"]))
        for name in filter(_NOT_VARIABLES.__contains__, variables):
            if name == "messages" or name not in template.words:
                raise TypeError(f"encode_chat takes no {name}. {_NOT_VARIABLES[name]}")

        texts, bounds, unclear = [], [], ""
        for number, conversation in enumerate(batch):
            messages, size = conversations.plain_messages(conversation)
            chat = _Chat(template, variables, Recorder(size + extra_size, len(messages)), trusts)
            try:
                rendering = chat.render(messages, variables["add_generation_prompt"])
            except ValueError as error:
                if is_batch:
                    error.add_note(f"This is conversation {number} of the batch.")
                raise
            spans: list[Span] = []
            try:
                if wants_mask and not unclear:
                    spans = self._spans(chat, messages, rendering)
            except UnclearError as error:
                where = f" (conversation {number})" if is_batch else ""
                unclear = f"{error}{where}. {_USE_TAGS}"
            places = [at for span in spans if span[0] < span[1] for at in span]
            rendering = Rendering(rendering.text, [], places)
            if trusts or self._marks.may_not_match:
                rendering = self._without_idle_marks(rendering, trusts)
            texts.append(rendering.text)
            bounds.append(rendering.places)

        rows = _rows(self._matching if trusts else self._twin, texts, bounds, length)
        if not is_batch:
            rows = {name: values[0] for name, values in rows.items()}
        if not wants_mask:
            del rows["assistant_mask"]
        elif unclear:
            rows = RowsWithoutMask({name: rows[name] for name in _FIELDS})
            rows.reason = unclear
        return rows

    def _source(self, chat_template: str | None, tools: Any) -> str:
        sources = self._sources
        if chat_template is None:
            name = "tool_use" if tools is not None and "tool_use" in sources else "default"
            if name in sources:
                return sources[name]
        elif isinstance(chat_template, str) and (chat_template in sources or "{" in chat_template):
            return sources.get(chat_template, chat_template)
        if sources or chat_template is not None:
            raise ValueError(
                f"chat_template must be Jinja source or one of this tokenizer's names, "
                f"{sorted(sources)}, not {inputs.describe(chat_template)}."
            )
        raise ValueError(
            "This tokenizer has no chat template. Load a chat model's folder or hub id, not its "
            "tokenizer.json alone, or pass Jinja source as chat_template=."
        )

    def _compile(self, source: str) -> ChatTemplate:
        check_limit("The chat template's size", len(utf8(source)), limits.MAX_CHAT_TEMPLATE_BYTES)
        definition = self._definition
        tokens: dict[str, Any] = {}
        if source not in self._sources.values():  # the names that those use are all stored
            ids = {n: adjust.named_token_id(definition, n) for n in NAMES if n in source}
            vocabulary = definition.vocabulary()
            tokens = {name: vocabulary[id] for name, id in ids.items() if id is not None}
        tokens |= definition.named_tokens
        if ADDITIONAL in tokens:
            tokens[ADDITIONAL] = [t for name, t in definition.named_tokens if name == ADDITIONAL]
        return ChatTemplate(source, tokens, self._marks)

    def _spans(self, chat: "_Chat", messages: list[Message], rendering: Rendering) -> list[Span]:
        if chat.template.has_tags:
            return turns.tagged_spans(rendering)
        indexes = turns.assistant_turns(messages)
        if not indexes:
            return []
        reasons = []
        for find in turns.by_loop, turns.by_prefix:
            try:
                frame = self._frame(chat, find)
                stretches = find(rendering, messages, indexes, chat.render)
            except (UnclearError, ValueError) as error:
                reasons.append(str(error))
            else:
                return [frame.inside(rendering.text, stretch) for stretch in stretches]
        raise UnclearError(reasons[0])

    def _frame(self, chat: "_Chat", find: turns.Finder) -> Frame:
        # A variable such as enable_thinking changes the generation prompt.
        values = [
            bool(v) if isinstance(v, dict | list | tuple) else v for v in chat.variables.values()
        ]
        key = (chat.template, find, *chat.variables, *values)
        if (frame := self._frames.get(key)) is None:
            meter = Recorder(_SAMPLE_SIZE + size_of(chat.variables, {}), 0)
            sample = _Chat(chat.template, chat.variables, meter, chat.trusts)
            try:
                frame = Frame.learn(find, sample.render, self._marks, self._end_token)
            except (UnclearError, ValueError) as error:
                frame = str(error)
            if len(self._frames) >= _KEPT:
                self._frames.clear()
            self._frames[key] = frame
        if isinstance(frame, str):
            raise UnclearError(frame)
        return frame

    def _without_idle_marks(self, rendering: Rendering, trusts: bool) -> Rendering:
        """A mark that the tokenizer doesn't take as part of a token would be tokenized as text."""
        marks = self._marks
        while idle := list(marks.find_marks(rendering.text)):
            if not trusts:
                texts = [inputs.well_formed(rendering.text)]
                found: Any = self._twin.kernel.tokenize_texts(texts, template=False, unit="char")
                # The token that holds a mark's last digit.
                holders = np.searchsorted(found.ends, [at + marks.width for at, _ in idle])
                ids = np.append(found.ids, -1)[holders]
                idle = [mark for mark, id in zip(idle, ids, strict=True) if id != mark[1]]
            if not idle:
                break
            rendering = rendering.edited([(at, marks.width, "") for at, _ in idle])
        return rendering


@dataclasses.dataclass(slots=True)
class _Chat:
    """All that it takes to render one conversation, or a part of it."""

    template: ChatTemplate
    variables: dict[str, Any]
    meter: Recorder
    trusts: bool

    def render(self, messages: list[Message], add_generation_prompt: bool) -> Rendering:
        given = {"messages": messages, "add_generation_prompt": add_generation_prompt}
        return self.template.render(self.variables | given, self.meter, self.trusts)


def _plain_variables(given: dict[str, Any]) -> tuple[dict[str, Any], int]:
    """The variables as plain data, and their size."""
    variables, size = {"documents": None}, 0
    for name, value in given.items():
        if value is not None and type(value) is not bool:
            value = (conversations.plain_tools if name == "tools" else conversations.plain)(value)
            size += size_of(value, {})
        variables[name] = value
    return variables, size


def _rows(
    codec: "Codec", texts: list[str], bounds: list[list[int]], length: Length
) -> dict[str, Any]:
    """`bounds` has each text's spans, as start, end, start, end. A token that touches one is in."""
    if not any(bounds):
        rows = codec.encode(texts, fields=_FIELDS, sequence_length=length)
        return rows | {"assistant_mask": np.zeros(rows["token_ids"].shape, bool)}
    rows = codec.encode(texts, fields=(*_FIELDS, "starts", "ends"), sequence_length=length)
    starts, ends = rows.pop("starts"), rows.pop("ends")
    # Count through all texts as one. Padding has an empty span at the start of its text.
    bases = list(itertools.accumulate(map(len, texts), initial=0))
    if len(texts) > 1:
        column = np.array(bases[:-1])[:, None]
        starts, ends = starts + column, ends + column
    places = [base + at for base, own in zip(bases, bounds, strict=False) for at in own]
    flat = np.array([*places, bases[-1]], starts.dtype)
    next_span = flat[1::2].searchsorted(starts, "right")
    rows["assistant_mask"] = flat[::2][next_span] < ends
    return rows
