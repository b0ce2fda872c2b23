import importlib.util
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import tokenizers

from kerastok import Codec
from tests.core.workers import TEXTS
from tests.data import ROOT, hub_file

BERT = "google-bert/bert-base-uncased"


def expected(texts):
    reference = tokenizers.Tokenizer.from_file(str(hub_file(BERT)))
    reference.enable_padding(length=128)
    return [encoding.ids for encoding in reference.encode_batch(texts)]


@pytest.mark.parametrize(
    ("kind", "ways"),
    [
        ("codec", ["fork", "spawn"]),
        ("layer", ["fork"]),
        pytest.param("codec", ["torch"], marks=pytest.mark.thorough),
        pytest.param("codec", ["grain"], marks=pytest.mark.thorough),
        pytest.param("layer", ["torch"], marks=pytest.mark.slow),
    ],
)
def test_workers_of_a_process_that_has_encoded_a_large_batch(kind, ways):
    if ways[0] in ("torch", "grain") and not importlib.util.find_spec(ways[0]):
        pytest.skip(f"needs {ways[0]}")
    command = [sys.executable, "-m", "tests.core.workers", kind, hub_file(BERT), *ways]
    printed = subprocess.check_output(command, cwd=ROOT, timeout=200)
    assert json.loads(printed.splitlines()[-1]) == [expected(TEXTS)] * len(ways)


def test_threads_share_a_codec():
    codec = Codec.load(hub_file(BERT), 128)
    batches = [[f"{text} word{n}x{i}" for i, text in enumerate(TEXTS)] for n in range(40)]

    def round_trip(batch):
        ids = codec.encode(batch)["token_ids"]
        return ids.tolist(), codec.detokenize(ids, skip_special_tokens=True)

    with ThreadPoolExecutor(4) as pool:
        rows, texts = zip(*pool.map(round_trip, batches), strict=True)
    flat = [text for batch in batches for text in batch]
    assert [row for batch in rows for row in batch] == expected(flat)
    assert list(texts) == batches
