"""Two cores against one, the cost of offsets, detokenizing, and the caches' memory."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from speed_tools import in_batches, read_corpus, tiktoken_encoding

MODELS = {"GPT-2": "openai-community/gpt2", "BERT": "google-bert/bert-base-uncased"}
CORPORA = ["english", "multi", "code"]


def seconds(action: Callable[[Any], Any], inputs: list[Any]) -> float:
    start = time.perf_counter()
    for item in inputs:
        action(item)
    return time.perf_counter() - start


def traced(method: Callable[[Any], Any], example: Any) -> Callable[[Any], Any]:
    import tensorflow as tf

    function = tf.function(method, input_signature=[tf.TensorSpec([None], tf.string)])
    function(example)
    return function


def one_round(path: str, texts: list[bytes]) -> dict[str, float]:
    """Seconds for each job, each with a new tokenizer."""
    import tensorflow as tf

    import kerastok

    def new() -> Any:
        return kerastok.load(path, add_special_tokens=False)

    def new_codec() -> Any:
        return kerastok.Codec.load(path, add_special_tokens=False)

    document = b"".join(texts)
    batches, dot = list(map(tf.constant, in_batches(texts))), tf.constant(["."])
    dataset = tf.data.Dataset.from_tensor_slices(texts).batch(256)
    mapped = dataset.map(new(), num_parallel_calls=len(os.sched_getaffinity(0))).prefetch(4)
    times = {
        "tf.data": seconds(list, [iter(mapped.map(lambda ids: tf.size(ids.flat_values)))]),
        "one batch": seconds(traced(new(), dot), [tf.constant(texts)]),
        "one document": seconds(traced(new(), dot), [tf.constant([document])]),
        "Codec, one batch": seconds(new_codec().tokenize, [texts]),
        "Codec, batches of 256": seconds(new_codec().tokenize, in_batches(texts)),
        "Codec, one document with offsets": seconds(new_codec().tokenize_with_offsets, [document]),
        "ids": seconds(traced(new(), dot), batches),
        "offsets": seconds(traced(new().tokenize_with_offsets, dot), batches),
    }
    if "gpt2" in path:
        layer, encoding = new(), tiktoken_encoding(path)
        ids = list(map(layer, batches))
        decode = tf.function(
            layer.detokenize, input_signature=[tf.RaggedTensorSpec([None, None], tf.int32)]
        )
        decode(ids[0])
        times["detokenize"] = seconds(decode, ids)
        times["tiktoken"] = seconds(encoding.decode_bytes, [r for b in ids for r in b.to_list()])
    return times


def serve(corpus: Path) -> None:
    texts = [text for name in CORPORA for text in read_corpus(corpus / f"{name}.jsonl")]
    for line in sys.stdin:
        print(json.dumps(one_round(line.strip(), texts)), flush=True)


def compare_cores(corpus: Path, rounds: int) -> None:
    cores = sorted(os.sched_getaffinity(0))
    command = [sys.executable, __file__, "--corpus", str(corpus), "--serve"]
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    servers: list[Any] = [
        subprocess.Popen(["taskset", "-c", ",".join(map(str, cores[-count:])), *command], **pipes)
        for count in (1, 2)
    ]

    def ask(server: Any, path: str) -> dict[str, float]:
        print(path, file=server.stdin, flush=True)
        return json.loads(server.stdout.readline())

    print("| tokenizer | measure | ratio |\n|---|---|--:|")
    for name, repository in MODELS.items():
        path = hf_hub_download(repository, "tokenizer.json")
        results = [[ask(server, path) for server in servers] for _ in range(rounds)]
        rows = [
            (f"two cores over one, {job}", [one[job] / two[job] for one, two in results])
            for job in results[0][0]
            if job not in ("ids", "offsets", "detokenize", "tiktoken")
        ]
        alone = [one for one, _ in results]
        rows.append(("time with offsets", [t["offsets"] / t["ids"] for t in alone]))
        if "tiktoken" in alone[0]:
            gains = [t["tiktoken"] / t["detokenize"] for t in alone]
            rows.append(("detokenizing speed over tiktoken's", gains))
        for measure, ratios in rows:
            print(f"| {name} | {measure} | {statistics.median(ratios):.2f}x |", flush=True)


def watch_memory() -> None:
    import kerastok

    codec = kerastok.Codec.load(MODELS["GPT-2"])
    print("\n| distinct words | resident memory, MB |\n|--:|--:|")
    for start in range(0, 10_000_000, 50_000):
        # Each number, scrambled and written in eight letters, is a word that was not seen before.
        numbers = np.arange(start, start + 50_000) * 2_654_435_761 % 26**8
        words = np.full((50_000, 9), ord(" "), np.uint8)
        words[:, 1:] = numbers[:, None] // 26 ** np.arange(8) % 26 + ord("a")
        codec.tokenize([row.tobytes() for row in words.reshape(250, -1)])
        if (seen := start + 50_000) in (50_000, 1_000_000, 5_000_000, 10_000_000):
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            print(f"| {seen:,} | {pages * os.sysconf('SC_PAGE_SIZE') / 1e6:.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, default=Path("corpus"))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.serve:
        return serve(arguments.corpus)
    compare_cores(arguments.corpus, arguments.rounds)
    return watch_memory()


if __name__ == "__main__":
    main()
