"""The cost of an eager call on one sentence, against an empty Keras layer's call.

python benchmarks/eager_call.py [--tokenizer HUB_ID_OR_PATH] [--rounds N] [--cpu-time]
"""

import argparse
import functools
import statistics
import time
import timeit

import keras
import tensorflow as tf

import kerastok

SENTENCE = "The quick brown fox jumps over the lazy dog, then stops for a cup of tea."
CALLS = 300


class Empty(keras.layers.Layer):
    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return inputs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokenizer", default="google-bert/bert-base-uncased")
    parser.add_argument("--rounds", type=int, default=31)
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine")
    arguments = parser.parse_args()

    ragged = kerastok.load(arguments.tokenizer, engine="native")
    dense = kerastok.Tokenizer(ragged.definition, sequence_length=128, engine="native")
    inputs = {
        "string tensor, shape (1,)": tf.constant([SENTENCE]),
        "string tensor, shape ()": tf.constant(SENTENCE),
        "Python list": [SENTENCE],
        "Python string": SENTENCE,
    }
    # A float tensor is the input that an empty layer takes fastest.
    calls = {"empty Keras layer": functools.partial(Empty(), tf.zeros([1]))}
    for output, tokenizer in (("ragged", ragged), ("padded to 128", dense)):
        for name, texts in inputs.items():
            calls[f"{name}, {output}"] = functools.partial(tokenizer, texts)

    timer = time.process_time if arguments.cpu_time else time.perf_counter
    times: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(arguments.rounds):
        for name, call in calls.items():
            times[name].append(timeit.timeit(call, timer=timer, number=CALLS) / CALLS)

    empty = statistics.median(times["empty Keras layer"])
    print("| call | µs | times the empty layer (goal: 2) |\n|---|---|---|")
    for name, samples in times.items():
        median = statistics.median(samples)
        print(f"| {name} | {median * 1e6:.0f} | {median / empty:.2f} |")


if __name__ == "__main__":
    main()
