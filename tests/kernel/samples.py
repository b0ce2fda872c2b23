"""Small tokenizers of our own that, between them, use every table the kernel reads."""

import io

import sentencepiece
from tokenizers import (
    AddedToken,
    Regex,
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)

from kerastok import formats
from kerastok.definition.alphabet import ALPHABET
from kerastok.formats.fast_bert import fast_bert_definition
from tests.data import TRICKY

PROSE = [
    "The kettle sang, and the tea was ready at 10:45; she'd poured it twice.",
    "Crème brûlée, naïve café: ﬁne ½ cups… お茶をどうぞ 한국 차 чай",
    "def pour(cups):\n    return [cup.fill() for cup in cups]\n\n",
    " ".join(TRICKY),
]


def _sentencepiece(**options):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(PROSE * 3),
        model_writer=model,
        vocab_size=400,
        hard_vocab_limit=False,
        byte_fallback=True,
        user_defined_symbols=["<cup>"],
        minloglevel=2,
        **options,
    )
    return formats.read(model.getvalue())


def _trained(model, trainer, **parts):
    tokenizer = Tokenizer(model)
    for name, part in parts.items():
        setattr(tokenizer, name, part)
    tokenizer.train_from_iterator(PROSE * 3, trainer)
    tokenizer.add_special_tokens([AddedToken("<cup>", lstrip=True, rstrip=True)])
    tokenizer.add_tokens([AddedToken("tea", single_word=True)])
    return formats.read(tokenizer.to_str().encode())


def definitions():
    unigram = _sentencepiece(model_type="unigram")
    options = {"vocab_size": 400, "special_tokens": ["[UNK]", "</s>"], "show_progress": False}
    byte_level = _trained(
        models.BPE(),
        trainers.BpeTrainer(initial_alphabet=list(ALPHABET), **options),
        normalizer=normalizers.NFC(),
        pre_tokenizer=pre_tokenizers.ByteLevel(),
        post_processor=processors.RobertaProcessing(("</s>", 1), ("[UNK]", 0)),
        decoder=decoders.ByteLevel(),
    )
    suffixed = _trained(
        models.BPE(unk_token="[UNK]", fuse_unk=True, end_of_word_suffix="</w>"),
        trainers.BpeTrainer(end_of_word_suffix="</w>", **options),
        normalizer=normalizers.Replace(Regex(r"\s+"), " "),
        pre_tokenizer=pre_tokenizers.Sequence(
            [pre_tokenizers.ByteLevel(), pre_tokenizers.Digits()]
        ),
        decoder=decoders.BPEDecoder(),
    )
    wordpiece = _trained(
        models.WordPiece(unk_token="[UNK]"),
        trainers.WordPieceTrainer(**options),
        normalizer=normalizers.BertNormalizer(),
        pre_tokenizer=pre_tokenizers.BertPreTokenizer(),
        decoder=decoders.WordPiece(),
    )
    charsmap = next(step.charsmap for step in unigram.normalizer if hasattr(step, "charsmap"))
    by_grapheme = _trained(
        models.Unigram(),
        trainers.UnigramTrainer(unk_token="[UNK]", **options),
        normalizer=normalizers.Precompiled(charsmap),
        pre_tokenizer=pre_tokenizers.Metaspace(prepend_scheme="first"),
        decoder=decoders.Metaspace(),
    )
    fast_bert = fast_bert_definition(
        list(wordpiece.model.vocabulary), lower_case_nfd_strip_accents=True
    )
    ranked = _sentencepiece(model_type="bpe", normalization_rule_name="identity")
    return [byte_level, suffixed, wordpiece, by_grapheme, fast_bert, unigram, ranked]
