"""Hugging Face's tokenizer.json, as the `tokenizers` library reads it."""

from kerastok.formats.huggingface.reader import looks_like, parse, read

__all__ = ["looks_like", "parse", "read"]
