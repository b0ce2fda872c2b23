"""`kerastok dataset`: tokenizes a corpus of Parquet or JSON Lines files."""

import argparse
import ast
import math
import os
import re
import sys
from collections.abc import Callable
from typing import Any
from urllib.parse import quote, urlencode

_TRUE, _FALSE = ("true", "t", "yes", "y", "on", "1"), ("false", "f", "no", "n", "off", "0")
_PREFIXES = ("tkn_", "data_", "runtime_")
# The keys of --data_s3_config, and the variables that data-prep-kit reads in their place.
_S3_VARIABLES = {
    "access_key": ("S3_ACCESS_KEY", "S3_KEY"),
    "secret_key": ("S3_SECRET_KEY", "S3_SECRET"),
    "url": ("S3_ENDPOINT", "S3_URL"),
    "region": ("S3_REGION",),
}


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "dataset",
        help="tokenize a corpus of Parquet or JSON Lines files",
        description="Tokenize each Parquet or JSON Lines file under INPUT to a Parquet file under "
        "OUTPUT, and write OUTPUT/metadata.json. It takes data-prep-kit's tokenization flags.",
    )
    parser.add_argument("input", nargs="?", metavar="INPUT", help="a folder, a file or a URI")
    parser.add_argument("output", nargs="?", metavar="OUTPUT", help="a folder or a URI (s3://...)")
    for flag, text in {
        "data_local_config": "\"{'input_folder': ..., 'output_folder': ...}\": the two folders",
        "data_s3_config": "the same for folders on S3, which start with their bucket",
        "data_s3_cred": "\"{'access_key': ..., 'secret_key': ..., 'url': ..., 'region': ...}\"",
    }.items():
        parser.add_argument(f"--{flag}", metavar="DICT", help=text)

    def option(flag: str, metavar: str, text: str, **settings: Any) -> None:
        # What isn't given takes the default of tokenize_dataset.
        name = flag.split("_", 1)[1] if flag.startswith(_PREFIXES) else flag.replace("-", "_")
        parser.add_argument(
            f"--{flag}",
            dest=f"job.{name}",
            metavar=metavar,
            help=text,
            default=argparse.SUPPRESS,
            **settings,
        )

    option("tkn_tokenizer", "SOURCE", "a hub id or a path (hf-internal-testing/llama-tokenizer)")
    option("tkn_tokenizer_args", "K=V,...", "such as cache_dir=...,revision=...,use_auth_token=...")
    option("tkn_doc_id_column", "NAME", "the column of ids (document_id, or else file and row)")
    option("tkn_doc_content_column", "NAME", "the column of texts (contents)")
    option("tkn_text_lang", "LANGUAGE", "recorded in metadata.json; it never changes the ids (en)")
    option(
        "tkn_chunk_size",
        "N",
        "give the tokenizer at most N characters at a time, in whole documents; it only bounds "
        "memory (0: about 2 MB)",
        type=int,
    )
    option("tkn_none_substitute", "TEXT", "stands for a null item in list-valued contents (empty)")
    option(
        "data_checkpointing",
        "BOOL",
        "skip files whose output was made from the same input, tokenizer and settings (false)",
        type=_boolean,
        nargs="?",
        const=True,
    )
    option("data_max_files", "N", "tokenize at most N files (-1 or 0: all)", type=int)
    option("data_num_samples", "N", "tokenize N files, chosen at random", type=int)
    names = _literal(list, "['a', 'b']")
    option("data_data_sets", "LIST", "read only the folders with these names", type=names)
    option("data_files_to_use", "LIST", "read only the files with these endings", type=names)
    option(
        "orphans",
        "{stop,keep,remove}",
        "what to do about outputs whose inputs are gone (stop)",
        choices=["stop", "keep", "remove"],
    )
    option("runtime_num_processors", "N", "the cores to use (0: all)", type=int)
    option("runtime", "{local,ray}", "where the job runs (local)", choices=["local", "ray"])
    option("ray-address", "ADDRESS", "the Ray cluster (RAY_ADDRESS, a running one, or a new one)")
    option("runtime_pipeline_id", "TEXT", "recorded in metadata.json")
    option("runtime_job_id", "TEXT", "recorded in metadata.json")
    mapping = _literal(dict, "{'key': 'value'}")
    option("runtime_code_location", "DICT", "recorded in metadata.json", type=mapping)
    parser.add_argument("--quiet", action="store_true", help="show no progress bar or summary")

    add = parser.add_argument_group("data-prep-kit's other flags").add_argument
    add(
        "--run_locally",
        type=_boolean,
        metavar="BOOL",
        help="on a new Ray cluster, or a running one",
    )
    add("--runtime_num_workers", type=int, metavar="N", help="use the cores of N workers")
    add("--runtime_worker_options", type=mapping, metavar="DICT", help="a worker's num_cpus (1)")
    add("--runtime_creation_delay", metavar="N", help="no effect")
    add("--data_files_to_checkpoint", metavar="LIST", help="no effect")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    folders = _folders(arguments)
    from kerastok.dataset import tokenize_dataset

    _keep_pandas_unloaded()
    given = vars(arguments).items()
    settings = {key.removeprefix("job."): value for key, value in given if key.startswith("job.")}
    settings = _worker_settings(arguments) | settings
    metadata = tokenize_dataset(*folders, progress=not arguments.quiet, **settings)
    if not arguments.quiet:
        stats = metadata["job_output_stats"]
        print(
            f"{metadata['target']['name']}: files {stats['result_files']:,}, "
            f"documents {stats['num_tokenized_rows']:,}, tokens {stats['num_tokens']:,}, "
            f"empty rows left out {stats['num_empty_rows']:,}"
        )
    return 0


def _keep_pandas_unloaded() -> None:
    """pyarrow imports pandas for its first array, which takes as long as 30 MB of text."""
    import pyarrow as pa

    path, sys.path = sys.path, []
    try:
        pa.array([])  # finds none, and doesn't look again unless it needs it
    finally:
        sys.path = path


def _boolean(text: str) -> bool:
    if text.strip().lower() not in _TRUE + _FALSE:
        # Not quoted: after a bare flag, this is the input's URI.
        raise argparse.ArgumentTypeError("write true or false after it, or put it last")
    return text.strip().lower() in _TRUE


def _parsed(text: str | None) -> Any:
    """The value of a Python literal, or None. Its errors would quote it, and it may be secret."""
    try:
        return ast.literal_eval((text or "").strip())
    except (SyntaxError, TypeError, ValueError):
        return None


def _literal(kind: type, example: str) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        if not isinstance(value := _parsed(text), kind):
            raise argparse.ArgumentTypeError(f'it must look like "{example}"')
        return value

    return parse


def _worker_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    """What the flags of data-prep-kit's Ray launcher mean here."""
    settings: dict[str, Any] = {}
    if arguments.run_locally is not None:
        address = "local" if arguments.run_locally else "ray://localhost:10001"
        settings |= {"runtime": "ray", "ray_address": address}
    if arguments.runtime_num_workers is not None:
        each = float((arguments.runtime_worker_options or {}).get("num_cpus", 1))
        settings["num_processors"] = math.ceil(arguments.runtime_num_workers * each)
    return settings


def _folders(arguments: argparse.Namespace) -> tuple[str, str]:
    ways = [arguments.input, arguments.data_local_config, arguments.data_s3_config]
    if ways.count(None) != 2 or (arguments.input is None) != (arguments.output is None):
        raise ValueError(
            "Give either INPUT and OUTPUT, side by side, or --data_local_config, or "
            "--data_s3_config."
        )
    if arguments.input is not None:
        return arguments.input, arguments.output
    flag = "data_local_config" if arguments.data_s3_config is None else "data_s3_config"
    match _parsed(getattr(arguments, flag)):
        case {"input_folder": str(source), "output_folder": str(target), **access}:
            if flag == "data_local_config":
                return source, target
            credentials = _parsed(arguments.data_s3_cred or "{}")
            if not isinstance(credentials, dict):
                raise ValueError("--data_s3_cred must look like \"{'access_key': ...}\".")
            return _s3_uri(source, credentials | access), _s3_uri(target, credentials | access)
    raise ValueError(
        f"--{flag} must look like \"{{'input_folder': 'in', 'output_folder': 'out'}}\"."
    )


def _s3_uri(folder: str, given: dict[Any, Any]) -> str:
    """
    >>> keys = {"access_key": "a", "secret_key": "b/c", "url": "http://host:9000", "region": "r"}
    >>> _s3_uri("bucket/in", keys)
    's3://a:b%2Fc@bucket/in?region=r&endpoint_override=host%3A9000&scheme=http'
    """
    access = {}
    for key, names in _S3_VARIABLES.items():
        variables = [prefix + name for prefix in ("data_", "data__", "") for name in names]
        access[key] = str(next(filter(None, [given.get(key), *map(os.getenv, variables)]), ""))
    keys = [quote(access[key], safe="") for key in ("access_key", "secret_key") if access[key]]
    scheme, _, server = access["url"].rstrip("/").rpartition("://")
    # With no region, pyarrow would seek one in Amazon's settings and metadata.
    region = access["region"] or ("us-east-1" if server else "")
    options = {"region": region, "endpoint_override": server, "scheme": scheme}
    query = urlencode({name: value for name, value in options.items() if value})
    path = re.sub(r"^(https?://[^/]*|\w+://)?/*", "", folder.strip())
    return f"s3://{':'.join(keys)}{'@' * bool(keys)}{quote(path)}?{query}".removesuffix("?")
