"""Hugging Face's tokenizer.json, as the `tokenizers` library reads it."""

from kerastok.formats.huggingface.reader import looks_like, parse, read
from kerastok.formats.huggingface.writer import to_bytes

__all__ = ["looks_like", "parse", "read", "to_bytes"]
