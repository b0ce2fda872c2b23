"""WordPiece layers."""

from collections.abc import Callable, Iterable
from typing import Any

import keras

from kerastok.core.options import Length
from kerastok.definition import Definition
from kerastok.formats import families
from kerastok.formats.vocabulary import VocabularySource
from kerastok.layers import keras_internals
from kerastok.layers.learnable import LearnableTokenizer, token_list
from kerastok.registration import PACKAGE


class _WordPieceLayer(LearnableTokenizer):
    _read: Callable[..., Definition]

    def __init__(
        self,
        vocabulary: VocabularySource | None,
        options: dict[str, Any],
        definition: Definition | None = None,
        **kwargs: Any,
    ) -> None:
        if vocabulary is not None:
            definition = self._read(vocabulary, **options)
        super().__init__(definition, options, **kwargs)


@keras.saving.register_keras_serializable(PACKAGE)
class WordPieceTokenizer(_WordPieceLayer):
    """WordPiece after BERT's cleaning and splitting, with no template.

    Args:
        vocabulary: A list, a dict of ids or the path of a file; None to `adapt` later.
        lowercase: Whether text is lowercased.
        strip_accents: Whether accents are removed.
        split: Whether text is split at whitespace and punctuation. If not, a text is one word.
        split_on_cjk: Whether each Chinese character is a word.
        suffix_indicator: What starts the tokens that continue a word.
        oov_token: The token of a word that the vocabulary can't spell.
        special_tokens: Tokens that are never split.
        special_tokens_in_strings: Whether those are recognised in text.
        **kwargs: The options of `Tokenizer`.

    >>> WordPieceTokenizer(["[UNK]", "tea", "##pot"])(["teapot", "tea cup"])
    <tf.RaggedTensor [[1, 2],
     [1, 0]]>
    """

    _family = "word_piece"
    _read = staticmethod(families.word_piece_definition)

    def __init__(
        self,
        vocabulary: VocabularySource | None = None,
        sequence_length: Length = None,
        lowercase: bool = False,
        strip_accents: bool = False,
        split: bool = True,
        split_on_cjk: bool = True,
        suffix_indicator: str = "##",
        oov_token: str = "[UNK]",
        special_tokens: Iterable[str] | None = None,
        special_tokens_in_strings: bool = True,
        **kwargs: Any,
    ) -> None:
        options = {
            "lowercase": lowercase,
            "strip_accents": strip_accents,
            "split": split,
            "split_on_cjk": split_on_cjk,
            "suffix_indicator": suffix_indicator,
            "oov_token": oov_token,
            "special_tokens": token_list(special_tokens, "special_tokens"),
            "special_tokens_in_strings": special_tokens_in_strings,
        }
        super().__init__(vocabulary, options, sequence_length=sequence_length, **kwargs)


@keras.saving.register_keras_serializable(PACKAGE)
class BertTokenizer(_WordPieceLayer):
    """BERT's tokenizer, with its template `[CLS] … [SEP]`.

    Args:
        vocabulary: A list, a dict of ids or the path of a file; None to `adapt` later. It needs
            [PAD], [UNK], [CLS] and [SEP].
        lowercase: Lowercases and strips accents, as the uncased models do. By default the
            vocabulary tells, and `adapt` keeps the case.
        **kwargs: The options of `Tokenizer`.

    >>> vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "cafe"]
    >>> BertTokenizer(vocabulary, lowercase=True, sequence_length=4)("Café").numpy().tolist()
    [2, 4, 3, 0]
    """

    _family = "bert"
    _read = staticmethod(families.bert_definition)

    def __init__(
        self,
        vocabulary: VocabularySource | None = None,
        lowercase: bool | None = None,
        **kwargs: Any,
    ) -> None:
        judges = lowercase is None and vocabulary is not None
        # A stored subclassed model kept the case, unless its assets say that it was judged.
        if judges and keras_internals.is_loading_model():
            lowercase = False
        super().__init__(vocabulary, {"lowercase": lowercase}, **kwargs)
        self._has_changed = judges
