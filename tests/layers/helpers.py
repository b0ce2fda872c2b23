"""Small tokenizers of our own, their references, and the checks that every layer must pass."""

import functools
import json
import os
import subprocess
import sys
import textwrap

import keras
import numpy as np
import tensorflow as tf
import tokenizers
from tokenizers import decoders, models, normalizers, pre_tokenizers, processors

import kerastok
from kerastok.definition.alphabet import ALPHABET
from kerastok.graph.interface import ByteTexts
from tests.data import ROOT

PIECES = [
    *["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "tea", "##pot", "the", "cup", "##s", "cafe"],
    *["!", ",", "茶", *"abcde", *(f"##{letter}" for letter in "abcde")],
]
MERGES = ["t e", "te a", "Ġ t", "Ġ tea", "h e", "Ġt he", "p o", "po t", "c u", "cu p", "Ġ cup"]
# "!" comes first, as in GPT-2, so that the pad id is also a real token.
BYTE_TOKENS = [*sorted(ALPHABET), *(merge.replace(" ", "") for merge in MERGES)]
GPT2_TOKENS = [*BYTE_TOKENS, "<|endoftext|>"]
ROBERTA_TOKENS = ["<s>", "<pad>", "</s>", "<unk>", *BYTE_TOKENS, "<mask>"]

TEXTS = ["the teapot!", "", "Café cups, 茶 abcde", "tea"]


@functools.cache
def layer(family, engine="auto", **options):
    """Shared between tests, so not to be changed."""
    if family == "bert":
        return kerastok.BertTokenizer(PIECES, lowercase=True, engine=engine, **options)
    if family == "gpt2":
        return kerastok.GPT2Tokenizer(GPT2_TOKENS, MERGES, engine=engine, **options)
    return kerastok.RobertaTokenizer(ROBERTA_TOKENS, MERGES, engine=engine, **options)


def reference(family):
    """The same tokenizer as `layer`, made with `tokenizers`."""
    if family == "bert":
        made = tokenizers.Tokenizer(models.WordPiece(_ids(PIECES), unk_token="[UNK]"))
        made.normalizer = normalizers.BertNormalizer(lowercase=True)
        made.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        made.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
        made.decoder = decoders.WordPiece()
        made.add_special_tokens(PIECES[:5])
        return made
    tokens = GPT2_TOKENS if family == "gpt2" else ROBERTA_TOKENS
    made = tokenizers.Tokenizer(models.BPE(_ids(tokens), [tuple(m.split()) for m in MERGES]))
    made.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    made.decoder = decoders.ByteLevel()
    if family == "gpt2":
        made.add_special_tokens(["<|endoftext|>"])
    else:
        made.add_special_tokens([*tokens[:4], tokenizers.AddedToken("<mask>", lstrip=True)])
        made.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0), True, False)
    return made


def _ids(tokens):
    return {token: id for id, token in enumerate(tokens)}


def reference_ids(family, texts=TEXTS, length=None):
    made = reference(family)
    if length:
        made.enable_truncation(length)
        made.enable_padding(length=length, pad_id=int(family == "roberta"))
    return [encoding.ids for encoding in made.encode_batch(texts)]


def listed(value):
    if isinstance(value, dict):
        return {name: listed(item) for name, item in value.items()}
    if isinstance(value, tuple):
        return tuple(map(listed, value))
    return value.to_list() if isinstance(value, tf.RaggedTensor) else np.asarray(value).tolist()


def byte_texts(texts):
    encoded = [text.encode() for text in texts]
    return ByteTexts(
        tf.constant(np.frombuffer(b"".join(encoded), np.uint8)),
        tf.constant(np.cumsum([0, *map(len, encoded)]), tf.int32),
    )


def check_layer(tokenizer, texts, expected):
    """The layer gives `expected` when called, after a trip through JSON, and in `tf.data`."""
    assert listed(tokenizer(texts)) == expected
    assert listed(tokenizer.tokenize(tf.constant(texts))) == expected

    config = json.loads(json.dumps(tokenizer.get_config()))
    assert type(tokenizer).from_config(config).get_config() == config
    revived = keras.layers.deserialize(json.loads(json.dumps(keras.layers.serialize(tokenizer))))
    assert type(revived) is type(tokenizer)
    assert listed(revived(texts)) == expected

    dataset = tf.data.Dataset.from_tensor_slices(texts)
    assert [listed(ids) for ids in dataset.map(tokenizer, num_parallel_calls=2)] == expected
    assert [row for ids in dataset.batch(3).map(tokenizer) for row in listed(ids)] == expected


def classifier(tokenizer, *first):
    return keras.Sequential(
        [
            *first,
            tokenizer,
            kerastok.Embedding(tokenizer.vocabulary_size(), 4),
            keras.layers.GlobalAveragePooling1D(),
            keras.layers.Dense(1),
        ]
    )


def run_python(code, *arguments, **environment):
    """Runs `code` in a new process, and returns the JSON that it prints last."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)],
        env=os.environ | environment,
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout.splitlines()[-1])
