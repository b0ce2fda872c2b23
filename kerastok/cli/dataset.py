"""`kerastok dataset`: tokenizes a folder of Parquet files."""

import argparse
import ast
from typing import Any

_TRUE, _FALSE = ("true", "t", "yes", "y", "on", "1"), ("false", "f", "no", "n", "off", "0")
_PREFIXES = ("tkn_", "data_", "runtime_")


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "dataset",
        help="tokenize a folder of Parquet files",
        description="Tokenize each Parquet file under INPUT to the same path under OUTPUT, and "
        "write OUTPUT/metadata.json. The flags are those of data-prep-kit's tokenization.",
    )
    parser.add_argument("input", nargs="?", metavar="INPUT", help="a folder or a URI (s3://...)")
    parser.add_argument("output", nargs="?", metavar="OUTPUT", help="a folder or a URI")
    parser.add_argument(
        "--data_local_config",
        metavar="DICT",
        help="\"{'input_folder': ..., 'output_folder': ...}\", in place of INPUT and OUTPUT",
    )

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
    option("tkn_doc_id_column", "NAME", "the column of document ids (document_id)")
    option("tkn_doc_content_column", "NAME", "the column of texts (contents)")
    option("tkn_text_lang", "LANGUAGE", "recorded in metadata.json; it never changes the ids (en)")
    option(
        "tkn_chunk_size",
        "N",
        "give the tokenizer at most N characters at a time, in whole documents; it only bounds "
        "memory (0: about 4 MB)",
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
    option("runtime_num_processors", "N", "the cores to use (0: all)", type=int)
    option("runtime", "{local,ray}", "where the job runs (local)", choices=["local", "ray"])
    option("ray-address", "ADDRESS", "the Ray cluster (RAY_ADDRESS, a running one, or a new one)")
    parser.add_argument("--quiet", action="store_true", help="show no progress bar or summary")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    folders = _folders(arguments)
    from kerastok.dataset import tokenize_dataset

    given = vars(arguments).items()
    settings = {key.removeprefix("job."): value for key, value in given if key.startswith("job.")}
    metadata = tokenize_dataset(*folders, progress=not arguments.quiet, **settings)
    if not arguments.quiet:
        stats = metadata["job_output_stats"]
        print(
            f"{metadata['target']['name']}: files {stats['result_files']:,}, "
            f"documents {stats['num_tokenized_rows']:,}, tokens {stats['num_tokens']:,}, "
            f"empty rows left out {stats['num_empty_rows']:,}"
        )
    return 0


def _boolean(text: str) -> bool:
    if text.strip().lower() not in _TRUE + _FALSE:
        # Not quoted: after a bare flag, this is the input's URI.
        raise argparse.ArgumentTypeError("write true or false after it, or put it last")
    return text.strip().lower() in _TRUE


def _folders(arguments: argparse.Namespace) -> tuple[str, str]:
    if arguments.data_local_config is None and arguments.output is not None:
        return arguments.input, arguments.output
    if arguments.data_local_config is None or arguments.input is not None:
        raise ValueError("Give either INPUT and OUTPUT, side by side, or --data_local_config.")
    try:
        config = ast.literal_eval(arguments.data_local_config.strip())
    except (SyntaxError, TypeError, ValueError):
        config = None
    match config:
        case {"input_folder": str(source), "output_folder": str(target)}:
            return source, target
    raise ValueError(
        "--data_local_config must look like \"{'input_folder': 'in', 'output_folder': 'out'}\"."
    )
