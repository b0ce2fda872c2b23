"""The Keras layers."""

from kerastok.layers.byte_pair import BytePairTokenizer, GPT2Tokenizer, RobertaTokenizer
from kerastok.layers.detokenizer import Detokenizer
from kerastok.layers.embedding import Embedding
from kerastok.layers.fast_bert import FastBertTokenizer
from kerastok.layers.symbolic import PaddingMask
from kerastok.layers.tokenizer import Tokenizer, load
from kerastok.layers.word_piece import BertTokenizer, WordPieceTokenizer

__all__ = [
    "BertTokenizer",
    "BytePairTokenizer",
    "Detokenizer",
    "Embedding",
    "FastBertTokenizer",
    "GPT2Tokenizer",
    "PaddingMask",
    "RobertaTokenizer",
    "Tokenizer",
    "WordPieceTokenizer",
    "load",
]
