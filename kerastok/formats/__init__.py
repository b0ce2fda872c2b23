"""Reads every supported tokenizer format into a Definition."""

from kerastok.formats import families, ktok
from kerastok.formats.sources import Source, read, tokenizer_json_path

__all__ = ["Source", "families", "ktok", "read", "tokenizer_json_path"]
