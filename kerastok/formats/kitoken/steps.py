"""Translates kitoken's normalizations, splits and decodings into steps."""

import re

from kerastok.definition import (
    Behavior,
    BertNormalize,
    CustomMap,
    DecodeByteFallback,
    DecodeFuse,
    DecodeReplace,
    DecodeSentencePiece,
    DecodeStep,
    DecodeStrip,
    Metaspace,
    Pattern,
    Precompiled,
    Prepend,
    Replace,
    Split,
    Step,
    UnicodeForm,
)
from kerastok.formats.kitoken.wire import Variant, unsupported
from kerastok.limits import MAX_TEXT_BYTES

ESCAPE_SPACES = Replace(Pattern(" ", "literal"), "▁")

_BEHAVIORS: dict[str, Behavior] = {
    "Match": "removed",
    "Remove": "removed",
    "Isolate": "isolated",
    "Merge": "contiguous",
    "MergeLeft": "merged_with_previous",
    "MergeRight": "merged_with_next",
}
_BERT_CJK = (
    r"([\x{4E00}-\x{9FFF}\x{3400}-\x{4DBF}\x{20000}-\x{2A6DF}\x{2A700}-\x{2B73F}"
    r"\x{2B740}-\x{2B81F}\x{2B920}-\x{2CEAF}\x{F900}-\x{FAFF}\x{2F800}-\x{2FA1F}])"
)
_SPACE_RUNS = (r"\s+", " {2,}")
# kitoken's NMT also writes NUL as a space; unlike that of `tokenizers`, it leaves tabs alone.
_NMT_DELETED = [*range(0x01, 0x09), 0x0B, *range(0x0E, 0x20), 0x7F, 0x8F, 0x9F]
_NMT_SPACES = "\n\f\r\u1680\u200b\u200c\u200d\u200e\u200f\u2028\u2029▁\ufeff\ufffd"
_NMT = CustomMap(
    (*((chr(code), "") for code in _NMT_DELETED), *((space, " ") for space in _NMT_SPACES))
)
# kitoken's graphemes predate these marks, so a NUL keeps each apart from the character before it.
_NEW_MARKS = "".join(map(chr, [0x897, *range(0x1ACF, 0x1ADE), *range(0x1AE0, 0x1AEC)]))
_DETACH_NEW_MARKS = CustomMap(tuple((mark, "\0" + mark) for mark in _NEW_MARKS))
_REJOIN_NEW_MARKS = Replace(Pattern(rf"\x00(?=[{_NEW_MARKS}])", "rust"), "")


def escape(character: str) -> str:
    return rf"\x{{{ord(character):X}}}"


def normalizer(normalizations: list[Variant]) -> tuple[Step, ...]:
    steps: list[Step] = []
    for index, normalization in enumerate(normalizations):
        earlier = normalizations[:index]
        if prefix_of(normalization) and any(map(_can_delete, earlier)):
            steps = _prefix_even_if_deleted(earlier, normalization)
        elif normalization.name == "Conditional":
            steps.append(_first_prefix(normalization, steps))
        else:
            steps += _normalize(normalization)
    return tuple(steps)


def prefix_of(normalization: Variant) -> str:
    """The text that it makes every piece start with."""
    match normalization:
        case ("Prepend", (str(text),)) | ("Extend", (str(text), 1, 0, _)):
            return text
    return ""


def _normalize(normalization: Variant) -> list[Step]:
    match normalization:
        case ("Prepend", (text,)) | ("Extend", (text, 1, 0, False)):
            return [Prepend(text)]
        case "Extend", (character, 1, 0, True):
            return [Prepend(character), _replace(r"\A" + escape(character) * 2, character)]
        case "Strip", (character, left, right):
            return _strip(character, left, right)
        case "Collapse", (character,):
            return [_replace(escape(character) + "{2,}", character)]
        case "NMT", ():
            return [_NMT, CustomMap((("\0", " "),))]
        case "CharsMap", (charsmap,):
            return [_DETACH_NEW_MARKS, Precompiled(charsmap, by_grapheme=True), _REJOIN_NEW_MARKS]
        case "Replace", (("Regex", (source,)), " $1 ") if source == _BERT_CJK:
            return [BertNormalize(clean_text=False)]
        case "Replace", (("Regex", _), content) if "$" in content:
            raise unsupported(f"Replace normalization with the group reference {content[:40]!r}")
        case "Replace", (pattern, content):
            return [Replace(_pattern(pattern), content)]
        case "Unicode", (form,):
            return [UnicodeForm(form.name, "kitoken")]
    raise unsupported(f"{normalization.name} normalization")


def _replace(source: str, content: str) -> Replace:
    return Replace(Pattern(source, "rust"), content)


def _strip(character: str, left: int, right: int, kept: str = "") -> list[Step]:
    """Takes copies of the character off the end, and off the start after `kept`."""

    def run(most: int) -> str:
        return escape(character) + ("+" if most >= MAX_TEXT_BYTES else f"{{1,{most}}}")

    start = _replace(r"\A" + "".join(map(escape, kept)) + run(left), kept)
    end = _replace(run(right) + r"\z", "")
    return [step for step, count in [(start, left), (end, right)] if count]


def _can_delete(normalization: Variant) -> bool:
    name, fields = normalization
    return name in ("Strip", "CharsMap", "NMT") or (name == "Replace" and not fields[1])


def _prefix_even_if_deleted(earlier: list[Variant], last: Variant) -> list[Step]:
    """kitoken prefixes a piece that has become empty, where steps drop it: NUL holds its place."""
    steps: list[Step] = [Prepend("\0")]
    for normalization in earlier:
        match normalization:
            case "Strip", (character, left, right) if character != "\0":
                steps += _strip(character, left, right, kept="\0")
            case "NMT", ():
                steps += [_NMT, _replace(r"(?<=[\s\S])\x00", " ")]
            case _ if _spares_nul(normalization):
                steps += _normalize(normalization)
            case name, _:
                raise unsupported(f"{last.name} normalization after this {name}")
    prefix = prefix_of(last)
    unless = f"{escape(prefix)}?" if last.name == "Extend" and last.fields[3] else ""
    return [*steps, _replace(r"\A\x00" + unless, prefix)]


def _spares_nul(normalization: Variant) -> bool:
    match normalization:
        case "Collapse", (character,):
            return bool(character != "\0")
        case "Replace", (pattern, _):
            found = _pattern(pattern)
            literal = found.syntax == "literal"
            return "\0" not in found.source if literal else found.source in _SPACE_RUNS
    return normalization.name in ("CharsMap", "Unicode")


def _first_prefix(conditional: Variant, earlier: list[Step]) -> Step:
    condition, inner = conditional.fields
    pads_start = condition.name == "StartOfText" and inner == ("Extend", ("▁", 1, 0, True))
    if not pads_start or earlier != [ESCAPE_SPACES]:
        raise unsupported(f"Conditional {inner.name} normalization at the {condition.name}")
    return Metaspace(prepend="first", split=False)


def _pattern(pattern: Variant) -> Pattern:
    (source,) = pattern.fields
    if not source:
        raise unsupported("empty pattern")
    literal = pattern.name != "Regex" or re.fullmatch(r"[\w ▁]", source)
    return Pattern(source, "literal" if literal else "rust")


def splitter(splits: list[Variant]) -> tuple[Split, ...]:
    return tuple(map(_split, splits))


def _split(split: Variant) -> Split:
    if split.name != "Pattern":
        raise unsupported(f"{split.name} split")
    pattern, (behavior, _) = split.fields
    # kitoken ends such a match after its first byte, which only MergeRight makes up for.
    if pattern.name == "Character" and not pattern.fields[0].isascii() and behavior != "MergeRight":
        raise unsupported(f"{behavior} split at the character {pattern.fields[0]!r}")
    return Split(_pattern(pattern), _BEHAVIORS[behavior], invert=behavior == "Match")


def text_decoder(decodings: list[Variant], byte_fallback: bool) -> tuple[DecodeStep, ...]:
    """For a model whose tokens are text. kitoken edits the joined text, and steps edit tokens."""
    steps = list(map(_decode, decodings))
    unescape = DecodeReplace("▁", " ")
    if steps in ([unescape], [DecodeStrip("▁", 1, 0), unescape]):
        return (DecodeSentencePiece((), byte_fallback, len(steps) == 2, strip_while_empty=False),)
    join = [DecodeByteFallback()] * byte_fallback + [DecodeFuse()]
    return (unescape, *join, *steps[1:]) if steps[:1] == [unescape] else (*join, *steps)


def _decode(decoding: Variant) -> DecodeStep:
    match decoding:
        case "Strip", fields:
            return DecodeStrip(*fields)
        case "Replace", (("Character" | "String", (old,)), new):
            return DecodeReplace(old, new)
    raise unsupported(f"{decoding.name} decoding")
