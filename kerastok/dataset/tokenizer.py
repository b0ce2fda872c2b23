"""The job's tokenizer: its arguments, its checksum, and a Codec or the `tokenizers` library."""

import dataclasses
import functools
import hashlib
import itertools
import logging
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from kerastok import formats
from kerastok.core.codec import Codec
from kerastok.core.terminal import harmless
from kerastok.dataset.messages import HIDDEN
from kerastok.definition import Definition
from kerastok.errors import TokenizerError, UnsupportedError

_SECRET = ("token", "use_auth_token")
# The last two choose between implementations in `transformers`; kerastok runs no model's code.
_PUBLIC = (
    "cache_dir",
    "revision",
    "subfolder",
    "split_special_tokens",
    "use_fast",
    "trust_remote_code",
)
_BOOLEANS = {"true": True, "false": False}

_log = logging.getLogger(__name__)

# Gives all the texts' ids, and the number that each text has. Raises ValueError for a text that
# the tokenizer can't take.
Encoder = Callable[[pa.LargeStringArray], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class TokenizerArguments:
    """The value of --tkn_tokenizer_args. No message quotes it, since it may hold a token."""

    values: dict[str, Any] = field(repr=False)

    @classmethod
    def parse(cls, given: str | Mapping[str, Any] | None) -> "TokenizerArguments":
        """
        >>> TokenizerArguments.parse("cache_dir=hf, use_auth_token=hf_abc").public_text()
        'cache_dir=hf,use_auth_token=***'
        """
        if isinstance(given, str):
            pairs = [pair for pair in given.split(",") if pair.strip()]
            matches = [re.fullmatch(r"\s*(\w+)\s*=\s*([^=]*[^=\s])\s*", pair) for pair in pairs]
            if not all(matches):
                raise ValueError(
                    f"Tokenizer argument {matches.index(None) + 1} is not of the form key=value; "
                    "write them like cache_dir=hf,revision=main."
                )
            given = {match[1]: match[2] for match in matches if match}
        for name in given or ():
            if name not in _SECRET + _PUBLIC:
                shown = name if re.fullmatch("[a-z_]+", name) else HIDDEN
                raise ValueError(
                    f"The tokenizer argument {shown} is not one of {', '.join(_SECRET + _PUBLIC)}. "
                    "To change a tokenizer's options, save it with them and give its folder."
                )
        return cls({name: value for name, value in (given or {}).items() if value is not None})

    @property
    def split_special_tokens(self) -> bool:
        text = str(self.values.get("split_special_tokens", False)).lower()
        if text not in _BOOLEANS:
            raise ValueError("The tokenizer argument split_special_tokens must be true or false.")
        return _BOOLEANS[text]

    def hub_options(self) -> dict[str, Any]:
        token = self.values.get("token", self.values.get("use_auth_token"))
        if token is None:
            token = os.environ.get("HF_READ_ACCESS_TOKEN") or None  # data-prep-kit's variable
        return {
            "token": _BOOLEANS.get(str(token).lower(), token),
            **{name: self.values.get(name) for name in ("revision", "cache_dir", "subfolder")},
        }

    def public_text(self) -> str | None:
        shown = self.values | {name: HIDDEN for name in _SECRET if name in self.values}
        return ",".join(f"{name}={value}" for name, value in shown.items()) or None


class JobTokenizer:
    """A ready encoder that travels to other processes as the bytes of a .ktok or tokenizer.json."""

    def __init__(self, data: bytes, split: bool, sha256: str, encode: Encoder) -> None:
        self._stored = data, split, sha256
        self.sha256, self.encode = sha256, encode

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, self._stored


@functools.lru_cache(maxsize=1)  # a Ray worker gets the same one with every file
def _restore(data: bytes, split: bool, sha256: str) -> JobTokenizer:
    if formats.ktok.looks_like(data):
        encoder = _codec_encoder(formats.ktok.from_bytes(data), split)
    else:
        encoder = _library_encoder(data, split)
    return JobTokenizer(data, split, sha256, encoder)


def load_tokenizer(source: str | os.PathLike[str], arguments: TokenizerArguments) -> JobTokenizer:
    hub, split = arguments.hub_options(), arguments.split_special_tokens
    try:
        definition = formats.read(source, **hub)
        encoder = _codec_encoder(definition, split)
        data = formats.ktok.to_bytes(_what_decides_ids(definition), version=1)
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
    return JobTokenizer(data, split, hashlib.sha256(data + b"split" * split).hexdigest(), encoder)


def _what_decides_ids(definition: Definition) -> Definition:
    """A definition with the same ids in a job, in the form whose checksum outputs have stored."""
    tokens = definition.added_tokens
    if definition.split_special_tokens:
        tokens = tuple(dataclasses.replace(token, matched=not token.special) for token in tokens)
    return dataclasses.replace(
        definition,
        added_tokens=tokens,
        split_special_tokens=False,
        padding_side="right",
        truncation_side="right",
        named_tokens=(),
        chat_templates=(),
    )


def _loads(data: bytes) -> bool:
    try:
        Codec.load(data)
    except TokenizerError:
        return False
    return True


def _codec_encoder(definition: Definition, split: bool) -> Encoder:
    # The job's own threads fill the cores that it may use.
    codec = Codec(definition, split_special_tokens=split or None, threads=1)

    def encode(texts: pa.LargeStringArray) -> tuple[np.ndarray, np.ndarray]:
        rows = codec.tokenize(texts)
        return rows.ids, np.diff(rows.row_splits)

    return encode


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
            raise ValueError(str(error)) from None
        return np.fromiter(itertools.chain(*rows), np.int64), np.array([len(row) for row in rows])

    return encode
