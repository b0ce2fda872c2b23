"""The steps that normalize a text and split it into words.

A step acts on each piece of the text by itself. The first pieces are the stretches between added
tokens; a piece that becomes empty is dropped.
"""

from dataclasses import dataclass
from typing import Literal

Syntax = Literal["literal", "oniguruma", "rust", "class"]
Behavior = Literal["isolated", "removed", "contiguous", "merged_with_previous", "merged_with_next"]


@dataclass(frozen=True)
class Pattern:
    """Something to search for.

    `syntax` is "literal" for plain text, "oniguruma" for a regular expression as `tokenizers`
    reads it, "rust" for one as tiktoken reads it, and "class" for one character of the set that
    `source` names in `kerastok.compile.unicode`.
    """

    source: str
    syntax: Syntax


@dataclass(frozen=True)
class UnicodeForm:
    """`library` says whose version of Unicode applies."""

    form: Literal["NFC", "NFD", "NFKC", "NFKD"]
    library: Literal["tokenizers", "kitoken"] = "tokenizers"


@dataclass(frozen=True)
class BertNormalize:
    clean_text: bool = True
    space_cjk: bool = True
    strip_accents: bool = False
    lowercase: bool = False


@dataclass(frozen=True)
class NamedMap:
    """Replaces each character by a map of `kerastok.compile.unicode`, such as "lowercase"."""

    name: str


@dataclass(frozen=True)
class CustomMap:
    """Replaces each listed character by its text, which may be empty."""

    pairs: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Precompiled:
    """SentencePiece's character map.

    SentencePiece replaces the longest key at each position, and leaves `protected` strings alone.
    `tokenizers` applies the same map `by_grapheme`, with other results.
    """

    charsmap: bytes
    by_grapheme: bool
    protected: tuple[str, ...] = ()


@dataclass(frozen=True)
class Replace:
    pattern: Pattern
    content: str


@dataclass(frozen=True)
class Strip:
    left: bool
    right: bool


@dataclass(frozen=True)
class Prepend:
    text: str


@dataclass(frozen=True)
class TileOffsets:
    """Ends each character's span where the next one starts, as tensorflow-text does."""


@dataclass(frozen=True)
class Split:
    """Cuts at the pattern's matches. `invert` treats the text between them as the matches."""

    pattern: Pattern
    behavior: Behavior = "isolated"
    invert: bool = False


@dataclass(frozen=True)
class Metaspace:
    """Writes spaces as `replacement`, puts one in front, and may cut before each."""

    replacement: str = "▁"
    prepend: Literal["always", "first", "never"] = "always"
    split: bool = True


@dataclass(frozen=True)
class ByteLevel:
    """Spells each byte in GPT-2's printable alphabet, after GPT-2's split if `use_regex`."""

    add_prefix_space: bool = False
    use_regex: bool = True


Step = (
    UnicodeForm
    | BertNormalize
    | NamedMap
    | CustomMap
    | Precompiled
    | Replace
    | Strip
    | Prepend
    | TileOffsets
    | Split
    | Metaspace
    | ByteLevel
)
