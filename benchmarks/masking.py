"""What MaskedLM adds to the tokenizing before it, on one core; and keras-hub, if installed.

usage: python benchmarks/masking.py corpus/english.jsonl
"""

import importlib.util
import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

import kerastok

# Texts in a batch, characters in a text, and the length of a row.
SHAPES = [(1, 500, 128), (32, 150, 128), (32, 500, 128), (256, 500, 128), (64, 2200, 512)]
FIELDS = ["token_ids", "padding_mask", "segment_ids"]
ROUNDS = 5

Step = Callable[[Any], Any]


def eagerly(step: Step, batches: list[list[str]]) -> Callable[[], Any]:
    return lambda: [step(batch) and None for batch in batches]


def in_dataset(step: Step, batches: list[list[str]]) -> Callable[[], Any]:
    # Only the last batch is fetched, since fetching takes longer than what is measured.
    dataset = tf.data.Dataset.from_tensor_slices(np.array(batches, object)).map(step)
    return dataset.skip(len(batches) - 1).get_single_element


def best_times(runs: dict[str, Callable[[], Any]]) -> dict[str, float]:
    """The runs take turns, so that a busy moment harms them alike."""
    best = dict.fromkeys(runs, float("inf"))
    for _ in range(ROUNDS):
        for name, run in runs.items():
            start = time.process_time()
            run()
            best[name] = min(best[name], time.process_time() - start)
    return best


def steps_of(tokenizer: Any) -> dict[str, Step]:
    return {
        "tokenize": lambda texts: tokenizer(texts, fields=FIELDS),
        "tokens": kerastok.MaskedLM(tokenizer),
        "tokenize words": lambda texts: tokenizer(texts, fields=[*FIELDS, "word_ids"]),
        "words": kerastok.MaskedLM(tokenizer, whole_words=True),
    }


def keras_hub_step(tokenizer: Any) -> Step:
    import keras_hub

    generator = keras_hub.layers.MaskedLMMaskGenerator(
        tokenizer.vocabulary_size(),
        0.15,
        tokenizer.mask_token_id,
        round(0.15 * tokenizer.sequence_length),
        tokenizer.special_token_ids,
    )
    return lambda texts: generator(tokenizer(texts, fields=FIELDS)["token_ids"] + 0)


def main(corpus: str) -> None:
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    text = " ".join(json.loads(line)["text"] for line in Path(corpus).read_bytes().splitlines())

    print("Masking's time as a share of the tokenizing before it.")
    print("| batch | call | tokenizing | tokens | whole words | keras-hub |")
    for count, size, length in SHAPES:
        tokenizer = kerastok.load("google-bert/bert-base-uncased", sequence_length=length)
        texts = [text[at : at + size] for at in range(0, min(2000 * count * size, 4_000_000), size)]
        batches = [texts[at : at + count] for at in range(0, len(texts) - count + 1, count)]
        for name, runner in {"eager": eagerly, "tf.data": in_dataset}.items():
            runs = {key: runner(step, batches) for key, step in steps_of(tokenizer).items()}
            few = batches[: max(len(batches) // 20, 2)]
            if importlib.util.find_spec("keras_hub") and runner is in_dataset:
                runs["peer"] = runner(keras_hub_step(tokenizer), few)
            times = best_times(runs)
            each = times["tokenize"] / len(batches)
            peer = f"{times['peer'] / len(few) / each - 1:.0f}" if "peer" in times else ""
            print(
                f"| {count} × {length}, {size} characters | {name} | {each * 1e6:.0f} µs "
                f"| {times['tokens'] / times['tokenize'] - 1:.2f} "
                f"| {times['words'] / times['tokenize words'] - 1:.2f} | {peer} |"
            )


if __name__ == "__main__":
    main(sys.argv[1])
