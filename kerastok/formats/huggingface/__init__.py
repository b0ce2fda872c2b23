"""Hugging Face's tokenizer.json, as the `tokenizers` library reads it."""

from typing import Any

import msgspec

from kerastok.definition import AddedToken, Definition
from kerastok.errors import UnsupportedError
from kerastok.formats import adjust, files, parts
from kerastok.formats.fields import Fields
from kerastok.formats.huggingface import numbers, steps
from kerastok.formats.huggingface.models import check_unknown_token, read_model
from kerastok.formats.huggingface.templates import read_template
from kerastok.formats.huggingface.writer import to_bytes

__all__ = ["looks_like", "parse", "read", "read_token", "to_bytes"]

_MEMBERS = msgspec.json.Decoder(dict[str, msgspec.Raw])


def parse(data: bytes) -> Any:
    """Any JSON. A model's list of merges is left as text, for `merges.scan`."""

    def parsed(members: dict[str, msgspec.Raw], kept: str) -> dict[str, Any]:
        others = (item for item in members.items() if item[0] != kept)
        return {key: files.parse_json(bytes(raw), numbers.parse_float) for key, raw in others}

    try:
        document = _MEMBERS.decode(data)
        model = _MEMBERS.decode(document["model"])
        if memoryview(model["merges"])[:1] == b"[":
            with_text = parsed(model, "merges") | {"merges": model["merges"]}
            return parsed(document, "model") | {"model": with_text}
    except (msgspec.DecodeError, ValueError, KeyError, RecursionError):
        pass  # it has no merges, or a fault that the parser below puts into words
    return files.parse_json(data, numbers.parse_float)


def looks_like(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("model"), dict)


def read(document: Fields) -> Definition:
    """Takes what `parse` gives. Stored padding and truncation are not applied."""
    version = document.text("version", "1.0")
    if version != "1.0":
        raise UnsupportedError(
            f"This tokenizer.json has version {version[:40]!r}, and kerastok reads '1.0'. "
            "If it is newer, upgrade kerastok."
        )
    definition = Definition(
        read_model(document.child("model")),
        normalizer=steps.read_normalizer(document),
        splitter=steps.read_splitter(document),
        template=read_template(document),
        decoder=steps.read_decoder(document),
    )
    check_unknown_token(document.child("model"), definition)
    definition = adjust.add_tokens(
        definition, map(read_token, document.children("added_tokens", []))
    )
    pad = document.child("padding").id("pad_id") if "padding" in document else None
    return parts.with_marker_ids(definition, pad=pad)


def read_token(entry: Fields, special: bool = False) -> AddedToken:
    """The token's flags. `adjust.add_tokens` gives it its id and its normalized text."""
    text, special = entry.text("content"), entry.flag("special", False) or special
    return AddedToken(
        text,
        adjust.NO_ID,
        special=special,
        normalized_text=text if entry.flag("normalized", not special) else None,
        lstrip=entry.flag("lstrip", False),
        rstrip=entry.flag("rstrip", False),
        single_word=entry.flag("single_word", False),
    )
