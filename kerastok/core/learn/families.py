"""Learns a whole definition, like that of one of the named layers."""

import inspect
from typing import Any

from kerastok.core.inputs import iterate_texts
from kerastok.core.learn.vocabularies import learn_byte_pairs, learn_wordpiece
from kerastok.definition import Definition
from kerastok.definition.alphabet import ALPHABET
from kerastok.errors import check_choice, check_count
from kerastok.formats import families

_WORD_PIECE: dict[str, Any] = {
    "bert": families.bert_definition,
    "word_piece": families.word_piece_definition,
}
_BYTE_PAIR: dict[str, Any] = {
    "gpt2": families.gpt2_definition,
    "roberta": families.roberta_definition,
    "byte_pair": families.byte_pair_definition,
}


def learn(like: str, data: Any, size: int, verbose: bool, options: dict[str, Any]) -> Definition:
    """`options` are those of the family's definition.

    >>> learn("gpt2", ["tea teas"], 259, False, {}).vocabulary()[-2:]
    ('ea', 'tea')
    """
    check_choice("like", like, [*_BYTE_PAIR, *_WORD_PIECE])
    check_count("vocabulary_size", size, 1)
    _check_options(like, options)
    if isinstance(data, str | bytes):
        raise TypeError(
            "data must be a collection of texts, not one string. For a file, pass its lines."
        )
    reserved = list(dict.fromkeys(_reserved_tokens(like, options)))
    given = iterate_texts(data), int(size), reserved
    # A definition with nothing learned yet says how texts are split into words.
    if like in _BYTE_PAIR:
        empty = _BYTE_PAIR[like]([*dict.fromkeys([*reserved, *ALPHABET])], [], **options)
        learned = learn_byte_pairs(*given, empty.splitter, verbose, added_tokens=empty.added_tokens)
        return _BYTE_PAIR[like](*learned, **options)
    options = options | {"lowercase": bool(options.get("lowercase"))}
    empty = _WORD_PIECE[like](reserved, **options)
    steps, prefix = (empty.normalizer, empty.splitter), empty.model.prefix
    tokens = learn_wordpiece(*given, *steps, prefix, verbose, added_tokens=empty.added_tokens)
    return _WORD_PIECE[like](tokens, **options)


def _check_options(like: str, options: dict[str, Any]) -> None:
    parameters = inspect.signature((_BYTE_PAIR | _WORD_PIECE)[like]).parameters.values()
    known = [one.name for one in parameters if one.kind is one.KEYWORD_ONLY]
    if unknown := options.keys() - known:
        raise TypeError(
            f"learn takes no option {min(unknown)!r} with like={like!r}. It takes "
            f"{', '.join(known)}, and those of every tokenizer, such as sequence_length. For those "
            "of load, such as prefix, load the result: Codec.load(learned.to_bytes(), prefix=...)."
        )


def _reserved_tokens(like: str, options: dict[str, Any]) -> list[str]:
    def listed(option: str) -> list[str]:
        return families.token_list(options.get(option), option)

    return {
        "gpt2": [families.END_OF_TEXT],
        "roberta": [*families.ROBERTA_TOKENS, "<unk>", "<mask>"],
        "byte_pair": listed("unsplittable_tokens"),
        "bert": [*families.BERT_TOKENS, "[MASK]"],
        "word_piece": ["[PAD]", options.get("oov_token", "[UNK]"), *listed("special_tokens")],
    }[like]
