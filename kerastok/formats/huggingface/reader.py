"""A whole tokenizer.json."""

from typing import Any

from kerastok.definition import Definition
from kerastok.errors import UnsupportedError
from kerastok.formats import files, parts
from kerastok.formats.fields import Fields
from kerastok.formats.huggingface import numbers, steps
from kerastok.formats.huggingface.added_tokens import add_tokens, read_token
from kerastok.formats.huggingface.models import read_model
from kerastok.formats.huggingface.templates import read_template


def parse(data: bytes) -> Any:
    return files.parse_json(data, numbers.parse_float)


def looks_like(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("model"), dict)


def read(value: Any) -> Definition:
    """Takes what `parse` gives. Stored padding and truncation are not applied."""
    document = Fields(value)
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
    definition = add_tokens(definition, map(read_token, document.children("added_tokens", [])))
    pad = document.child("padding").id("pad_id") if "padding" in document else None
    return parts.with_marker_ids(definition, pad=pad)
