"""Tokenizes corpora into Parquet files, on one machine or a Ray cluster, and reads those back."""

import importlib.util

if importlib.util.find_spec("pyarrow") is None:
    raise ImportError("Parquet datasets need pyarrow: pip install 'kerastok[dataset]'")

from kerastok.dataset.job import DatasetError, tokenize_dataset
from kerastok.dataset.token_source import TokenSource

__all__ = ["DatasetError", "TokenSource", "tokenize_dataset"]
