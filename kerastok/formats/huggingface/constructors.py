"""Changes a tokenizer as the constructor of its class in `transformers` 4.57 does.

Where a folder names no class, a setting that it states applies, and nothing else changes.
"""

import dataclasses
from collections.abc import Callable

from kerastok.definition import (
    AddedToken,
    BertNormalize,
    ByteLevel,
    Definition,
    Pattern,
    Side,
    Slot,
    Split,
    Template,
    TextSlot,
    TokenSlot,
)
from kerastok.errors import TokenizerError
from kerastok.formats import adjust, parts
from kerastok.formats.huggingface.settings import ADDITIONAL, Settings, in_code, text_of

_TEKKEN_PATTERN = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*"
    r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def with_tokens(definition: Definition, settings: Settings, first_id: int = 0) -> Definition:
    """Adds the numbered tokens, and then the special ones that are still missing."""
    special = {text_of(token): token for token in reversed(settings.special_tokens())}
    numbered = [settings.numbered[id] for id in sorted(settings.numbered)]
    if settings.family == "pegasus":  # it forgets them, and adds only its special tokens
        numbered = []
    listed = {token.text for token in numbered}
    known = {token.text: token for token in definition.added_tokens}
    tokens = [
        dataclasses.replace(t, special=True) if t.text in special and not t.special else t
        for t in numbered
    ]
    # A name in the config stands for the numbered token of that text, flags and all.
    stand_ins = {text_of(t) for name, t in settings.named.items() if name in settings.config}
    for text in dict.fromkeys(map(text_of, settings.special_tokens())):
        token = special[text]
        if isinstance(token, AddedToken):
            tokens += [] if text in listed and text in stand_ins else [token]
        elif text not in listed and text not in known:
            tokens.append(AddedToken(text, adjust.NO_ID))
    for index, token in enumerate(tokens):
        # `tokenizers` goes on looking for a token as it first did, and looks in raw text first.
        if (old := known.get(token.text)) and (old.special or old.normalized_text is None):
            tokens[index] = dataclasses.replace(token, normalized_text=old.normalized_text)
        else:
            known[token.text] = token
    return adjust.add_tokens(definition, tokens, first_id)


def construct(definition: Definition, settings: Settings) -> Definition:
    """Takes a tokenizer that has its tokens."""
    config = settings.config
    if "fast_tokenizer_files" in config:
        raise in_code("The setting fast_tokenizer_files")
    fixed = Split(Pattern(_TEKKEN_PATTERN, "oniguruma"))
    if config.flag("fix_mistral_regex", False) and definition.splitter[:1] != (fixed,):
        raise in_code("The setting fix_mistral_regex")
    if not settings.family:
        return _as_stated(definition, settings)
    if settings.family != "tokenizersbackend":
        definition = _prefix_space(definition, settings)
    if change := settings.tokenizer_class.change:
        definition = _CHANGES[change](definition, settings)
    return _with_named_markers(definition, settings)


def token_id(definition: Definition, settings: Settings, name: str) -> int:
    text = settings.text(name)
    id = None if text is None else definition.token_id(text)
    if id is None:
        raise TokenizerError(f"The template needs a {name}. State one in tokenizer_config.json.")
    return id


def _as_stated(definition: Definition, settings: Settings) -> Definition:
    config = settings.config
    definition = _roberta(_prefix_space(_bert(definition, settings), settings), settings)
    return _with_named_markers(
        adjust.with_markers(
            _with_named_markers(definition, settings),
            add_start_token=config.flag("add_bos_token", None),
            add_end_token=config.flag("add_eos_token", None),
        ),
        settings,
    )


def _with_named_markers(definition: Definition, settings: Settings) -> Definition:
    ids = {token.text: token.id for token in definition.added_tokens}

    def first(names: list[str], default: int | None) -> int | None:
        return next((ids[text] for text in map(settings.text, names) if text in ids), default)

    return parts.with_marker_ids(
        definition,
        start=first(["bos_token", "cls_token"], definition.start_token_id),
        end=first(["eos_token", "sep_token"], definition.end_token_id),
        pad=first(["pad_token"], definition.pad_token_id or None),
    )


def _is_sequence(settings: Settings, stage: str) -> bool:
    """Most classes don't look inside a Sequence, even one of a single step."""
    return settings.stored.child(stage, {}).text("type", "") == "Sequence"


def _prefix_space(definition: Definition, settings: Settings) -> Definition:
    unstated = settings.family in ("", "llama", "t5", "mt5")
    default = None if unstated or "add_prefix_space" in settings.config.values else False
    space = settings.config.flag("add_prefix_space", default)
    match definition.splitter:
        case (ByteLevel(),) if space is not None and not _is_sequence(settings, "pre_tokenizer"):
            changed = adjust.with_prefix_space(definition, space)
            if definition.template.trim_offsets and settings.family:
                return dataclasses.replace(changed, template=definition.template)
            return changed
    return definition


def _bert(definition: Definition, settings: Settings, sets_cjk: bool = True) -> Definition:
    config = settings.config
    match definition.normalizer:
        case (BertNormalize() as own,) if not _is_sequence(settings, "normalizer"):
            usual = BertNormalize(lowercase=True, strip_accents=True) if settings.family else own
            lowercase = config.flag("do_lower_case", usual.lowercase)
            accents = lowercase if "do_lower_case" in config else usual.strip_accents
            cjk = config.flag("tokenize_chinese_chars", usual.space_cjk)
            step = BertNormalize(
                own.clean_text,
                space_cjk=cjk if sets_cjk else own.space_cjk,
                strip_accents=config.flag("strip_accents", accents),
                lowercase=lowercase,
            )
            return dataclasses.replace(definition, normalizer=(step,))
    return definition


def _roberta(definition: Definition, settings: Settings) -> Definition:
    """Sets how offsets are trimmed, if the post-processor has options for that."""
    template, config = definition.template, settings.config
    if settings.stored.values and "trim_offsets" not in settings.stored.child("post_processor", {}):
        return definition
    trim = config.flag("trim_offsets", bool(settings.family) or template.trim_offsets)
    keeps = config.flag("add_prefix_space", not settings.family and template.trim_keeps_prefix)
    template = dataclasses.replace(template, trim_offsets=trim, trim_keeps_prefix=keeps)
    return dataclasses.replace(definition, template=template)


def _bloom(definition: Definition, settings: Settings) -> Definition:
    if not settings.config.flag("add_prefix_space", False):
        return definition
    steps = (
        ByteLevel(True, step.use_regex) if isinstance(step, ByteLevel) else step
        for step in definition.splitter
    )
    return dataclasses.replace(definition, splitter=tuple(steps))


def _llama(definition: Definition, settings: Settings, adds_start: bool = True) -> Definition:
    def framed(index: int) -> tuple[Slot, ...]:
        start, end = (
            [TokenSlot(token_id(definition, settings, name), index)]
            if settings.config.flag(f"add_{name}", default and f"add_{name}" not in stated)
            else []
            for name, default in [("bos_token", adds_start), ("eos_token", False)]
        )
        return (*start, TextSlot(index, index), *end)

    stated = settings.config.values  # a null counts as false
    return dataclasses.replace(definition, template=Template(framed(0), framed(0) + framed(1)))


def _language(definition: Definition, settings: Settings, default: str, first: bool) -> Definition:
    """Translation models put the source language's token first, or after the end token."""
    code = settings.config.text("src_lang", default)
    id = definition.token_id(code)
    if id is None:
        raise TokenizerError(f"src_lang is {code[:40]!r}, which is not one of the model's tokens.")
    end = TokenSlot(token_id(definition, settings, "eos_token"))
    before, after = ([TokenSlot(id)], [end]) if first else ([], [end, TokenSlot(id)])
    single: tuple[Slot, ...] = (*before, TextSlot(0), *after)
    pair: tuple[Slot, ...] = (*before, TextSlot(0), TextSlot(1), *after)
    return dataclasses.replace(definition, template=Template(single, pair))


_CHANGES: dict[str, Callable[[Definition, Settings], Definition]] = {
    "bert": _bert,
    "mpnet": lambda d, s: _bert(d, s, sets_cjk=False),
    "roberta": _roberta,
    "bloom": _bloom,
    "cohere": lambda d, s: _bloom(_llama(d, s), s),
    "llama": _llama,
    "neox": lambda d, s: _llama(d, s, adds_start=False),
    "mbart": lambda d, s: _language(d, s, "en_XX", first=False),
    "mbart50": lambda d, s: _language(d, s, "en_XX", first=True),
    "nllb": lambda d, s: _language(d, s, "eng_Latn", not s.config.flag("legacy_behaviour", False)),
}


def with_usage(definition: Definition, settings: Settings, templates: dict[str, str]) -> Definition:
    """Adds the sides, chat templates and tokens' names. `templates` are those in files."""
    config = settings.config
    if not templates and isinstance(config.get("chat_template", str, list, default=[]), str):
        templates = {"default": config.text("chat_template")}
    elif not templates:
        listed = config.children("chat_template", [])
        templates = {entry.text("name"): entry.text("template") for entry in listed}
    source = "".join(templates.values())

    def is_needed(name: str, text: str) -> bool:
        if name in source:
            return True
        stated = name in config or name in settings.extra
        return stated and adjust.named_token_id(definition, name) != definition.token_id(text)

    named = ((name, text_of(token)) for name, token in (settings.named | settings.extra).items())
    additional = dict.fromkeys(map(text_of, settings.additional if ADDITIONAL in source else []))
    return dataclasses.replace(
        definition,
        split_special_tokens=config.flag("split_special_tokens", False),
        padding_side=_side(settings, "padding", settings.tokenizer_class.padding_side),
        truncation_side=_side(settings, "truncation", "right"),
        named_tokens=(
            *(pair for pair in named if is_needed(*pair)),
            *((ADDITIONAL, text) for text in additional),
        ),
        chat_templates=tuple(sorted(templates.items())),
    )


def _side(settings: Settings, stage: str, default: Side) -> Side:
    stored = settings.stored.child(stage, {})
    usual = stored.choice("direction", ("Right", "Left"), "Right") if stored.values else default
    return settings.config.choice(f"{stage}_side", ("right", "left"), usual.lower())
