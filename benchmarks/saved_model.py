"""Exported tokenizers as SavedModels, beside tensorflow-text's BERT and its custom ops.

    python benchmarks/saved_model.py [HUB_ID ...]

Each gives 128 ids a text through its serving signature, on one core. Times are CPU times: medians
of rounds in which the models take turns. It needs english.jsonl in the folder $KERASTOK_CORPUS.
"""

import argparse
import json
import os
import random
import re
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

import numpy as np
import tensorflow as tf
from huggingface_hub import hf_hub_download

import kerastok

BERT = "google-bert/bert-base-uncased"
LENGTH = 128

Call = Callable[[Any], Any]


def save(tokenize: Call, folder: Path, owner: Any = None) -> None:
    module = tf.Module()
    module.owner = owner
    module.run = tf.function(
        lambda texts: {"ids": tokenize(texts)}, [tf.TensorSpec([None], tf.string)], autograph=False
    )
    tf.saved_model.save(module, folder, module.run)


def loaded(folder: Path) -> Call:
    model = tf.saved_model.load(folder)
    return lambda texts: model.signatures["serving_default"](texts=texts)["ids"]


def served(tokenize: Call, owner: Any = None) -> Call:
    """`tokenize` as a server has it: saved, and loaded again."""
    with tempfile.TemporaryDirectory() as folder:
        save(tokenize, Path(folder), owner)
        return loaded(Path(folder))


def tensorflow_text_bert() -> Call:
    import tensorflow_text

    vocabulary = Path(hf_hub_download(BERT, "vocab.txt")).read_text().split("\n")[:-1]
    tokenizer = tensorflow_text.FastBertTokenizer(
        vocabulary, token_out_type=tf.int32, lower_case_nfd_strip_accents=True
    )

    def tokenize(texts: tf.Tensor) -> tf.Tensor:
        start, end = (tf.fill([tf.size(texts), 1], vocabulary.index(t)) for t in ("[CLS]", "[SEP]"))
        ids = tokenizer.tokenize(texts)[:, : LENGTH - 2]
        return tf.concat([start, ids, end], 1).to_tensor(shape=[None, LENGTH])

    return served(tokenize, tokenizer)


def english() -> list[str]:
    path = Path(os.environ.get("KERASTOK_CORPUS", "corpus"), "english.jsonl")
    documents = [json.loads(line)["text"] for line in path.read_bytes().splitlines()]
    random.Random(1).shuffle(documents)
    return documents


def workloads() -> dict[str, list[tf.Tensor]]:
    documents = english()
    found = (s for text in documents for s in re.split(r"(?<=[.!?]) ", " ".join(text.split())))
    sentences = random.Random(1).sample([s for s in found if 40 <= len(s) <= 200], 9600)

    def batches(texts: list[str], size: int, count: int) -> list[tf.Tensor]:
        return [tf.constant(texts[start : start + size]) for start in range(0, size * count, size)]

    return {
        "documents, 32 a call": batches(documents, 32, 30),
        "sentences, 32 a call": batches(sentences, 32, 300),
        "one sentence": batches(sentences, 1, 1000),
    }


def seconds(calls: Sequence[Call], inputs: Sequence[Any], rounds: int) -> list[float]:
    """Each call's time for one input. A first round warms them up."""

    def timed(call: Call) -> float:
        start = time.process_time()
        for given in inputs:
            call(given)
        return (time.process_time() - start) / len(inputs)

    times = [[timed(call) for call in calls] for _ in range(rounds + 1)]
    return [statistics.median(column) for column in zip(*times[1:], strict=True)]


def on_one_core() -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", default=[BERT, "openai-community/gpt2"])
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    on_one_core()
    layers = [kerastok.load(model, sequence_length=LENGTH) for model in arguments.models]
    calls, loads = [tensorflow_text_bert(), *map(served, layers)], workloads()
    for layer, call in zip(layers, calls[1:], strict=True):
        if not all(np.array_equal(call(b), layer(b)) for inputs in loads.values() for b in inputs):
            raise SystemExit("A SavedModel's ids differ from its layer's.")
    columns = [seconds(calls, inputs, arguments.rounds) for inputs in loads.values()]
    print(f"| share of tensorflow-text's speed | {' | '.join(loads)} |\n{'|---' * 4}|")
    for row, name in enumerate(["tensorflow-text's BERT", *arguments.models]):
        cells = (f"{times[0] / times[row]:.2f} ({times[row] * 1000:.2f} ms)" for times in columns)
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
