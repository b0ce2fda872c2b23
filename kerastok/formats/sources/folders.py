"""A tokenizer that is a folder of files."""

import functools
import re
from pathlib import Path, PurePosixPath
from typing import Any

from kerastok.definition import Definition
from kerastok.definition.alphabet import ALPHABET
from kerastok.errors import TokenizerError
from kerastok.formats import families, files, huggingface, sentencepiece
from kerastok.formats.fields import Fields
from kerastok.formats.huggingface import constructors, converting
from kerastok.formats.huggingface.settings import Settings, in_code
from kerastok.formats.sources import detect
from kerastok.formats.vocabulary import read_merges, read_vocabulary

_PAIRS = [
    ("vocab.json", "merges.txt"),
    ("vocabulary.json", "merges.txt"),
    ("encoder.json", "vocab.bpe"),
]
_MODELS = ["tokenizer.model", "spiece.model", "sentencepiece.bpe.model", "spm.model"]
_PARTS = ["merges.txt", "vocab.bpe", "vocab.txt", *_MODELS]
_USUAL = ["tokenizer.json", "tekken.json", *_PARTS]
_OTHER = re.compile(r"\.(ktok|kit|tiktoken|spm|model(\.v\w+)?)$")


class Folder:
    """A folder on this machine. `name` is how messages speak of it."""

    def __init__(self, path: Path, name: str) -> None:
        self.path = path
        self.name = name

    def find(self, name: str) -> Path | None:
        path = self.path / name
        # A broken link is reported when it is opened, not passed over for another file.
        return path if path.is_file() or path.is_symlink() else None

    def names(self, pattern: str) -> list[str]:
        """The files that match a pattern such as "*/vocab.txt"."""
        return sorted(path.relative_to(self.path).as_posix() for path in self.path.glob(pattern))


def read(folder: Folder, **options: Any) -> Definition:
    path = folder.find("tokenizer.json")
    stored = detect.tokenizer_json(path) if path else Fields({})
    if stored is None or not (path or _is_in_parts(folder)):
        return detect.read_file(path or _whole_tokenizer(folder), **options)
    with files.naming(folder.name):
        settings = Settings.read(functools.partial(_read_json, folder), stored)
        if options.get("lowercase") is not None:
            settings.config.values["do_lower_case"] = bool(options["lowercase"])
        if path and not settings.sets_stored_aside():
            detect.check_options(options)
            with files.naming(path):
                definition = huggingface.read(stored)
            definition = constructors.with_tokens(definition, settings)
        else:
            settings = settings.without_stored()
            definition = _converted(folder, settings, options)
        definition = constructors.construct(definition, settings)
        return constructors.with_usage(definition, settings, _chat_templates(folder))


def _is_in_parts(folder: Folder) -> bool:
    return not folder.find("tekken.json") and any(map(folder.find, _PARTS))


def _converted(folder: Folder, settings: Settings, options: dict[str, Any]) -> Definition:
    for vocabulary_name, merges_name in _PAIRS:
        if (path := folder.find(vocabulary_name)) and (merges := folder.find(merges_name)):
            detect.check_options(options)
            if alphabet := folder.find("base_vocabulary.json"):
                return _roberta_three_files(alphabet, path, merges)
            return converting.byte_pair(read_vocabulary(path), read_merges(merges), settings)
    if path := folder.find("vocab.txt"):
        detect.check_options(options, "lowercase")
        return converting.word_piece(read_vocabulary(path), settings)
    models = ["spiece.model", *_MODELS] if settings.tokenizer_class.converter == "t5" else _MODELS
    if path := next(filter(None, map(folder.find, models)), None):
        with files.naming(path):
            data = files.read_file(path)
            # Llama 3's tokenizer.model is a tiktoken file.
            if not (settings.family and sentencepiece.looks_like(data)):
                definition = detect.read(data, **options)
                return constructors.with_tokens(definition, settings, definition.vocabulary_size())
            detect.check_options(options)
            proto = sentencepiece.parse(data)
        return converting.sentence_piece(proto, settings)
    if folder.find("tokenizer.json"):
        raise in_code(
            "A tokenizer.json that a setting such as add_prefix_space sets aside, with no other "
            "files to convert,"
        )
    raise TokenizerError("There are merges, but not their vocab.json.")


def _whole_tokenizer(folder: Folder) -> Path:
    """The folder's one file that needs no other."""
    names = ["tekken.json"] if folder.find("tekken.json") else folder.names("*")
    names = [name for name in names if name == "tekken.json" or _OTHER.search(name)]
    if len(names) > 1:
        raise TokenizerError(
            f"{folder.name} holds several tokenizers: {', '.join(names)}. Give one's path."
        )
    if names and (path := folder.find(names[0])):
        return path
    if folder.find("vocab.json"):
        raise TokenizerError(f"{folder.name} has vocab.json, but not its merges.txt.")
    below = map(PurePosixPath, folder.names("*/*"))
    subfolders = sorted({f"{str(path.parent)!r}" for path in below if path.name in _USUAL})
    raise TokenizerError(
        f"{folder.name} holds no tokenizer: no tokenizer.json, tekken.json, vocab.txt, "
        "vocab.json with merges.txt, or SentencePiece model."
        + (f" Pass subfolder={' or '.join(subfolders)}." if subfolders else "")
    )


def _chat_templates(folder: Folder) -> dict[str, str]:
    templates = {}
    for name in ["chat_template.jinja", *folder.names("additional_chat_templates/*.jinja")]:
        if path := folder.find(name):
            with files.naming(path):
                text = files.decode(files.read_file(path)).replace("\r\n", "\n")
            templates[PurePosixPath(name).stem if "/" in name else "default"] = text
    return templates


def _read_json(folder: Folder, name: str) -> Fields:
    path = folder.find(name)
    if path is None:
        return Fields({}, name)
    with files.naming(path):
        return Fields(files.parse_json(files.read_file(path)), name)


def _roberta_three_files(alphabet: Path, vocabulary: Path, merges: Path) -> Definition:
    """The layout of the Java library, with its own spelling of bytes and Java's escapes."""
    with files.naming(alphabet):
        spelling = Fields(files.parse_json(files.read_file(alphabet)))
        table = {ord(spelling.character(str(byte))): ALPHABET[byte] for byte in range(256)}
        if len(table) < len(ALPHABET):
            raise TokenizerError("Two bytes have the same character.")

    def respell(token: str) -> str:
        escape = r"\\u([0-9a-cA-C][0-9a-fA-F]{3})"
        return re.sub(escape, lambda match: chr(int(match[1], 16)), token).translate(table)

    return families.roberta_definition(
        [token and respell(token) for token in read_vocabulary(vocabulary)],
        [(respell(left), respell(right)) for left, right in read_merges(merges)],
    )
