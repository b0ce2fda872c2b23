"""What the files beside a tokenizer say: its special tokens and options, as in `transformers`."""

import dataclasses
import re
from collections.abc import Callable

from kerastok.definition import (
    AddedToken,
    BertNormalize,
    ByteLevel,
    Definition,
    Slot,
    Template,
    TextSlot,
    TokenSlot,
)
from kerastok.formats import adjust, parts
from kerastok.formats.fields import Fields, check, check_id, wrong
from kerastok.formats.huggingface.added_tokens import NO_ID, add_tokens, read_token

_NAMED = [f"{name}_token" for name in ("bos", "eos", "unk", "sep", "pad", "cls", "mask")]
_LISTED = ["additional_special_tokens", "extra_special_tokens"]
# The classes that take tokenizer.json as it is, and those that rebuild its template.
_GENERIC = {"pretrained", "tokenizersbackend"}
_WITH_BOS_AND_EOS = {"", "llama", "codellama", "gemma", "gptneox", "cohere"}


@dataclasses.dataclass(frozen=True)
class Settings:
    config: Fields
    numbered: tuple[AddedToken, ...] = ()  # in the order of their stated ids
    replace_flags: bool = False  # whether `numbered` overrides what the tokenizer has

    @staticmethod
    def read(read_json: Callable[[str], Fields]) -> "Settings":
        """`read_json` gives a file of the folder by name, with no fields if it is absent."""
        config = read_json("tokenizer_config.json")
        if "added_tokens_decoder" in config:
            entries = config.child("added_tokens_decoder")
            for key in entries.values:
                if not re.fullmatch("[0-9]{1,10}", key):
                    raise wrong(f"A key of {entries.where}", "an id", key)
            tokens = (read_token(entries.child(key)) for key in sorted(entries.values, key=int))
            return Settings(config, tuple(tokens), replace_flags=True)
        config = Fields(config.values | read_json("special_tokens_map.json").values, config.where)
        special = {token.text for token in Settings(config).special_tokens()}
        ids = read_json("added_tokens.json")
        texts = sorted(ids.values, key=lambda text: check_id(ids.values[text], ids.path(text)))
        tokens = (read_token(Fields({"content": text}), text in special) for text in texts)
        return Settings(config, tuple(tokens))

    def family(self) -> str:
        """The tokenizer's class, such as "bert" for BertTokenizerFast; empty if none is named."""
        return re.sub("Tokenizer(Fast)?$", "", self.config.text("tokenizer_class", "")).lower()

    def named(self, key: str) -> str | None:
        return self._token(self.config.values[key], key).text if key in self.config else None

    def special_tokens(self) -> list[AddedToken]:
        found = [(self.config.values[key], key) for key in _NAMED if key in self.config]
        for key in _LISTED:
            listed = self.config.get(key, list, dict, default=[])
            found += [(v, key) for v in (listed.values() if isinstance(listed, dict) else listed)]
        return [self._token(value, key) for value, key in found]

    def _token(self, value: object, key: str) -> AddedToken:
        where = self.config.path(key)
        if isinstance(check(value, where, str, dict), str):
            return AddedToken(str(value), NO_ID)
        return read_token(Fields(value, where), special=True)


def apply_tokens(definition: Definition, settings: Settings) -> Definition:
    known = {token.text for token in definition.added_tokens}
    special = settings.special_tokens()
    special_texts = {token.text for token in special}
    tokens = []
    for token in settings.numbered:
        if token.text not in known:
            tokens.append(
                dataclasses.replace(token, special=token.special or token.text in special_texts)
            )
        elif settings.replace_flags:
            tokens.append(token)
    known.update(token.text for token in tokens)
    definition = add_tokens(definition, tokens + [t for t in special if t.text not in known])
    return with_named_markers(definition, settings)


def with_usage(definition: Definition, settings: Settings, templates: dict[str, str]) -> Definition:
    """Adds the sides, the chat templates and the tokens' names. `templates` are the files'."""
    config = settings.config
    stated = config.get("chat_template", str, list, default=[])
    if not templates and isinstance(stated, str):
        templates = {"default": stated}
    elif not templates:
        templates = {
            t.text("name"): t.text("template") for t in config.children("chat_template", [])
        }
    source = "".join(templates.values())
    extra = config.get("extra_special_tokens", list, dict, default={})
    named = [(key, text) for key in _NAMED if (text := settings.named(key))]
    if isinstance(extra, dict):
        named += [(key, settings._token(value, key).text) for key, value in extra.items()]
    return dataclasses.replace(
        definition,
        split_special_tokens=config.flag("split_special_tokens", False),
        padding_side=config.choice("padding_side", ("right", "left"), "right"),
        truncation_side=config.choice("truncation_side", ("right", "left"), "right"),
        named_tokens=tuple(
            (name, text)
            for name, text in named
            if name in source
            or adjust.named_token_id(definition, name) != definition.token_id(text)
        ),
        chat_templates=tuple(sorted(templates.items())),
    )


def with_named_markers(definition: Definition, settings: Settings) -> Definition:
    ids = {token.text: token.id for token in definition.added_tokens}

    def first(keys: list[str], default: int | None) -> int | None:
        names = [settings.named(key) for key in keys]
        return next((ids[name] for name in names if name in ids), default)

    return parts.with_marker_ids(
        definition,
        start=first(["bos_token", "cls_token"], definition.start_token_id),
        end=first(["eos_token", "sep_token"], definition.end_token_id),
        pad=first(["pad_token"], definition.pad_token_id or None),
    )


def apply_options(definition: Definition, settings: Settings) -> Definition:
    """Options that the config states win over the tokenizer's own."""
    config, family = settings.config, settings.family()
    if family in _GENERIC:
        return definition
    match definition.normalizer:
        case (BertNormalize() as bert,):
            lowercase = config.flag("do_lower_case", bert.lowercase)
            accents = lowercase if "do_lower_case" in config else bert.strip_accents
            bert = dataclasses.replace(
                bert,
                lowercase=lowercase,
                strip_accents=config.flag("strip_accents", accents),
                space_cjk=config.flag("tokenize_chinese_chars", bert.space_cjk),
            )
            definition = dataclasses.replace(definition, normalizer=(bert,))
    match definition.splitter:
        case (ByteLevel() as step,):
            trim = config.flag("trim_offsets", definition.template.trim_offsets)
            template = dataclasses.replace(definition.template, trim_offsets=trim)
            definition = adjust.with_prefix_space(
                dataclasses.replace(definition, template=template),
                config.flag("add_prefix_space", step.add_prefix_space),
            )
    return definition


def apply_template(definition: Definition, settings: Settings) -> Definition:
    if settings.family() not in _WITH_BOS_AND_EOS:
        return definition
    return with_bos_and_eos(definition, settings)


def with_bos_and_eos(definition: Definition, settings: Settings) -> Definition:
    """Rebuilds the template if `add_bos_token` or `add_eos_token` contradicts it."""
    single = definition.template.single
    has = isinstance(single[0], TokenSlot), isinstance(single[-1], TokenSlot)
    bos = settings.config.flag("add_bos_token", has[0])
    eos = settings.config.flag("add_eos_token", has[1])
    if (bos, eos) == has:
        return definition
    start = definition.start_token_id if bos else None
    end = definition.end_token_id if eos else None

    def framed(index: int) -> tuple[Slot, ...]:
        before = [] if start is None else [TokenSlot(start, index)]
        after = [] if end is None else [TokenSlot(end, index)]
        return (*before, TextSlot(index, index), *after)

    return dataclasses.replace(definition, template=Template(framed(0), framed(0) + framed(1)))
