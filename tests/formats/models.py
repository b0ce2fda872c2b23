"""The published tokenizers that kerastok is checked against."""

import functools

from kerastok import formats
from tests import data

HUB = [
    "openai-community/gpt2",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "google-bert/bert-base-uncased",
    "google-bert/bert-base-cased",
    "google-bert/bert-base-multilingual-cased",
    "google-t5/t5-small",
    "google/flan-t5-small",
    "answerdotai/ModernBERT-base",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "sentence-transformers/all-MiniLM-L6-v2",
    "sentence-transformers/all-mpnet-base-v2",
    "openai/whisper-tiny",
]
SHARED = ["clip_base.json", "gpt_neox.json", "llama2.json", "mistral03.json"]
ALL = HUB + SHARED
LARGE = ["FacebookAI/xlm-roberta-base", "google-bert/bert-base-multilingual-cased"]


def path(name):
    return data.shared(f"tokenizers/{name}") if name in SHARED else data.hub_file(name)


@functools.cache
def definition(name):
    return formats.read(path(name))
