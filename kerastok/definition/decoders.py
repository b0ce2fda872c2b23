"""The steps that turn a list of tokens back into text. The last list is joined as it is."""

from dataclasses import dataclass


@dataclass(frozen=True)
class DecodeByteLevel:
    """Reads the printable alphabet as bytes; with `added_tokens_raw`, not in added tokens."""

    added_tokens_raw: bool = False


@dataclass(frozen=True)
class DecodeWordPiece:
    """Puts a space before each later token, or takes off its prefix. An empty prefix glues all."""

    prefix: str = "##"
    cleanup: bool = True
    keeps_bare_prefix: bool = False  # the prefix alone is a word, as in tensorflow-text


@dataclass(frozen=True)
class DecodeSpaced:
    """Puts a space between tokens, as `tokenizers` does for a file with no decoder."""


@dataclass(frozen=True)
class DecodeMetaspace:
    replacement: str = "▁"
    strip_first: bool = True


@dataclass(frozen=True)
class DecodeSuffix:
    """Writes the end-of-word suffix as a space, but for the last token."""

    suffix: str = "</w>"


@dataclass(frozen=True)
class DecodeReplace:
    old: str
    new: str


@dataclass(frozen=True)
class DecodeByteFallback:
    """Reads runs of "<0x41>" tokens as UTF-8. Each byte of an ill-formed run becomes U+FFFD."""


@dataclass(frozen=True)
class DecodeFuse:
    """Joins the tokens into one."""


@dataclass(frozen=True)
class DecodeStrip:
    """Takes up to `start` and `stop` copies of the character `content` off each token's ends."""

    content: str
    start: int
    stop: int


@dataclass(frozen=True)
class DecodeSentencePiece:
    """SentencePiece's whole decoder.

    `surfaces` gives the fixed text of some ids: none for control symbols, and a mark for the
    unknown one. With `strip_first`, the first token loses one leading "▁"; with
    `strip_while_empty`, so does each token until there is text.
    """

    surfaces: tuple[tuple[int, str], ...]
    byte_fallback: bool
    strip_first: bool
    strip_while_empty: bool


DecodeStep = (
    DecodeByteLevel
    | DecodeWordPiece
    | DecodeSpaced
    | DecodeMetaspace
    | DecodeSuffix
    | DecodeReplace
    | DecodeByteFallback
    | DecodeFuse
    | DecodeStrip
    | DecodeSentencePiece
)
