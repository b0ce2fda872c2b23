"""The job's tokenizer, on the kernel, the portable engine or the `tokenizers` library."""

import dataclasses
import functools
import hashlib
import itertools
import logging
import os
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from kerastok import formats, kernel, limits
from kerastok.compile import Compiled
from kerastok.dataset.tokenizer_arguments import TokenizerArguments
from kerastok.errors import TokenizerError, UnsupportedError
from kerastok.terminal import harmless

_log = logging.getLogger(__name__)

# Gives all the texts' ids, and the number that each text has.
Encoder = Callable[[pa.LargeStringArray], tuple[np.ndarray, np.ndarray]]


class DocumentError(Exception):
    """The tokenizer can't take one of the texts. Any other error fails the whole file."""


class JobTokenizer:
    """A ready encoder that travels to other processes as the bytes of a .ktok or tokenizer.json."""

    def __init__(self, data: bytes, split_special_tokens: bool, encode: Encoder) -> None:
        self._stored = data, split_special_tokens
        self.encode = encode
        self.sha256 = hashlib.sha256(data + b"split" * split_special_tokens).hexdigest()

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, self._stored


def load_tokenizer(source: str | os.PathLike[str], arguments: TokenizerArguments) -> JobTokenizer:
    hub, split = arguments.hub_options(), arguments.split_special_tokens
    try:
        compiled = Compiled(
            dataclasses.replace(formats.read(source, **hub), split_special_tokens=split)
        )
    except TokenizerError as refusal:
        try:
            data = formats.tokenizer_json_path(source, **hub).read_bytes()
        except TokenizerError:
            raise refusal from None
        if not isinstance(refusal, UnsupportedError) and _loads(data):
            raise  # a file beside it is damaged, and ignoring that file could change the ids
        try:
            encoder = _library_encoder(data, split)
        except TokenizerError as error:
            raise TokenizerError(f"{refusal} {error}") from None
        _log.warning(
            "%s Its tokenizer.json runs through the tokenizers library instead, which is slower.",
            harmless(str(refusal)),
        )
        return JobTokenizer(data, split, encoder)
    return JobTokenizer(
        formats.ktok.to_bytes(compiled.definition, version=1), split, _own_encoder(compiled)
    )


def _loads(data: bytes) -> bool:
    try:
        Compiled(formats.read(data))
    except TokenizerError:
        return False
    return True


@functools.lru_cache(maxsize=1)  # a Ray worker gets the same one with every file
def _restore(data: bytes, split: bool) -> JobTokenizer:
    if formats.ktok.looks_like(data):
        compiled = Compiled(
            dataclasses.replace(formats.ktok.from_bytes(data), split_special_tokens=split)
        )
        return JobTokenizer(data, split, _own_encoder(compiled))
    return JobTokenizer(data, split, _library_encoder(data, split))


def _own_encoder(compiled: Compiled) -> Encoder:
    tokenize = _on_kernel(compiled) if kernel.available() else _on_portable_engine(compiled)

    def encode(texts: pa.LargeStringArray) -> tuple[np.ndarray, np.ndarray]:
        _, offsets, data = texts.buffers()
        splits = np.frombuffer(offsets, np.int64)[texts.offset :][: len(texts) + 1]
        if splits[-1] - splits[0] > limits.MAX_TEXT_BYTES:
            raise DocumentError
        tokens = tokenize(np.frombuffer(data, np.uint8)[splits[0] : splits[-1]], splits - splits[0])
        return np.asarray(tokens.ids), np.diff(tokens.row_splits)

    return encode


def _on_kernel(compiled: Compiled) -> Callable[[np.ndarray, np.ndarray], Any]:
    tokenize = functools.partial(kernel.Kernel(compiled).tokenize_texts, template=True)
    return lambda *texts: tokenize(kernel.PackedTexts(*texts))


def _on_portable_engine(compiled: Compiled) -> Callable[[np.ndarray, np.ndarray], Any]:
    _log.warning(
        "kerastok was installed without its kernel, so it runs the slower portable engine."
    )
    import tensorflow as tf

    from kerastok.graph.interface import ByteTexts
    from kerastok.graph.portable import PortableEngine

    engine = PortableEngine(compiled)
    return tf.function(
        lambda data, splits: engine.tokenize(
            ByteTexts(data, tf.cast(splits, tf.int32)), template=True
        ),
        autograph=False,
    ).get_concrete_function(tf.TensorSpec([None], tf.uint8), tf.TensorSpec([None], tf.int64))


def _library_encoder(data: bytes, split_special_tokens: bool) -> Encoder:
    try:
        import tokenizers
    except ImportError:
        raise ImportError(
            "This tokenizer needs the tokenizers library: pip install 'kerastok[dataset]'"
        ) from None
    try:
        tokenizer = tokenizers.Tokenizer.from_str(data.decode("utf-8-sig"))
    except Exception as error:  # the library raises nothing narrower
        raise TokenizerError(f"The tokenizers library refuses it too: {error}") from None
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_special_tokens = split_special_tokens

    def encode(texts: pa.LargeStringArray) -> tuple[np.ndarray, np.ndarray]:
        # A batch of one releases the GIL and stays on this thread, so the job keeps to its cores.
        try:
            rows = [tokenizer.encode_batch_fast([text])[0].ids for text in texts.to_pylist()]
        except Exception as error:
            if type(error) is not Exception:
                raise
            raise DocumentError from None
        return np.fromiter(itertools.chain(*rows), np.int64), np.array([len(row) for row in rows])

    return encode
