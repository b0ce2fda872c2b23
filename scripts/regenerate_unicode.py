"""Rebuilds kerastok/compile/unicode/data by probing the reference libraries on every code point.

    python scripts/regenerate_unicode.py [ARCHIVE ...]

It needs tokenizers 0.23, tiktoken, kitoken and tensorflow-text, and takes a few minutes. A change
in the data changes users' ids, so read `git status` afterwards.
"""

import argparse
import functools
import unicodedata
from collections.abc import Callable, Iterable

import numpy as np
import tiktoken
from numpy.typing import NDArray
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

from kerastok.compile.tables import CODE_POINTS
from kerastok.compile.unicode import storage
from kerastok.definition.alphabet import ALPHABET

Arrays = dict[str, NDArray]
Normalize = Callable[[str], str]
Finder = Callable[[str, str], str]  # the characters of a text that an expression matches

EVERY = "".join(chr(c) for c in range(CODE_POINTS) if not 0xD800 <= c < 0xE000)
SEPARATOR = "\u4dc0"  # no normalizer changes or writes this hexagram
ACUTE = "\u0301"

CATEGORIES = """
    L=Letter LC=Cased_Letter Lu=Uppercase_Letter Ll=Lowercase_Letter Lt=Titlecase_Letter
    Lm=Modifier_Letter Lo=Other_Letter M=Mark Mn=Nonspacing_Mark Mc=Spacing_Mark Me=Enclosing_Mark
    N=Number Nd=Decimal_Number Nl=Letter_Number No=Other_Number P=Punctuation
    Pc=Connector_Punctuation Pd=Dash_Punctuation Ps=Open_Punctuation Pe=Close_Punctuation
    Pi=Initial_Punctuation Pf=Final_Punctuation Po=Other_Punctuation S=Symbol Sm=Math_Symbol
    Sc=Currency_Symbol Sk=Modifier_Symbol So=Other_Symbol Z=Separator Zs=Space_Separator
    Zl=Line_Separator Zp=Paragraph_Separator C=Other Cc=Control Cf=Format Co=Private_Use
    Cn=Unassigned
"""
SCRIPTS = """
    Arabic Armenian Bengali Bopomofo Cherokee Common Coptic Cyrillic Devanagari Ethiopic Georgian
    Greek Gujarati Gurmukhi Han Hangul Hebrew Hiragana Inherited Kannada Katakana Khmer Lao Latin
    Malayalam Mongolian Myanmar Oriya Sinhala Syriac Tamil Telugu Thaana Thai Tibetan Tifinagh Yi
"""
PROPERTIES = """
    Any ASCII Alphabetic Lowercase Uppercase White_Space Ideographic Emoji Emoji_Presentation
    Extended_Pictographic
"""
POSIX = "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit"


def code_points(characters: Iterable[str]) -> NDArray[np.uint32]:
    return np.frombuffer("".join(characters).encode("utf-32-le"), np.uint32)


def bounds(characters: Iterable[str]) -> NDArray:
    mask = np.zeros(CODE_POINTS, bool)
    mask[code_points(characters)] = True
    return storage.to_bounds(mask)


def pack(sets: dict[str, Iterable[str]], maps: dict[str, dict[int, str]]) -> Arrays:
    arrays = {f"set.{name}": bounds(members) for name, members in sets.items()}
    for name, mapping in maps.items():
        arrays[f"map.{name}"], arrays[f"texts.{name}"] = storage.pack_map(mapping)
    return arrays


def changes(results: Iterable[str]) -> dict[int, str]:
    return {ord(c): result for c, result in zip(EVERY, results, strict=True) if result != c}


def chunks(text: str, size: int = 8192) -> list[str]:
    return [text[start : start + size] for start in range(0, len(text), size)]


def normalize_each(normalize: Normalize, template: str = "{}") -> list[str]:
    """The normalizer's result for the template around each character."""
    results = []
    for chunk in chunks(EVERY.replace(SEPARATOR, "")):
        text = SEPARATOR.join(map(template.format, chunk))
        results += normalize(text).split(SEPARATOR)
    results.insert(ord(SEPARATOR), normalize(template.format(SEPARATOR)))
    return results


def cut_out(pre_tokenizer: pre_tokenizers.PreTokenizer) -> set[str]:
    """The characters that the pre-tokenizer drops, or parts from the letter "a"."""
    split = pre_tokenizer.pre_tokenize_str
    pieces = [piece for chunk in chunks(EVERY) for piece, _ in split(chunk)]
    return set(EVERY).difference(*(piece for piece in pieces if len(split("a" + piece[0])) == 1))


def probe_combining_classes(decompose: Normalize, nfd: dict[int, str]) -> NDArray:
    """Only the order of classes shows, so each takes its number from a mark that Python knows."""
    lowest, highest = "\u0334", "\u0345"
    results = zip(EVERY, normalize_each(decompose, highest + "{}" + lowest), strict=True)
    marks = [
        c
        for c, result in results
        if (unicodedata.combining(c) if ord(c) in nfd else result[0] != highest)
    ]
    examples = {unicodedata.combining(c): c for c in marks[::-1] if unicodedata.combining(c)}

    def class_of(mark: str) -> int:
        for number, other in examples.items():
            if all(
                decompose(a + b) == decompose(a) + decompose(b)
                for a, b in ((mark, other), (other, mark))
            ):
                return number
        raise SystemExit(f"{mark!a} has a class that this Python lacks: use a newer Python.")

    return np.array([code_points(marks), list(map(class_of, marks))], np.int32)


def probe_normal_forms(form: Callable[[str], Normalize], suffix: str = "") -> Arrays:
    nfd, nfkd = (changes(normalize_each(form(name))) for name in ("NFD", "NFKD"))
    compose = form("NFC")
    compositions = [
        (ord(compose(parts[:-1])), ord(parts[-1]), composite)
        for composite, parts in nfd.items()
        if compose(parts) == chr(composite)
    ]
    return pack({}, {f"nfd{suffix}": nfd, f"nfkd{suffix}": nfkd}) | {
        "combining_classes": probe_combining_classes(form("NFD"), nfd),
        "compositions": np.diff(compositions, axis=0, prepend=0).astype(np.int32),
    }


def kitoken_form(name: str) -> Normalize:
    """kitoken shows its normalized text as the ids of a vocabulary of bytes."""
    import kitoken

    model = models.BPE({character: byte for byte, character in enumerate(ALPHABET)}, [])
    source = Tokenizer(model)
    source.normalizer = getattr(normalizers, name)()
    source.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer = kitoken.Kitoken.from_tokenizers(source.to_str().encode())
    return lambda text: bytes(tokenizer.encode(text)).decode()


def probe_tokenizers() -> Arrays:
    def bert(option: str) -> normalizers.Normalizer:
        options = ("clean_text", "handle_chinese_chars", "strip_accents", "lowercase")
        return normalizers.BertNormalizer(**{name: name == option for name in options})

    sources = {
        "lowercase": normalizers.Lowercase(),
        "nmt": normalizers.Nmt(),
        "strip_marks": normalizers.StripAccents(),
        "bert_clean": bert("clean_text"),
        "bert_space_cjk": bert("handle_chinese_chars"),
        "strip_nonspacing_marks": bert("strip_accents"),
    }
    maps = {name: changes(normalize_each(source.normalize_str)) for name, source in sources.items()}
    # BertNormalizer decomposes before it filters, and only the filter is wanted.
    maps["strip_nonspacing_marks"] = {
        c: text for c, text in maps["strip_nonspacing_marks"].items() if not text
    }
    sets: dict[str, Iterable[str]] = {
        "whitespace": cut_out(pre_tokenizers.WhitespaceSplit()),
        "numeric": cut_out(pre_tokenizers.Digits()),
        "punctuation": cut_out(pre_tokenizers.Punctuation()),
        "word": set(EVERY) - cut_out(pre_tokenizers.Whitespace()),
    }
    forms = probe_normal_forms(lambda name: getattr(normalizers, name)().normalize_str)
    return pack(sets, maps) | forms


def probe_tensorflow_text() -> Arrays:
    import tensorflow_text

    maps = {}
    for name, uncased in (("fast_bert_cased", False), ("fast_bert_uncased", True)):
        results = tensorflow_text.FastBertNormalizer(uncased).normalize(list(EVERY))
        maps[name] = changes(result.decode() for result in results.numpy())
    tokenizer = tensorflow_text.FastWordpieceTokenizer(["a", "[UNK]"])
    words = tokenizer.tokenize([f"a{c}a" for c in EVERY]).row_lengths().numpy()
    sets: dict[str, Iterable[str]] = {
        name: [EVERY[index] for index in np.flatnonzero(words == count)]
        for name, count in (("fast_bert_whitespace", 2), ("fast_bert_punctuation", 3))
    }
    return pack(sets, maps)


def cluster_counter() -> normalizers.Normalizer:
    """Writes "x" for each cluster under 6 bytes, and for each character of a longer one.

    Every byte is a key of this darts-clone trie. U+0001, always a cluster by itself, writes "|".
    """
    units = np.zeros(1024, "<u4")
    units[0] = 256 << 10
    for byte in range(1, 256):
        leaf = 768 if byte == 1 else 512
        units[256 ^ byte] = (256 ^ byte ^ leaf) << 10 | 1 << 8 | byte
    units[512], units[768] = 1 << 31, 1 << 31 | 2
    return normalizers.Precompiled(units.nbytes.to_bytes(4, "little") + units.tobytes() + b"x\0|\0")


def probe_graphemes() -> Arrays:
    count = cluster_counter().normalize_str

    def giving(length: int, template: str, candidates: Iterable[str]) -> set[str]:
        found = set()
        for chunk in chunks("".join(sorted(candidates))):
            results = count("\x01".join(map(template.format, chunk))).split("|")
            found |= {c for c, result in zip(chunk, results, strict=True) if len(result) == length}
        return found

    def joining(before: str, after: str, candidates: Iterable[str]) -> set[str]:
        """Those that keep the last character of `after` from starting a short cluster."""
        return giving(len(before + after) + 2, before + "{}" + after + ACUTE, candidates)

    rest = set(EVERY) - {"\x01"}
    marks = giving(1, "a{}", rest)
    control = giving(2, "{}" + ACUTE * 2, rest) | {"\x01"}
    bases = rest - marks - control
    prepend = giving(4, "{}a" + ACUTE * 2, bases)
    bases -= prepend
    joiner = joining("😀", "©", marks)
    virama, consonant, leading, vowel, trailing = "\u094d", "क", "\u1100", "\u1161", "\u11a8"
    syllables = set(map(chr, range(0xAC00, 0xD7A4)))
    before_vowel, before_trailing = joining("", vowel, bases), joining("", trailing, bases)
    sets = {
        "control": control,
        "prepend": prepend,
        "mark": marks,
        "extend": joining("😀", "\u200d©", marks),
        "joiner": joiner,
        "pictographic": joining("", "\u200d©", bases),
        "consonant": joining("", virama + consonant, bases),
        "linker": joining(consonant, consonant, marks),
        "conjunct_mark": joining(consonant + virama, consonant, marks),
        "l": joining("", leading, before_vowel),
        "v": before_vowel & before_trailing - syllables,
        "t": before_trailing - before_vowel - syllables,
        "lv": syllables & before_vowel,
        "lvt": syllables - before_vowel,
    }
    return pack({f"grapheme_{name}": members for name, members in sets.items()}, {})


def find_with_oniguruma(expression: str, text: str) -> str:
    drop_others = normalizers.Replace(Regex(rf"(?:(?!{expression})[\s\S])+"), "")
    return "".join(map(drop_others.normalize_str, chunks(text)))


def find_with_tiktoken(expression: str, text: str) -> str:
    ranks = {bytes([byte]): byte for byte in range(256)}
    encoding = tiktoken.Encoding("", pat_str=expression, mergeable_ranks=ranks, special_tokens={})
    return bytes(encoding.encode_ordinary(text)).decode()


def probe_case_folding(find: Finder) -> Arrays:
    cased = find(r"\p{Changes_When_Casemapped}", EVERY)
    if find(f"(?i:[{cased}])", EVERY).strip(cased):
        raise SystemExit("Case folding reaches past the characters that have another case.")
    # Spaces keep one character from matching two.
    spaced = " ".join(cased)
    others = {ord(c): find(f"(?i:{c})", spaced).replace(c, "") for c in cased}
    long_folds = {
        ord(c): c.casefold()
        for c in cased
        if len(c.casefold()) > 1 and find(rf"(?i:\A{c}\z)", c.casefold()) != ""
    }
    maps = {"other_cases": {c: text for c, text in others.items() if text}}
    return pack({}, maps | ({"long_folds": long_folds} if long_folds else {}))


def probe_regex(find: Finder, extra_properties: str = "") -> Arrays:
    expressions = {}
    for letter, name in zip("wsdh", ("word", "space", "digit", "hex"), strict=True):
        expressions[f"escape.{name}"] = f"\\{letter}"
        expressions[f"bracketed.{name}"] = f"[\\{letter}]"
    for name in POSIX.split():
        expressions[f"posix.{name}"] = f"[[:{name}:]]"
    arrays = {name: bounds(find(expression, EVERY)) for name, expression in expressions.items()}
    for names in (CATEGORIES + SCRIPTS + PROPERTIES + extra_properties).split():
        members = bounds(find(rf"\p{{{names.split('=')[0]}}}", EVERY))
        for name in names.split("="):
            arrays[f"property.{name.replace('_', '').lower()}"] = members
    return arrays | probe_case_folding(find)


PROBES: dict[str, Callable[[], Arrays]] = {
    "tokenizers": probe_tokenizers,
    "oniguruma": functools.partial(probe_regex, find_with_oniguruma, "Alpha Alnum Digit Punct"),
    "rust": functools.partial(probe_regex, find_with_tiktoken),
    "tensorflow_text": probe_tensorflow_text,
    "graphemes": probe_graphemes,
    "kitoken": functools.partial(probe_normal_forms, kitoken_form, "_kitoken"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("archives", nargs="*", help=f"any of {', '.join(PROBES)}; all by default")
    archives = parser.parse_args().archives or list(PROBES)
    if unknown := set(archives) - set(PROBES):
        parser.error(f"there is no archive named {min(unknown)!r}")
    for archive in archives:
        path = storage.FOLDER / f"{archive}.npz"
        np.savez_compressed(path, allow_pickle=False, **PROBES[archive]())
        print(f"{path}: {path.stat().st_size} bytes", flush=True)


if __name__ == "__main__":
    main()
