"""`kerastok export`: writes a tokenizer, or a saved Keras model, as a .tflite file."""

import argparse
from pathlib import Path
from typing import Any

from kerastok.cli import source
from kerastok.core.terminal import harmless


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "export",
        help="write a tokenizer or a .keras model as a .tflite file",
        description="Write a .tflite file that takes a text's UTF-8 bytes and runs on stock "
        "LiteRT. SOURCE is a tokenizer, or a .keras model that starts with one. The file is "
        "checked against Keras on sample texts before it is written.",
    )
    source.add_arguments(parser)
    parser.add_argument("output", metavar="OUTPUT", help="a path that ends in .tflite")
    parser.add_argument(
        "--max-bytes",
        type=int,
        metavar="N",
        help="fix all shapes, as CompiledModel and browsers need; pad texts with 0 or 0xFF",
    )
    parser.add_argument(
        "--batch-size", type=int, default=1, metavar="N", help="how many texts a call takes"
    )
    parser.add_argument(
        "--samples",
        metavar="FILE",
        help="your own texts, one a line, to check the file on and to report its differences",
    )
    tokenizer = parser.add_argument_group("for a tokenizer")
    tokenizer.add_argument(
        "--signature",
        action="append",
        choices=("tokenize", "tokenize_with_offsets", "detokenize", "tokenize_pair"),
        help="a signature to write; may be repeated (default: the first three)",
    )
    tokenizer.add_argument(
        "--sequence-length", type=int, metavar="N", help="pad and cut the ids to this length"
    )
    tokenizer.add_argument(
        "--no-special-tokens", action="store_true", help="don't add tokens such as [CLS]"
    )
    tokenizer.add_argument(
        "--split-special-tokens",
        action="store_true",
        help="treat special tokens in the text as plain text",
    )
    tokenizer.add_argument(
        "--skip-special-tokens",
        action="store_true",
        help="make detokenize leave out special tokens, and ids that no token has",
    )
    model = parser.add_argument_group("for a model")
    model.add_argument(
        "--quantization", choices=("int8", "float16"), help="store the weights in this type"
    )
    model.add_argument("--labels", metavar="FILE", help="class names to store, one a line")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    output = Path(arguments.output)
    if output.suffix.lower() != ".tflite":
        raise ValueError(f"OUTPUT must end in .tflite, and {arguments.output!r} doesn't.")
    labels, samples = _lines(arguments.labels), _lines(arguments.samples)
    is_model = Path(arguments.source).suffix == ".keras"
    exported = _model(arguments) if is_model else _tokenizer(arguments)

    from kerastok.export.tflite import export_tflite  # TensorFlow is slow to import

    report = export_tflite(
        exported,
        output,
        arguments.max_bytes,
        signatures=arguments.signature,
        skip_special_tokens=arguments.skip_special_tokens or None,
        quantization=arguments.quantization,
        labels=labels and [label.strip() for label in labels],
        batch_size=arguments.batch_size,
        samples=samples,
    )
    print(f"Wrote {harmless(str(output))}: {output.stat().st_size:,} bytes, checked on LiteRT.")
    if samples:
        print(harmless(str(report), keep="\n"))
    return 0


def _lines(path: str | None) -> list[str] | None:
    if path is None:
        return None
    from kerastok.formats import files

    with files.naming(path):
        lines = files.lines(files.read_file(path))
    if not lines:
        raise ValueError(f"{path} is empty.")
    return lines


def _tokenizer(arguments: argparse.Namespace) -> Any:
    return source.read(
        arguments,
        arguments.split_special_tokens,
        sequence_length=arguments.sequence_length,
        add_special_tokens=not arguments.no_special_tokens,
    )


def _model(arguments: argparse.Namespace) -> Any:
    given = {
        "sequence_length": arguments.sequence_length is not None,
        "no_special_tokens": arguments.no_special_tokens,
        "split_special_tokens": arguments.split_special_tokens,
        "skip_special_tokens": arguments.skip_special_tokens,
        **{name: getattr(arguments, name) is not None for name in source.OPTIONS},
    }
    for name, is_given in given.items():
        if is_given:
            flag = "--" + name.replace("_", "-")
            raise ValueError(f"A model keeps its tokenizer's settings: leave out {flag}.")

    import keras

    try:
        return keras.saving.load_model(arguments.source, compile=False)
    except TypeError as error:  # how Keras reports a class that it doesn't know
        raise ValueError(
            f"Keras can't open {arguments.source}. If the model has layers of your own, load it "
            "in Python and call kerastok.export_tflite."
        ) from error
