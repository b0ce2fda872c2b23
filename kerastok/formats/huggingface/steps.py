"""The normalizers, pre-tokenizers and decoders of a tokenizer.json."""

from collections.abc import Callable, Iterator, Mapping
from typing import Literal, TypeVar

from kerastok import definition as d
from kerastok import limits
from kerastok.compile.checks import check_limit
from kerastok.errors import UnsupportedError
from kerastok.formats import parts
from kerastok.formats.fields import Fields
from kerastok.formats.ktok.members import BYTES

T = TypeVar("T")
Readers = Mapping[str, Callable[[Fields], list[T]]]

BEHAVIORS: dict[str, d.Behavior] = {
    "Isolated": "isolated",
    "Removed": "removed",
    "Contiguous": "contiguous",
    "MergedWithPrevious": "merged_with_previous",
    "MergedWithNext": "merged_with_next",
}
SPLIT_WORDS = d.Split(d.Pattern(r"\w+|[^\w\s]+", "rust"), "removed", invert=True)


def refuse(what: str) -> UnsupportedError:
    return UnsupportedError(
        f"{what} is not supported, as kerastok can't reproduce it exactly. "
        "The `tokenizers` library runs this tokenizer."
    )


def components(
    document: Fields, key: str, list_key: str, types_by_field: Mapping[str, str]
) -> list[tuple[str, Fields]]:
    """The stage's components with their types, in order, with sequences flattened.

    Old files name no types. There the first field of `types_by_field` that is present tells it.
    """

    def walk(component: Fields, depth: int = 1) -> Iterator[tuple[str, Fields]]:
        check_limit(f"The depth of nested steps in the {key}", depth, limits.MAX_STEPS)
        name = component_type(component, {list_key: "Sequence", **types_by_field})
        if name == "Sequence":
            for child in component.children(list_key):
                yield from walk(child, depth + 1)
        else:
            yield name, component

    found = list(walk(document.child(key))) if key in document else []
    check_limit(f"The number of steps in the {key}", len(found), limits.MAX_STEPS)
    return found


def component_type(component: Fields, types_by_field: Mapping[str, str]) -> str:
    implied = [name for field, name in types_by_field.items() if field in component]
    return component.text("type", *implied[:1])


def read_pattern(component: Fields) -> d.Pattern:
    pattern = component.child("pattern")
    if "Regex" in pattern:
        return d.Pattern(pattern.text("Regex"), "oniguruma")
    return d.Pattern(pattern.text("String"), "literal")


def read_normalizer(document: Fields) -> tuple[d.Step, ...]:
    implied = {
        "clean_text": "BertNormalizer",
        "strip_left": "Strip",
        "precompiled_charsmap": "Precompiled",
        "pattern": "Replace",
        "prepend": "Prepend",
    }
    found = components(document, "normalizer", "normalizers", implied)
    steps = list(_read_all(found, _NORMALIZERS, "normalizer"))
    for index in range(len(steps) - 1):
        match steps[index : index + 2]:
            # No form changes these marks or joins anything to them, so either order gives the same
            # text. Only in this one does a first letter that is composed keep its own offsets.
            case [d.Prepend(text), d.UnicodeForm()] if not text.strip(" _▁"):
                steps[index : index + 2] = steps[index + 1], steps[index]
    return tuple(steps)


def read_splitter(document: Fields) -> tuple[d.Step, ...]:
    found = components(document, "pre_tokenizer", "pretokenizers", {})
    return _read_all(found, _PRE_TOKENIZERS, "pre-tokenizer")


def read_decoder(document: Fields) -> tuple[d.DecodeStep, ...]:
    if "decoder" not in document:
        return (d.DecodeSpaced(),)
    return _read_all(components(document, "decoder", "decoders", {}), _DECODERS, "decoder")


def _read_all(found: list[tuple[str, Fields]], readers: Readers[T], stage: str) -> tuple[T, ...]:
    steps: list[T] = []
    for name, component in found:
        if name not in readers:
            raise refuse(f"The {stage} {name[:40]!r}")
        steps += readers[name](component)
    return tuple(steps)


def _bert(component: Fields) -> list[d.Step]:
    lowercase = component.flag("lowercase")
    return [
        d.BertNormalize(
            clean_text=component.flag("clean_text"),
            space_cjk=component.flag("handle_chinese_chars"),
            strip_accents=component.flag("strip_accents", lowercase),
            lowercase=lowercase,
        )
    ]


def _precompiled(component: Fields) -> list[d.Step]:
    key = "precompiled_charsmap"
    charsmap = BYTES.read(component.text(key, ""), component.path(key))
    return [d.Precompiled(charsmap, by_grapheme=True)] if charsmap else []


def _prepend_scheme(component: Fields) -> Literal["always", "first", "never"]:
    if not component.flag("add_prefix_space", True):
        return "never"
    return component.choice("prepend_scheme", ("always", "first", "never"), "always")


def _behavior(component: Fields) -> d.Behavior:
    return BEHAVIORS[component.choice("behavior", BEHAVIORS, "Isolated")]


def _digits(component: Fields) -> list[d.Step]:
    digit = d.Pattern("numeric", "class")
    return [d.Split(digit, "isolated" if component.flag("individual_digits") else "contiguous")]


def _decode_replace(component: Fields) -> list[d.DecodeStep]:
    pattern = read_pattern(component)
    if pattern.syntax != "literal":
        raise refuse("The decoder 'Replace' with a regular expression")
    return [d.DecodeReplace(pattern.source, component.text("content"))]


_NORMALIZERS: Readers[d.Step] = {
    "BertNormalizer": _bert,
    "ByteLevel": lambda _: [d.ByteLevel(use_regex=False)],
    "Lowercase": lambda _: [d.NamedMap("lowercase")],
    "NFC": lambda _: [d.UnicodeForm("NFC")],
    "NFD": lambda _: [d.UnicodeForm("NFD")],
    "NFKC": lambda _: [d.UnicodeForm("NFKC")],
    "NFKD": lambda _: [d.UnicodeForm("NFKD")],
    "Nmt": lambda _: [d.NamedMap("nmt")],
    "Precompiled": _precompiled,
    "Prepend": lambda c: [d.Prepend(c.text("prepend"))],
    "Replace": lambda c: [d.Replace(read_pattern(c), c.text("content"))],
    "Strip": lambda c: [d.Strip(c.flag("strip_left"), c.flag("strip_right"))],
    "StripAccents": lambda _: [d.NamedMap("strip_marks")],
}

_PRE_TOKENIZERS: Readers[d.Step] = {
    "BertPreTokenizer": lambda _: [*parts.BERT_SPLITTER],
    "ByteLevel": lambda c: [d.ByteLevel(c.flag("add_prefix_space"), c.flag("use_regex", True))],
    "CharDelimiterSplit": lambda c: [
        d.Split(d.Pattern(c.character("delimiter"), "literal"), "removed")
    ],
    "Digits": _digits,
    "Metaspace": lambda c: [
        d.Metaspace(c.character("replacement"), _prepend_scheme(c), c.flag("split", True))
    ],
    "Punctuation": lambda c: [d.Split(d.Pattern("punctuation", "class"), _behavior(c))],
    "Split": lambda c: [d.Split(read_pattern(c), _behavior(c), c.flag("invert", False))],
    "Whitespace": lambda _: [SPLIT_WORDS],
    "WhitespaceSplit": lambda _: [parts.SPLIT_WHITESPACE],
}

_DECODERS: Readers[d.DecodeStep] = {
    "BPEDecoder": lambda c: [d.DecodeSuffix(c.text("suffix"))],
    "ByteFallback": lambda _: [d.DecodeByteFallback()],
    "ByteLevel": lambda _: [d.DecodeByteLevel()],
    "Fuse": lambda _: [d.DecodeFuse()],
    "Metaspace": lambda c: [
        d.DecodeMetaspace(c.character("replacement"), _prepend_scheme(c) != "never")
    ],
    "Replace": _decode_replace,
    "Strip": lambda c: [d.DecodeStrip(c.character("content"), c.id("start"), c.id("stop"))],
    "WordPiece": lambda c: [d.DecodeWordPiece(c.text("prefix"), c.flag("cleanup"))],
}
