"""Trains a small model to spell numbers, and generates with it from a .tflite file.

Usage: python examples/text_to_text.py speller.tflite
"""

import sys

import keras
import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter

import kerastok

WORDS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
DIGITS = [f"{prefix}{digit}" for prefix in ("", "##") for digit in range(10)]
FIELDS = ["token_ids", "padding_mask"]
WIDTH = 64


def trained_generator(tokenizer: kerastok.Tokenizer) -> keras.Model:
    """From a text and the ids written so far, to one more id and the text of them all."""
    size = tokenizer.vocabulary_size()
    text = keras.Input((), dtype="string", name="text")
    written = keras.Input((None,), dtype="int32", name="written")
    meaning = keras.layers.GRU(WIDTH)(kerastok.Embedding(size, WIDTH)(tokenizer(text)))
    vectors = kerastok.Embedding(size, WIDTH, padded=False)(written)
    states = keras.layers.GRU(WIDTH, return_sequences=True)(vectors, initial_state=meaning)
    scores = keras.layers.Dense(size)(states)

    numbers = [str(number) for limit in (10, 100, 1000) for number in np.arange(1000) % limit]
    spelled = [" ".join(WORDS[int(digit)] for digit in number) for number in numbers]
    ids, mask = tokenizer(spelled, fields=FIELDS).values()
    model = keras.Model([text, written], scores)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(0.01), loss)
    inputs, weights = [tf.constant(numbers), ids[:, :-1]], tf.cast(mask[:, 1:], "float32")
    model.fit(inputs, ids[:, 1:], sample_weight=weights, batch_size=64, epochs=8, verbose=2)

    longer = keras.ops.concatenate([written, keras.ops.argmax(scores[:, -1:], axis=-1)], axis=1)
    outputs = {"written": longer, "answer": kerastok.Detokenizer(tokenizer)(longer)}
    return keras.Model([text, written], outputs)


def generate(path: str, text: str, start_id: int, end_id: int) -> str:
    """What an app does. It needs only LiteRT."""
    step = Interpreter(path).get_signature_runner("predict")
    data, written = np.frombuffer(text.encode(), np.uint8), np.array([[start_id]], np.int32)
    for _ in range(16):
        outputs = step(text=data, written=written)
        written = outputs["written"]
        if written[0, -1] == end_id:
            break
    return outputs["answer"].tobytes().decode()


def main(path: str) -> None:
    keras.utils.set_random_seed(0)
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *DIGITS, *WORDS]
    tokenizer = kerastok.BertTokenizer(vocabulary, lowercase=True, sequence_length=5)
    kerastok.export_tflite(trained_generator(tokenizer), path)
    start_id, end_id = map(tokenizer.token_to_id, ["[CLS]", "[SEP]"])
    for text in ("7", "42", "901"):
        print(text, "->", generate(str(path), text, start_id, end_id))


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "speller.tflite")
