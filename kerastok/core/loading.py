"""Reads a definition, and makes the changes to it that `load`'s options ask for."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from kerastok import formats
from kerastok.core.inputs import well_formed
from kerastok.core.options import OPTION_NAMES
from kerastok.definition import Definition
from kerastok.formats import adjust, text_vectorization

_READING = ("revision", "token", "cache_dir", "subfolder", "pattern", "special_tokens", "lowercase")
_MARKERS = ("pad_token", "start_token", "end_token", "add_start_token", "add_end_token")
_CHANGES = ("add_prefix_space", "match_special_tokens", "prefix")


def read(
    source: Any, options: dict[str, Any], own_options: Sequence[str]
) -> tuple[Definition, dict[str, Any]]:
    """The definition, and the options that are left: those of `Options`, and the caller's own."""
    left = [*OPTION_NAMES, *own_options]
    known = [*left, *_MARKERS, *_CHANGES, *_READING]
    if unknown := options.keys() - known:
        raise TypeError(f"load takes no option {min(unknown)!r}. It takes {', '.join(known)}.")

    def given(names: Sequence[str]) -> dict[str, Any]:
        return {name: options[name] for name in names if name in options}

    definition = formats.read(source, **given(_READING))
    if options.get("add_prefix_space") is not None:
        definition = adjust.with_prefix_space(definition, bool(options["add_prefix_space"]))
    if options.get("match_special_tokens"):
        definition = adjust.with_special_tokens_matched(definition)
    if markers := given(_MARKERS):
        definition = adjust.with_markers(definition, **markers)
    if (prefix := options.get("prefix")) is not None:
        if not isinstance(prefix, str):
            raise TypeError(f'prefix must be a string, such as "query: ", not {prefix!r}.')
        definition = dataclasses.replace(definition, prefix=well_formed(prefix))
    if text_vectorization.looks_like(source) and options.get("sequence_length") is None:
        options = options | {"sequence_length": text_vectorization.sequence_length(source)}
    return definition, given(left)
