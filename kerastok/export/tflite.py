"""The steps of an export: choose the signatures, run Keras, convert, describe, check, write."""

import os
import re
from collections.abc import Iterable, Sequence
from typing import Any, get_args

import keras

from kerastok.core.codec import Codec
from kerastok.errors import check_choice, check_count
from kerastok.export import ExportError, checks, metadata, models, notes, tokenizers
from kerastok.export.conversion import ConversionError, Quantization, convert
from kerastok.export.samples import Sample, checked, examples, own_texts
from kerastok.export.signature import ReadsStringsError, Signature
from kerastok.formats import atomic
from kerastok.layers import Detokenizer, Tokenizer
from kerastok.limits import MAX_EXPORT_BATCH, MAX_EXPORT_BYTES


def export_tflite(
    tokenizer_or_model: Tokenizer | Detokenizer | Codec | keras.Model,
    path: str | os.PathLike[str],
    max_bytes: int | None = None,
    *,
    signatures: Sequence[str] | None = None,
    skip_special_tokens: bool | None = None,
    quantization: Quantization | None = None,
    labels: notes.Labels | None = None,
    batch_size: int = 1,
    samples: Iterable[Any] | None = None,
) -> checks.Report:
    """Writes a .tflite file that takes a text's UTF-8 bytes, and needs only builtin ops.

    The file is first run on sample texts, and is written only if it agrees with Keras.

    Args:
        tokenizer_or_model: A tokenizer, or a Keras model whose texts go to tokenizers.
        path: Where the file goes.
        max_bytes: Fixes all shapes, as CompiledModel and browsers need. A text is then padded
            to this size with zeros or 0xFF.
        signatures: Which of a tokenizer's to write: "tokenize", "tokenize_with_offsets" and
            "detokenize" (the default is these three), and "tokenize_pair". A model has "predict".
        skip_special_tokens: Whether "detokenize" leaves out special tokens and ids with no token.
        quantization: Stores a model's weights as "int8" or "float16". The ids stay exact.
        labels: Class names to store in the file; for several outputs, a dict of them by output.
        batch_size: How many texts a call takes.
        samples: Your own texts to check the file on; for several inputs, dicts by input name.

    Returns:
        How far each output is from Keras's. Print it.
    """
    max_bytes, batch_size = _checked_sizes(max_bytes, batch_size)
    if quantization is not None:
        check_choice("quantization", quantization, get_args(Quantization))
    source, leeway = tokenizer_or_model, checks.ROUNDING
    if isinstance(source, keras.Model):
        if skip_special_tokens is not None:
            raise ValueError("In a model, skip_special_tokens is an option of its Detokenizer.")
        (name,) = _names(signatures, [models.NAME], [models.NAME])
        chosen = {name: models.signature(source, max_bytes, batch_size)}
        texts = own_texts(chosen[name])
        if quantization:
            leeway = checks.QUANTIZED
    else:
        if labels is not None:
            raise ValueError("labels are for a model's outputs, and a tokenizer has no classes.")
        chosen, texts = _of_tokenizer(
            source, signatures, skip_special_tokens, max_bytes, batch_size
        )
    groups: list[Sequence[Sample]] = [texts]
    if samples is not None:
        groups.append(checked(samples, chosen.values()))

    with atomic.replacing(path) as temporary:  # first, so that a wrong path is found at once
        cases = [
            checks.Case(name, signature, examples(signature, group, batch_size))
            for group in groups
            for name, signature in chosen.items()
        ]
        described = {case.name: notes.on(case, labels) for case in cases[: len(chosen)]}
        content = _converted(source, chosen, quantization)
        content = metadata.with_notes(content, getattr(source, "name", "tokenizer"), described)
        check = checks.Check(leeway, getattr(source, "weights", ()), batch_size)
        for compiled in (False,) if max_bytes is None else (False, True):
            differences = check.run(content, cases, compiled)
        temporary.write_bytes(content)
    return checks.Report(len(groups[-1]), differences)


def _checked_sizes(max_bytes: int | None, batch_size: int) -> tuple[int | None, int]:
    check_count("batch_size", batch_size, 1)
    if batch_size > MAX_EXPORT_BATCH:
        raise ValueError(f"batch_size can be at most {MAX_EXPORT_BATCH}, not {batch_size}.")
    if max_bytes is None:
        return None, int(batch_size)
    check_count("max_bytes", max_bytes, 1)
    if (total := int(max_bytes) * int(batch_size)) > MAX_EXPORT_BYTES:
        raise ValueError(
            f"max_bytes{' times batch_size' * (batch_size > 1)} can be at most {MAX_EXPORT_BYTES}, "
            f"not {total}. Without max_bytes, the file takes texts of any size."
        )
    return int(max_bytes), int(batch_size)


def _names(given: Sequence[str] | None, default: Sequence[str], known: Sequence[str]) -> list[str]:
    names = default if given is None else [given] if isinstance(given, str) else list(given)
    if not names:
        raise ValueError("signatures must name at least one signature.")
    for name in names:
        check_choice("Each of signatures", name, known)
    return list(dict.fromkeys(names))


def _of_tokenizer(
    source: Any,
    names: Sequence[str] | None,
    skip_special_tokens: bool | None,
    max_bytes: int | None,
    batch_size: int,
) -> tuple[dict[str, Signature], list[bytes]]:
    """The signatures, and our sample texts for them."""
    default: Sequence[str] = tokenizers.DEFAULT_NAMES
    if isinstance(source, Detokenizer):
        if skip_special_tokens is None:
            skip_special_tokens = source.skip_special_tokens
        source, default = source.tokenizer, ["detokenize"]
    if not isinstance(source, Tokenizer | Codec):
        raise TypeError(
            f"export_tflite takes a tokenizer or a Keras model, not a {type(source).__name__}. "
            "To read a file or a hub id, use kerastok.load."
        )
    codec = source if isinstance(source, Codec) else source.codec
    maker = tokenizers.Signatures(codec, max_bytes, batch_size)
    chosen = maker.named(_names(names, default, tokenizers.NAMES), bool(skip_special_tokens))
    return chosen, list(filter(maker.fits, own_texts(next(iter(chosen.values())))))


def _converted(source: Any, chosen: dict[str, Signature], quantization: Any) -> bytes:
    def culprit(report: str) -> str:
        return models.blame(source, report) if isinstance(source, keras.Model) else "tokenizer"

    try:
        return convert({name: one.function() for name, one in chosen.items()}, quantization)
    except ReadsStringsError as error:
        name, op = error.args
        raise ExportError(
            f"The {culprit(name)} works on strings ({op}), which stock LiteRT can't. Texts must go "
            "straight from an input to a tokenizer, and from a Detokenizer to an output."
        ) from None
    except ConversionError as error:
        ops = ", ".join(dict.fromkeys(re.findall(r"'tf\.(\w+)' op", str(error))))
        raise ExportError(
            f"The {culprit(str(error))} can't be converted to LiteRT's builtin ops"
            f"{ops and f', as it needs {ops}'}. Replace that part, or export the tokenizer alone."
        ) from error
