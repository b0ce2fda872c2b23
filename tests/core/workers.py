"""Runs a tokenizer in other processes, as a script: python -m tests.core.workers WAY FILE."""

import json
import multiprocessing
import sys

import numpy as np

import kerastok

TEXTS = [f"cup {number} of green tea" for number in range(24)]
LARGE = [" ".join(TEXTS)] * 3000  # enough for the threads of the kernel and of TensorFlow


class Encode:
    def __init__(self, tokenizer):
        self.tokenizer = tokenizer

    def __call__(self, texts):
        self.tokenizer.detokenize(self.tokenizer.encode(LARGE, LARGE)["token_ids"], True)
        return np.asarray(self.tokenizer.encode(texts)["token_ids"])


def in_pool(method, encode):
    with multiprocessing.get_context(method).Pool(2) as pool:
        return pool.map_async(encode, [TEXTS[:12], TEXTS[12:]]).get(60)


def in_forked_child(encode):
    """The child uses the parent's own object, and not a copy through pickle."""
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    context.Process(target=lambda: results.put(encode(TEXTS)), daemon=True).start()
    return [results.get(timeout=60)]


def in_data_loader(encode):
    from torch.utils.data import DataLoader

    return list(DataLoader(TEXTS, batch_size=12, num_workers=2, collate_fn=encode, timeout=60))


def in_grain(encode):
    import grain
    from absl import flags

    flags.FLAGS.mark_as_parsed()
    batches = grain.MapDataset.source(TEXTS).batch(12).map(encode).to_iter_dataset()
    return list(batches.mp_prefetch(grain.MultiprocessingOptions(num_workers=2)))


if __name__ == "__main__":
    kind, path, *ways = sys.argv[1:]
    tokenizer = (kerastok.load if kind == "layer" else kerastok.Codec.load)(path, 128)
    encode = Encode(tokenizer)
    encode(TEXTS)
    run = {
        "fork": lambda: in_forked_child(encode),
        "spawn": lambda: in_pool("spawn", encode),
        "torch": lambda: in_data_loader(encode),
        "grain": lambda: in_grain(encode),
    }
    print(json.dumps([np.concatenate(run[way]()).tolist() for way in ways]))
