"""tensorflow-text's FastBertTokenizer as a definition."""

import operator
from collections import Counter

from kerastok.compile import unicode
from kerastok.definition import (
    CustomMap,
    DecodeSpaced,
    DecodeWordPiece,
    Definition,
    NamedMap,
    Pattern,
    Split,
    TileOffsets,
    WordPiece,
)
from kerastok.errors import TokenizerError, UnsupportedError
from kerastok.formats.fast_bert import buffers
from kerastok.formats.vocabulary import VocabularySource, read_vocabulary

_CASED, _UNCASED = "fast_bert_cased", "fast_bert_uncased"
_WHITESPACE, _PUNCTUATION = "fast_bert_whitespace", "fast_bert_punctuation"
_LONGEST_CHARACTER = 4  # bytes
_WORDS = (
    Split(Pattern(_WHITESPACE, "class"), "removed"),
    Split(Pattern(_PUNCTUATION, "class"), "isolated"),
)


def fast_bert_definition(
    vocab: VocabularySource | None = None,
    suffix_indicator: str = "##",
    max_bytes_per_word: int = 100,
    unknown_token: str = "[UNK]",
    no_pretokenization: bool = False,
    lower_case_nfd_strip_accents: bool = False,
    fast_wordpiece_model_buffer: bytes | None = None,
    fast_bert_normalizer_model_buffer: bytes | None = None,
) -> Definition:
    """The arguments are tensorflow-text's. A buffer overrides those that it was built from.

    >>> fast_bert_definition(["great", "##est", "[UNK]"])
    <Definition: WordPiece, 3 ids>
    """
    if fast_wordpiece_model_buffer is None:
        model = _model(vocab, suffix_indicator, max_bytes_per_word, unknown_token)
        splits = not no_pretokenization
    else:
        model, splits = buffers.read_wordpiece(fast_wordpiece_model_buffer)
    step: NamedMap | CustomMap
    if fast_bert_normalizer_model_buffer is None:
        step = NamedMap(_UNCASED if lower_case_nfd_strip_accents else _CASED)
        changes = unicode.character_map(step.name)
    else:
        changes = buffers.read_normalizer(fast_bert_normalizer_model_buffer)
        step = _map_step(changes)
    if splits:
        _refuse_faulty_options(model)
        _refuse_whitespace_tokens(model, changes)
    if not (splits and _has_punctuation(model.prefix)):
        _refuse_tokens_across_indicator(model)
    glue = DecodeWordPiece(model.prefix, cleanup=False, keeps_bare_prefix=True)
    return Definition(
        model,
        normalizer=(step, TileOffsets()),
        splitter=_WORDS if splits else (),
        decoder=(glue if model.prefix else DecodeSpaced(),),
        pad_token_id=model.vocabulary.index("[PAD]") if "[PAD]" in model.vocabulary else 0,
    )


def _model(
    vocab: VocabularySource | None, indicator: str, max_bytes: int, unknown_token: str
) -> WordPiece:
    if vocab is None:
        raise TokenizerError("FastBertTokenizer needs a vocab or a fast_wordpiece_model_buffer.")
    for name, value in (("suffix_indicator", indicator), ("unknown_token", unknown_token)):
        if not isinstance(value, str):
            raise TypeError(f"{name} must be a str, not {type(value).__name__}.")
    if operator.index(max_bytes) < 0:
        raise TokenizerError(f"max_bytes_per_word can't be {max_bytes}.")
    vocabulary = read_vocabulary(vocab)
    for token, count in Counter(vocabulary).items():
        if count > 1 and token is not None:
            raise TokenizerError(
                f"The token {token!r} is in the vocabulary {count} times, and FastBertTokenizer "
                "needs distinct tokens. Rename the copies, so that no id moves."
            )
    if unknown_token not in vocabulary:
        raise TokenizerError(
            f"The vocabulary lacks the unknown token {unknown_token!r}. "
            "Add it, or set unknown_token to the one that it has."
        )
    return WordPiece(vocabulary, vocabulary.index(unknown_token), indicator, int(max_bytes), "byte")


def _map_step(changes: dict[int, str]) -> NamedMap | CustomMap:
    for name in (_CASED, _UNCASED):
        if changes == unicode.character_map(name):
            return NamedMap(name)
    for reserved in "\x00\x11":  # the tokenizer's trie uses these for itself
        if _can_write(changes, reserved):
            raise UnsupportedError(
                f"A fast_bert_normalizer_model_buffer that lets {reserved!r} through is not "
                "supported. Build it with tensorflow-text."
            )
    return CustomMap(tuple((chr(code_point), text) for code_point, text in sorted(changes.items())))


def _can_write(changes: dict[int, str], character: str) -> bool:
    return ord(character) not in changes or character in "".join(changes.values())


def _has_punctuation(text: str) -> bool:
    return bool(unicode.character_set(_PUNCTUATION)[list(map(ord, text))].any())


def _refuse_faulty_options(model: WordPiece) -> None:
    if not model.prefix:
        raise UnsupportedError(
            "An empty suffix_indicator needs no_pretokenization=True: otherwise tensorflow-text "
            "loses the words before an unknown one, which kerastok doesn't reproduce. "
            "WordPieceTokenizer takes an empty suffix_indicator, and keeps them."
        )
    if (model.max_word_length or 0) < _LONGEST_CHARACTER:
        raise UnsupportedError(
            f"max_bytes_per_word below {_LONGEST_CHARACTER} needs no_pretokenization=True: "
            "otherwise tensorflow-text breaks up the word after a longer punctuation mark, which "
            "kerastok doesn't reproduce."
        )


def _refuse_whitespace_tokens(model: WordPiece, changes: dict[int, str]) -> None:
    """tensorflow-text ends a word at whitespace only where its trie has no way on."""
    spaces = set(map(chr, unicode.character_set(_WHITESPACE).nonzero()[0].tolist()))
    spaces = {space for space in spaces if _can_write(changes, space)}
    if spaces.intersection(model.prefix):
        raise UnsupportedError(
            f"A suffix_indicator with whitespace, {model.prefix!r}, needs no_pretokenization=True."
        )
    for token in filter(None, model.vocabulary):
        if not spaces.isdisjoint(token) and not _has_punctuation(token.removeprefix(model.prefix)):
            raise UnsupportedError(
                f"The token {token!r} holds whitespace, which makes tensorflow-text join words in "
                "a way that kerastok can't reproduce. Rename it to a token such as '[unused]', "
                "which changes the ids only of texts with that whitespace, or use BertTokenizer."
            )


def _refuse_tokens_across_indicator(model: WordPiece) -> None:
    """tensorflow-text gives up on a word like "##s" if no suffix token starts it.

    WordPiece would go on with "#", and could then finish with a token like "###s".
    """
    indicator, tokens = model.prefix, set(filter(None, model.vocabulary))

    def longest(start: str, text: str) -> int:
        return max((n for n in range(1, len(text) + 1) if start + text[:n] in tokens), default=0)

    taken = length = longest("", indicator)
    while length and taken < len(indicator):
        head = indicator + indicator[taken:]
        for token in sorted(token for token in tokens if token.startswith(head) and token != head):
            if not longest(indicator, rest := token.removeprefix(head)):
                raise UnsupportedError(
                    f"The token {token!r} is not supported in a vocabulary without "
                    f"{indicator + rest[0]!r}: kerastok can't reproduce what tensorflow-text does "
                    f"with the word {indicator + rest!r}. Add that token, or rename this one."
                )
        length = longest(indicator, indicator[taken:])
        taken += length
