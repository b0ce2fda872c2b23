"""Steps as the normalizer, pre-tokenizer and decoder of a tokenizer.json."""

import base64
import contextlib
import re
from typing import Any

import numpy as np

from kerastok import definition as d
from kerastok.compile import patterns
from kerastok.errors import UnsupportedError
from kerastok.formats import parts
from kerastok.formats.huggingface.steps import BEHAVIORS, SPLIT_WORDS

Json = dict[str, Any]

_BEHAVIORS = {ours: theirs for theirs, ours in BEHAVIORS.items()}
_MAPS = {"lowercase": "Lowercase", "strip_marks": "StripAccents", "nmt": "Nmt"}
_BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}


def inexpressible(what: str, remedy: str = "Write a .ktok file instead.") -> UnsupportedError:
    return UnsupportedError(f"tokenizer.json can't express {what}. {remedy}")


def sequence(key: str, components: list[Json]) -> Json | None:
    if len(components) > 1:
        return {"type": "Sequence", key: components}
    return components[0] if components else None


def normalizer(steps: tuple[d.Step, ...]) -> Json | None:
    return sequence("normalizers", list(map(_normalizer, steps)))


def pre_tokenizer(steps: tuple[d.Step, ...]) -> Json | None:
    if steps == parts.BERT_SPLITTER:
        return {"type": "BertPreTokenizer"}
    return sequence("pretokenizers", list(map(_pre_tokenizer, steps)))


def decoder(steps: tuple[d.DecodeStep, ...]) -> Json | None:
    if steps == (d.DecodeSpaced(),):
        return None
    return sequence("decoders", list(map(_decoder, steps))) or {"type": "Sequence", "decoders": []}


def _normalizer(step: d.Step) -> Json:
    match step:
        case d.UnicodeForm(form, "tokenizers"):
            return {"type": form}
        case d.BertNormalize():
            # With None, `transformers` can switch lowercasing and accents together.
            strip_accents = None if step.strip_accents == step.lowercase else step.strip_accents
            return {
                "type": "BertNormalizer",
                "clean_text": step.clean_text,
                "handle_chinese_chars": step.space_cjk,
                "strip_accents": strip_accents,
                "lowercase": step.lowercase,
            }
        case d.NamedMap(name) if name in _MAPS:
            return {"type": _MAPS[name]}
        case d.Precompiled(charsmap, by_grapheme=True, protected=()):
            encoded = base64.b64encode(charsmap).decode()
            return {"type": "Precompiled", "precompiled_charsmap": encoded}
        case d.Replace(pattern, content):
            return {"type": "Replace", "pattern": _pattern(pattern), "content": content}
        case d.Strip(left, right):
            return {"type": "Strip", "strip_left": left, "strip_right": right}
        case d.Prepend(text):
            return {"type": "Prepend", "prepend": text}
        case d.ByteLevel(add_prefix_space=False, use_regex=False):
            return {"type": "ByteLevel"}
    raise inexpressible(f"this {type(step).__name__} step in a normalizer")


def _pre_tokenizer(step: d.Step) -> Json:
    match step:
        case parts.SPLIT_WHITESPACE:
            return {"type": "WhitespaceSplit"}
        case d.Split() if step == SPLIT_WORDS:
            return {"type": "Whitespace"}
        case d.Split(d.Pattern("punctuation", "class"), behavior, invert=False):
            return {"type": "Punctuation", "behavior": _BEHAVIORS[behavior]}
        case d.Split(d.Pattern("numeric", "class"), "isolated" | "contiguous", invert=False):
            return {"type": "Digits", "individual_digits": step.behavior == "isolated"}
        case d.Split(pattern, behavior, invert):
            options = {"behavior": _BEHAVIORS[behavior], "invert": invert}
            return {"type": "Split", "pattern": _pattern(pattern), **options}
        case d.Metaspace(replacement, prepend, split):
            return _metaspace(replacement, prepend, split)
        case d.ByteLevel(add_prefix_space, use_regex):
            return _BYTE_LEVEL | {"add_prefix_space": add_prefix_space, "use_regex": use_regex}
    raise inexpressible(f"this {type(step).__name__} step in a pre-tokenizer")


def _decoder(step: d.DecodeStep) -> Json:
    match step:
        case d.DecodeByteLevel():
            return _BYTE_LEVEL
        case d.DecodeWordPiece(prefix, cleanup, keeps_bare_prefix=False):
            return {"type": "WordPiece", "prefix": prefix, "cleanup": cleanup}
        case d.DecodeMetaspace(replacement, strip_first):
            return _metaspace(replacement, "always" if strip_first else "never", True)
        case d.DecodeSuffix(suffix):
            return {"type": "BPEDecoder", "suffix": suffix}
        case d.DecodeReplace(old, new):
            return {"type": "Replace", "pattern": {"String": old}, "content": new}
        case d.DecodeByteFallback():
            return {"type": "ByteFallback"}
        case d.DecodeFuse():
            return {"type": "Fuse"}
        case d.DecodeStrip(content, start, stop):
            return {"type": "Strip", "content": content, "start": start, "stop": stop}
    raise inexpressible(f"the decoder {type(step).__name__.removeprefix('Decode')}")


def _metaspace(replacement: str, prepend: str, split: bool) -> Json:
    options = {"replacement": replacement, "prepend_scheme": prepend, "split": split}
    return {"type": "Metaspace", **options}


def _pattern(pattern: d.Pattern) -> Json:
    if pattern.syntax == "literal":
        return {"String": pattern.source}
    if pattern.syntax == "oniguruma":
        return {"Regex": pattern.source}
    # Oniguruma reads "$" as a line's end, and "{1,3}+" as a repeated repeat.
    source = re.sub(r"(?<!\\)\$", r"\\z", re.sub(r"(?<=\d\})\+", "", pattern.source))
    with contextlib.suppress(UnsupportedError):
        if pattern.syntax == "rust" and _match_alike(pattern, d.Pattern(source, "oniguruma")):
            return {"Regex": source}
    raise inexpressible(f"the pattern {pattern.source[:80]!r} with the same matches")


def _match_alike(first: d.Pattern, second: d.Pattern) -> bool:
    tables = [
        (automaton.classes.dense(), automaton.backward, automaton.forward, automaton.marks)
        for automaton in map(patterns.matcher, (first, second))
    ]
    return all(map(np.array_equal, *tables))
