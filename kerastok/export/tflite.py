"""The steps of an export: trace, convert, check, write."""

import contextlib
import os
import re
from collections.abc import Iterator, Sequence
from typing import get_args

import keras

from kerastok import atomic
from kerastok.arguments import check_choice, check_count
from kerastok.export import checks, models, scopes, tokenizers
from kerastok.export.conversion import ConversionError, Quantization, convert
from kerastok.export.errors import ExportError
from kerastok.export.signature import Signature
from kerastok.layers import Tokenizer, keras_internals
from kerastok.limits import MAX_EXPORT_BYTES


def export_tflite(
    tokenizer_or_model: Tokenizer | keras.Model,
    path: str | os.PathLike[str],
    max_bytes: int | None = None,
    *,
    signatures: Sequence[str] | None = None,
    quantization: Quantization | None = None,
) -> None:
    """Writes a .tflite file that takes a text's UTF-8 bytes, and needs only builtin ops.

    The file is first run on sample texts, and is written only if it agrees with Keras.

    Args:
        tokenizer_or_model: A tokenizer, or a Keras model whose texts go to tokenizers.
        path: Where the file goes.
        max_bytes: Fixes all shapes, as CompiledModel and browsers need. A text is then padded
            to this size with 0xFF.
        signatures: Which of a tokenizer's to write: "tokenize", "tokenize_with_offsets" and
            "detokenize" (the default is these three), and "tokenize_pair". A model has "predict".
        quantization: Stores a model's weights as "int8" or "float16". The ids stay exact.
    """
    if max_bytes is not None:
        check_count("max_bytes", max_bytes, 1)
        max_bytes = int(max_bytes)
        if max_bytes > MAX_EXPORT_BYTES:
            raise ValueError(
                f"max_bytes can be at most {MAX_EXPORT_BYTES}, not {max_bytes}. Without it, "
                "the file takes a text of any size."
            )
    if quantization is not None:
        check_choice("quantization", quantization, get_args(Quantization))
    chosen = _signatures(tokenizer_or_model, signatures, max_bytes)
    # The path comes first, so that a wrong one is found at once.
    with atomic.replacing(path) as temporary, _in_float32(tokenizer_or_model):
        functions = {name: signature.trace() for name, signature in chosen.items()}
        examples = {name: list(signature.examples()) for name, signature in chosen.items()}
        try:
            content = convert(functions, quantization)
        except ConversionError as error:
            raise _explained(tokenizer_or_model, str(error)) from error
        checks.check_ops(content)
        for compiled in (False,) if max_bytes is None else (False, True):
            checks.check_results(
                content,
                functions,
                examples,
                compiled=compiled,
                quantized=bool(quantization),
                exact=isinstance(tokenizer_or_model, Tokenizer),
            )
        temporary.write_bytes(content)


@contextlib.contextmanager
def _in_float32(source: keras.Layer) -> Iterator[None]:
    """Mixed precision keeps float32 weights, and most builtin ops take only those."""
    layers = keras_internals.all_layers(source)
    mixed = [
        (one, one.dtype_policy) for one in layers if one.dtype_policy.name.startswith("mixed_")
    ]
    try:
        for layer, _ in mixed:
            layer.dtype_policy = "float32"
        yield
    finally:
        for layer, policy in mixed:
            layer.dtype_policy = policy


def _signatures(
    source: Tokenizer | keras.Model, names: Sequence[str] | None, max_bytes: int | None
) -> dict[str, Signature]:
    if not isinstance(source, Tokenizer | keras.Model):
        raise TypeError(
            f"export_tflite takes a tokenizer or a Keras model, not a {type(source).__name__}. "
            "To read a file or a hub id, use kerastok.load."
        )
    is_model = isinstance(source, keras.Model)
    if names is None:
        names = [models.NAME] if is_model else tokenizers.DEFAULT_NAMES
    names = [names] if isinstance(names, str) else list(names)
    if not names:
        raise ValueError("signatures must name at least one signature.")
    for name in names:
        check_choice("Each of signatures", name, [models.NAME] if is_model else tokenizers.NAMES)
    if is_model:
        return {models.NAME: models.signature(source, max_bytes)}
    return tokenizers.signatures(source, names, max_bytes)


def _explained(source: keras.Layer, report: str) -> ExportError:
    ops = ", ".join(dict.fromkeys(re.findall(r"'tf\.(\w+)' op", report)))
    return ExportError(
        f"The {scopes.describe(source, report)} can't be converted to LiteRT's builtin ops"
        f"{ops and f', as it needs {ops}'}. Replace that part, or export the tokenizer alone."
    )
