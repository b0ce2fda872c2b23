"""The definitions of the named layers, from vocabularies as lists, dicts or paths."""

import dataclasses
import itertools
import warnings
from collections.abc import Iterable, Mapping

from kerastok.compile.models import merge_ids
from kerastok.definition import (
    BPE,
    AddedToken,
    BertNormalize,
    ByteLevel,
    DecodeByteLevel,
    DecodeWordPiece,
    Definition,
    NumberedMerges,
    Vocabulary,
    WordPiece,
)
from kerastok.definition.alphabet import ALPHABET, UTF8_BYTES
from kerastok.errors import TokenizerError
from kerastok.formats import parts
from kerastok.formats.vocabulary import (
    Merges,
    MergesSource,
    VocabularySource,
    read_merges,
    read_vocabulary,
    token_ids,
    token_list,
)

END_OF_TEXT = "<|endoftext|>"
BERT_TOKENS = ("[PAD]", "[UNK]", "[CLS]", "[SEP]")
ROBERTA_TOKENS = ("<s>", "<pad>", "</s>")

# More strays than this are no toy and no handful of special tokens, but another model's file.
_MAX_STRAY_MERGES = 100
_MAX_STRAY_TOKENS = 2000
_UNCASED_SHARE, _CASED_SHARE = 0.01, 0.1  # of words with a capital; between them, ask
_FEW_LETTERS = 20  # less than an alphabet
_USERS_CALL = 6  # the stack level of the line that makes a layer


def word_piece_definition(
    vocabulary: VocabularySource,
    *,
    lowercase: bool | None = False,
    strip_accents: bool = False,
    split: bool = True,
    split_on_cjk: bool = True,
    suffix_indicator: str = "##",
    oov_token: str = "[UNK]",
    special_tokens: Iterable[str] | None = None,
    special_tokens_in_strings: bool = True,
) -> Definition:
    """WordPiece after BERT's cleaning and splitting, with no template."""
    tokens = read_vocabulary(vocabulary)
    lowercase = is_uncased(tokens) if lowercase is None else lowercase
    ids = token_ids(tokens)
    special = token_list(special_tokens, "special_tokens")
    _require(ids, [oov_token], "WordPiece", "Add it, or name your unknown token with `oov_token`.")
    _require(ids, special, "`special_tokens`", "Add it, or take it out of `special_tokens`.")
    normalize = BertNormalize(
        space_cjk=bool(split and split_on_cjk),
        strip_accents=bool(strip_accents),
        lowercase=bool(lowercase),
    )
    definition = Definition(
        WordPiece(tokens, ids[oov_token], prefix=suffix_indicator),
        _added(ids, [oov_token, *special], matched=bool(special_tokens_in_strings)),
        normalizer=(normalize,),
        splitter=parts.BERT_SPLITTER if split else (),
        decoder=(DecodeWordPiece(suffix_indicator),),
    )
    return parts.with_marker_ids(definition, pad=ids.get("[PAD]"))


def is_uncased(vocabulary: Vocabulary) -> bool:
    """Judges by the share of words with a capital, and by the single letters that spell the rest.

    Cased BERT has a capital in a third of its words. A few names added to uncased BERT change
    nothing. Tokens in brackets, such as [UNK], are not words.

    >>> is_uncased(("[UNK]", "tea")), is_uncased(("[UNK]", "tea", "Tea"))
    (True, False)
    """
    words = [token for token in vocabulary if token and token[0] not in "[<"]
    capitalized = [word for word in words if word != word.lower()]
    share = len(capitalized) / max(len(capitalized) + sum(map(str.islower, words)), 1)
    letters = {word for word in words if len(word) == 1 and word.islower()}
    capitals = sum(word.lower() in letters for word in capitalized)
    has_letters, has_capitals = len(letters) >= _FEW_LETTERS, capitals >= _FEW_LETTERS
    if share <= _UNCASED_SHARE and not has_capitals:
        return True
    if share >= _CASED_SHARE and (has_capitals or not has_letters):
        return False
    raise TokenizerError(
        f"It is unclear whether this vocabulary is cased: {share:.1%} of its words have a capital, "
        f"such as {capitalized[-1]!r}. Pass lowercase=True or lowercase=False."
    )


def bert_definition(vocabulary: VocabularySource, *, lowercase: bool | None = None) -> Definition:
    """With `lowercase=None`, `is_uncased` decides. The result's normalizer tells what it chose.

    >>> bert_definition(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "tea"]).normalizer[0].lowercase
    True
    """
    tokens = _required_vocabulary(vocabulary, BERT_TOKENS, "BERT", "WordPieceTokenizer")
    lowercase = is_uncased(tokens) if lowercase is None else lowercase
    plain = word_piece_definition(tokens, lowercase=lowercase, strip_accents=lowercase)
    ids = token_ids(plain.model.vocabulary)
    definition = dataclasses.replace(
        plain,
        added_tokens=_added(ids, [*BERT_TOKENS, "[MASK]"]),
        template=parts.bert_template(ids["[CLS]"], ids["[SEP]"]),
    )
    return parts.with_marker_ids(definition)


def byte_pair_definition(
    vocabulary: VocabularySource,
    merges: MergesSource,
    *,
    unsplittable_tokens: Iterable[str] | None = None,
    add_prefix_space: bool = False,
) -> Definition:
    """Byte-level BPE after GPT-2's split, with no template."""
    return _byte_pair(read_vocabulary(vocabulary), merges, unsplittable_tokens, add_prefix_space)


def gpt2_definition(
    vocabulary: VocabularySource, merges: MergesSource, *, add_prefix_space: bool = False
) -> Definition:
    """
    >>> gpt2_definition([*ALPHABET, "te", "<|endoftext|>"], ["t e"]).start_token_id
    257
    """
    tokens = _required_vocabulary(vocabulary, [END_OF_TEXT], "GPT-2", "BytePairTokenizer")
    return _byte_pair(tokens, merges, [END_OF_TEXT], add_prefix_space)


def roberta_definition(
    vocabulary: VocabularySource, merges: MergesSource, *, add_prefix_space: bool = False
) -> Definition:
    tokens = _required_vocabulary(vocabulary, ROBERTA_TOKENS, "RoBERTa", "BytePairTokenizer")
    special = [*ROBERTA_TOKENS, *(token for token in ("<unk>", "<mask>") if token in tokens)]
    plain = _byte_pair(tokens, merges, special, add_prefix_space)
    ids = {token.text: token.id for token in plain.added_tokens}
    return dataclasses.replace(
        plain,
        # The mask stands for a word with the space before it.
        added_tokens=tuple(
            dataclasses.replace(token, lstrip=token.text == "<mask>")
            for token in plain.added_tokens
        ),
        template=parts.roberta_template(ids["<s>"], ids["</s>"], True, bool(add_prefix_space)),
    )


def _byte_pair(
    tokens: Vocabulary, merges: MergesSource, special: Iterable[str] | None, add_prefix_space: bool
) -> Definition:
    ids = token_ids(tokens)
    pairs = read_merges(merges)
    special = token_list(special, "unsplittable_tokens")
    _require(ids, special, "`unsplittable_tokens`", "Add it, or take it out of that list.")
    missing_bytes = sum(ALPHABET[byte] not in ids for byte in UTF8_BYTES)
    if missing_bytes:
        model = _partial_model(tokens, ids, pairs, missing_bytes)
    else:
        model = whole_model(tokens, pairs)
        _warn_of_unmade_tokens(len(ids) - len(ALPHABET) - len(special), pairs)
    definition = Definition(
        model,
        _added(ids, special),
        splitter=(ByteLevel(add_prefix_space=bool(add_prefix_space)),),
        decoder=(DecodeByteLevel(),),
    )
    return parts.with_marker_ids(definition)


def whole_model(tokens: Vocabulary, merges: Merges) -> BPE:
    """As `tokenizers` makes it: merges need their tokens, and a byte with none is dropped."""
    return BPE(tokens, NumberedMerges(tokens, merge_ids(merges, token_ids(tokens))))


def _partial_model(tokens: Vocabulary, ids: dict[str, int], merges: Merges, missing: int) -> BPE:
    """A toy vocabulary needs neither the single bytes nor the steps on the way to its tokens."""
    made = [left + right for left, right in merges]
    strays = set(made).difference(ids, itertools.chain.from_iterable(merges))
    if len(strays) > _MAX_STRAY_MERGES or ids.keys().isdisjoint(made):
        merge_ids(merges, ids)  # says what is missing
    unknown = next((token for token in ("<unk>", "[UNK]") if token in ids), None)
    if unknown:
        model = BPE(tokens, merges, unknown_id=ids[unknown], keep_missing=True)
        outcome = f"gets the id of {unknown}"
    elif ids.keys() >= {*made, *itertools.chain.from_iterable(merges)}:
        model, outcome = BPE(tokens, merges), "is dropped, as `tokenizers` drops it"
    else:
        model = BPE((*tokens, "<unk>"), merges, unknown_id=len(tokens), keep_missing=True)
        outcome = f"gets the id {len(tokens)}, of a new token <unk>"
    warnings.warn(
        f"The vocabulary doesn't cover all bytes: {missing} have no token. A piece of text that "
        f"it lacks {outcome}.",
        stacklevel=_USERS_CALL,
    )
    return model


def _warn_of_unmade_tokens(token_count: int, merges: Merges) -> None:
    if token_count - len(merges) > _MAX_STRAY_TOKENS:
        warnings.warn(
            f"The vocabulary and the merges may not belong together: {len(merges):,} merges can't "
            f"make its {token_count:,} longer tokens. Check that the merges aren't cut short.",
            stacklevel=_USERS_CALL,
        )


def _required_vocabulary(
    source: VocabularySource, required: Iterable[str], model: str, plain_layer: str
) -> Vocabulary:
    tokens = read_vocabulary(source)
    remedy = f"Add it to the vocabulary, or use {plain_layer}, which doesn't need it."
    _require(token_ids(tokens), required, model, remedy)
    return tokens


def _require(ids: Mapping[str, int], tokens: Iterable[str], user: str, remedy: str) -> None:
    for token in tokens:
        if token not in ids:
            raise TokenizerError(f"The vocabulary lacks {token!r}, which {user} needs. {remedy}")


def _added(
    ids: Mapping[str, int], texts: Iterable[str], matched: bool = True
) -> tuple[AddedToken, ...]:
    present = sorted({text for text in texts if text in ids}, key=ids.__getitem__)
    return tuple(AddedToken(text, ids[text], matched=matched) for text in present)
