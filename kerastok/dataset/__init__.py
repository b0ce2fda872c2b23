"""Tokenizes folders of Parquet files, on one machine or on a Ray cluster."""

import importlib.util

if importlib.util.find_spec("pyarrow") is None:
    raise ImportError("Parquet datasets need pyarrow: pip install 'kerastok[dataset]'")

from kerastok.dataset.job import DatasetError, tokenize_dataset

__all__ = ["DatasetError", "tokenize_dataset"]
