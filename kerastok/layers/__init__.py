"""The Keras layers."""

from kerastok.layers.byte_pair import BytePairTokenizer, GPT2Tokenizer, RobertaTokenizer
from kerastok.layers.detokenizer import Detokenizer
from kerastok.layers.embedding import Embedding
from kerastok.layers.fast_bert import FastBertTokenizer
from kerastok.layers.keras_hub import KerasHubTokenizer
from kerastok.layers.labels import align_labels
from kerastok.layers.masked_lm import MaskedLM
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
    "KerasHubTokenizer",
    "MaskedLM",
    "PaddingMask",
    "RobertaTokenizer",
    "Tokenizer",
    "WordPieceTokenizer",
    "align_labels",
    "load",
]
