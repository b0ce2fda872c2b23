"""Each call that users make, through each interface, beside its peer, on one core.

python benchmarks/calls.py [--corpus FILE] [--rounds N] [inputs | codec | keras | start ...]
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import tokenizers
from huggingface_hub import hf_hub_download

import kerastok

BERT, GPT2 = "google-bert/bert-base-uncased", "openai-community/gpt2"
FIELDS = ("token_ids", "padding_mask", "segment_ids")

# A name, our call, the peer's name, its call, and the inputs that each is called on in turn.
Case = tuple[str, Callable[[Any], Any], str, Callable[[Any], Any], list[Any]]


class Texts:
    def __init__(self, corpus: Path) -> None:
        self.documents = [json.loads(line)["text"] for line in corpus.read_bytes().splitlines()]
        parts = (re.split(r"(?<=[.!?])\s+", document) for document in self.documents)
        self.sentences = [text for texts in parts for text in texts if 20 <= len(text) <= 400]


def batches(items: list[Any], size: int, count: int) -> list[list[Any]]:
    return [items[at : at + size] for at in range(0, size * count, size)]


def file_of(name: str) -> str:
    return hf_hub_download(name, "tokenizer.json")


def library(name: str, length: int | None = None, **truncation: Any) -> Any:
    made = tokenizers.Tokenizer.from_file(file_of(name))
    if length:
        made.enable_truncation(length, **truncation)
        made.enable_padding(length=length)
    return made


def model_inputs(texts: Texts) -> Iterator[Case]:
    """BERT's three fields at length 128."""
    import nanotoken
    import tensorflow as tf

    layer = kerastok.load(file_of(BERT), 128)
    peer = nanotoken.Tokenizer(os.path.dirname(hf_hub_download(BERT, "tokenizer_config.json")))

    def padded(batch: list[str]) -> Any:
        return peer.encode_batch_padded(batch, max_length=128, padding="max_length")

    for kind, size, count in ("sentences", 32, 400), ("sentences", 256, 50), ("documents", 32, 50):
        inputs = batches(getattr(texts, kind), size, count)
        assert (layer.codec.encode(inputs[0])["token_ids"] == padded(inputs[0])["input_ids"]).all()
        for name, own in ("Codec", layer.codec), ("layer", layer):
            label = f"{name}.encode, {size} {kind}"
            yield (
                label,
                lambda x, own=own: own.encode(x, fields=FIELDS),
                "nanotoken",
                padded,
                inputs,
            )

    # The same texts and the same number of tokens on both sides.
    ragged, halves = (
        kerastok.load(file_of(BERT)),
        [texts.sentences[:25600], texts.sentences[25600:51200]],
    )
    for size in (32, 256):
        pairs = tf.data.Dataset.from_tensor_slices(tuple(halves)).batch(size).cache()
        joined = pairs.map(lambda a, b: tf.concat([a, b], 0)).cache()
        ours, plain = pairs.map(layer), joined.map(ragged)
        yield (
            f"tf.data, {size} padded pairs",
            lambda _, d=ours: drain(d),
            "ragged ids",
            lambda _, d=plain: drain(d),
            [None],
        )


def drain(dataset: Any) -> None:
    dataset.reduce(0, lambda count, _: count + 1)


def codec_calls(texts: Texts) -> Iterator[Case]:
    """The other calls of a Codec."""
    sentences, documents = texts.sentences[:2000], batches(texts.documents, 256, 2)
    for name, model in ("BERT", BERT), ("GPT-2", GPT2):
        codec, peer = kerastok.Codec.load(file_of(model)), library(model)
        fast = peer.encode_batch_fast
        yield (
            f"{name}, one sentence",
            codec.tokenize,
            "tokenizers",
            lambda x, f=fast: f([x]),
            sentences,
        )
        yield f"{name}, 256 documents", codec.tokenize, "tokenizers", fast, documents
        offsets = codec.tokenize_with_offsets
        yield f"{name}, offsets of one sentence", offsets, "tokenizers", peer.encode, sentences
        yield (
            f"{name}, offsets of 256 documents",
            offsets,
            "tokenizers",
            peer.encode_batch,
            documents,
        )
        rows = codec.tokenize(sentences).to_list()
        yield f"{name}, decoding one list of ids", codec.detokenize, "tokenizers", peer.decode, rows
        many = [codec.tokenize(batch).to_list() for batch in documents]
        yield f"{name}, decoding 256 lists", codec.detokenize, "tokenizers", peer.decode_batch, many

        def stream(ids: list[int], codec: Any = codec) -> Any:
            return list(map(codec.decode_stream().step, ids))

        def peer_stream(ids: list[int], peer: Any = peer) -> Any:
            step = tokenizers.decoders.DecodeStream().step
            return [step(peer, id) for id in ids]

        yield f"{name}, streaming", stream, "tokenizers", peer_stream, many[0][:20]
    codec = kerastok.Codec.load(file_of(BERT), 128)
    pairs = list(zip(batches(sentences, 32, 16), batches(texts.documents, 32, 16), strict=True))
    for name, stride in ("32 pairs", None), ("windows of 32 pairs", 16):
        peer = library(BERT, 128, stride=stride or 0)
        yield (
            f"BERT, {name}, all fields",
            lambda x, stride=stride: codec.encode(*x, stride=stride),
            "tokenizers",
            lambda x, peer=peer: peer.encode_batch(list(zip(*x, strict=True))),
            pairs,
        )


def keras_calls(texts: Texts) -> Iterator[Case]:
    """A layer's calls. `predict` has as its peer the same call on ids that `tokenizers` made."""
    import keras
    import numpy as np
    import tensorflow as tf

    layer, peer = kerastok.load(file_of(BERT)), library(BERT)
    sentences, documents = texts.sentences[:1000], batches(texts.documents, 256, 2)
    fast = peer.encode_batch_fast
    yield "layer, one sentence", layer, "tokenizers", lambda x: fast([x]), sentences
    yield "layer, 256 documents", layer, "tokenizers", fast, documents
    offsets = layer.tokenize_with_offsets
    yield "layer, offsets of one sentence", offsets, "tokenizers", peer.encode, sentences
    yield "layer, offsets of 256 documents", offsets, "tokenizers", peer.encode_batch, documents
    rows = layer.codec.tokenize(sentences).to_list()
    yield "layer, decoding one list of ids", layer.detokenize, "tokenizers", peer.decode, rows
    many = [layer.codec.tokenize(batch).to_list() for batch in documents]
    yield "layer, decoding 256 lists", layer.detokenize, "tokenizers", peer.decode_batch, many

    for label, size, items in (
        ("single sentences", 1, sentences),
        ("256 documents", 256, texts.documents[:512]),
    ):
        strings, lists = (
            tf.data.Dataset.from_tensor_slices(items).batch(size),
            batches(items, size, len(items) // size),
        )
        for name, own, other in ("ids", layer, fast), ("offsets", offsets, peer.encode_batch):
            mapped = strings.cache().map(own)
            yield (
                f"tf.data, {name} of {label}",
                lambda _, d=mapped: drain(d),
                "tokenizers",
                lambda _, f=other, x=lists: list(map(f, x)),
                [None],
            )

    head = [kerastok.Embedding(layer.vocabulary_size(), 8), keras.layers.GlobalAveragePooling1D()]
    whole = keras.Sequential(
        [keras.Input((), dtype="string"), kerastok.load(file_of(BERT), 128), *head]
    )
    rest, padder = keras.Sequential(head), library(BERT, 128)

    def predict_apart(batch: list[str]) -> Any:
        found = padder.encode_batch_fast(batch)
        ids, mask = np.array([e.ids for e in found]), np.array([e.attention_mask for e in found])
        return rest.predict({"token_ids": ids, "padding_mask": mask}, 256, verbose=0)

    def predict(batch: list[str]) -> Any:
        return whole.predict(tf.constant(batch), 256, verbose=0)

    yield (
        "model.predict, one sentence",
        predict,
        "tokenizers",
        predict_apart,
        batches(sentences, 1, 3),
    )
    yield "model.predict, 256 documents", predict, "tokenizers", predict_apart, documents


def new_processes(texts: Texts) -> Iterator[Case]:
    """From a new process to its result."""

    def python(*arguments: str) -> Callable[[Any], Any]:
        def run(lines: bytes) -> None:
            with tempfile.TemporaryFile() as file:
                file.write(lines)
                file.seek(0)
                subprocess.run(
                    [sys.executable, *arguments], stdin=file, stdout=subprocess.DEVNULL, check=True
                )

        return run

    start = "import sys, tokenizers; t = tokenizers.Tokenizer.from_file(sys.argv[1])"
    encode = "for e in t.encode_batch_fast(sys.stdin.read().splitlines()): print(*e.ids)"
    decode = (
        "print(*t.decode_batch([list(map(int, x.split())) for x in sys.stdin], False), sep='\\n')"
    )
    path, lines = file_of(BERT), [" ".join(document.split()) for document in texts.documents]
    ids = [" ".join(map(str, row)) for row in kerastok.Codec.load(path).tokenize(lines).to_list()]
    for command, peer, items in ("encode", encode, lines), ("decode", decode, ids):
        ours, theirs = (
            python("-m", "kerastok", command, path),
            python("-c", f"{start}\n{peer}", path),
        )
        for label, count in ("one line", 1), (f"{len(items):,} lines", len(items)):
            yield (
                f"kerastok {command}, {label}",
                ours,
                "tokenizers",
                theirs,
                ["\n".join(items[:count]).encode()],
            )


def first_ids() -> str:
    code = "import sys, kerastok; kerastok.Codec.load(sys.argv[1]).tokenize('tea')"
    code += "; print(open('/proc/self/status').read())"
    times = []
    for _ in range(5):
        start = time.perf_counter()
        status = subprocess.check_output([sys.executable, "-c", code, file_of(BERT)], text=True)
        times.append(time.perf_counter() - start)
    peak = int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6
    return (
        f"A new process has BERT's first ids in {statistics.median(times):.2f} s and {peak:.0f} MB."
    )


def seconds_per_call(call: Callable[[Any], Any], inputs: list[Any]) -> float:
    start = time.perf_counter()
    for item in inputs:
        call(item)
    return (time.perf_counter() - start) / len(inputs)


GROUPS = {
    "inputs": model_inputs,
    "codec": codec_calls,
    "keras": keras_calls,
    "start": new_processes,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=list(GROUPS))
    parser.add_argument("--corpus", type=Path, default=Path("corpus/english.jsonl"))
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    texts = Texts(arguments.corpus)
    print("| call | µs | peer | its µs | speed ratio |\n|---|--:|---|--:|--:|")
    for group in arguments.groups:
        for name, ours, peer, theirs, inputs in GROUPS[group](texts):
            rounds = [
                [seconds_per_call(call, inputs) for call in (ours, theirs)]
                for _ in range(arguments.rounds)
            ]
            own, other = (statistics.median(column) * 1e6 for column in zip(*rounds, strict=True))
            print(
                f"| {name} | {own:,.1f} | {peer} | {other:,.1f} | {other / own:.2f} |", flush=True
            )
    if "start" in arguments.groups:
        print(f"\n{first_ids()}")


if __name__ == "__main__":
    main()
