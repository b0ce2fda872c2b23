"""Keras layers that turn text into exactly the token ids a model was trained on.

Names are imported on first use, so that a Codec and the command never load TensorFlow.
"""

import importlib
from typing import TYPE_CHECKING, Any

from kerastok import keras_hub_import  # noqa: F401 (for installs that run no .pth file)
from kerastok.errors import TokenizerError, UnsupportedError
from kerastok.registration import LAYER_NAMES, register_when_keras_loads

if TYPE_CHECKING:
    from kerastok.core.codec import Codec
    from kerastok.dataset import TokenSource, tokenize_dataset
    from kerastok.dataset.reading import read_tokens
    from kerastok.export.tflite import export_tflite
    from kerastok.layers import (
        BertTokenizer,
        BytePairTokenizer,
        Detokenizer,
        Embedding,
        FastBertTokenizer,
        GPT2Tokenizer,
        MaskedLM,
        RobertaTokenizer,
        Tokenizer,
        WordPieceTokenizer,
        align_labels,
        load,
    )
    from kerastok.layers.packing import pack

__all__ = [
    "BertTokenizer",
    "BytePairTokenizer",
    "Codec",
    "Detokenizer",
    "Embedding",
    "FastBertTokenizer",
    "GPT2Tokenizer",
    "MaskedLM",
    "RobertaTokenizer",
    "TokenSource",
    "Tokenizer",
    "TokenizerError",
    "UnsupportedError",
    "WordPieceTokenizer",
    "align_labels",
    "export_tflite",
    "load",
    "pack",
    "read_tokens",
    "tokenize_dataset",
]

_MODULES = {
    **dict.fromkeys((*LAYER_NAMES, "MaskedLM", "align_labels", "load"), "kerastok.layers"),
    "Codec": "kerastok.core.codec",
    "TokenSource": "kerastok.dataset",
    "export_tflite": "kerastok.export.tflite",
    "pack": "kerastok.layers.packing",
    "read_tokens": "kerastok.dataset.reading",
    "tokenize_dataset": "kerastok.dataset",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'kerastok' has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__


register_when_keras_loads()
