"""A tokenizer that is a folder of files."""

import dataclasses
import functools
import re
from pathlib import Path
from typing import Any, Protocol

from kerastok.definition import Definition
from kerastok.errors import TokenizerError
from kerastok.formats import detect, files, loose_files
from kerastok.formats.fields import Fields
from kerastok.formats.huggingface import settings as hf

_PAIRS = [
    ("vocab.json", "merges.txt"),
    ("vocabulary.json", "merges.txt"),
    ("encoder.json", "vocab.bpe"),
]
_MODELS = ["tokenizer.model", "spiece.model", "sentencepiece.bpe.model", "spm.model"]
_OTHER = re.compile(r"\.(ktok|kit|tiktoken|spm|model(\.v\w+)?)$")


class Folder(Protocol):
    name: str

    def find(self, name: str) -> Path | None: ...

    def extra_templates(self) -> list[Path]: ...

    def other_files(self) -> list[Path]:
        """Files whose ending says that they are a whole tokenizer."""


class LocalFolder:
    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self._path = path

    def find(self, name: str) -> Path | None:
        path = self._path / name
        # A broken link is reported when it is opened, not passed over for another file.
        return path if path.is_file() or path.is_symlink() else None

    def extra_templates(self) -> list[Path]:
        return sorted(self._path.glob("additional_chat_templates/*.jinja"))

    def other_files(self) -> list[Path]:
        return sorted(path for path in self._path.iterdir() if _OTHER.search(path.name))


def read(folder: Folder, **options: Any) -> Definition:
    definition = _read_tokenizer(folder, **options)
    if not any(map(folder.find, ("tokenizer_config.json", "chat_template.jinja"))):
        return definition
    paths = {path.stem: path for path in folder.extra_templates()}
    if path := folder.find("chat_template.jinja"):
        paths.setdefault("default", path)
    templates = {name: files.decode(files.read_file(path)) for name, path in paths.items()}
    with files.naming(folder.name):
        return hf.with_usage(definition, _settings(folder), templates)


def _read_tokenizer(folder: Folder, **options: Any) -> Definition:
    if path := folder.find("tokenizer.json"):
        definition = detect.read_file(path, **options)
        settings = _settings(folder)
        with files.naming(folder.name):
            definition = hf.apply_tokens(hf.apply_options(definition, settings), settings)
            return hf.apply_template(definition, settings)
    if path := folder.find("tekken.json"):
        return detect.read_file(path, **options)
    for vocabulary_name, merges_name in _PAIRS:
        if (path := folder.find(vocabulary_name)) and (merges := folder.find(merges_name)):
            detect.check_options(options)
            if alphabet := folder.find("base_vocabulary.json"):
                return loose_files.roberta_three_files(alphabet, path, merges)
            return loose_files.byte_pair(path, merges, _settings(folder, with_model_type=True))
    if path := folder.find("vocab.txt"):
        settings = _settings(folder, with_model_type=True)
        return loose_files.word_piece(path, settings, **detect.check_options(options, "lowercase"))
    if path := next(filter(None, map(folder.find, _MODELS)), None):
        definition = detect.read_file(path, **options)
        with files.naming(folder.name):
            return loose_files.sentence_piece(definition, _settings(folder, with_model_type=True))
    return detect.read_file(_only_other_file(folder), **options)


def _only_other_file(folder: Folder) -> Path:
    others = folder.other_files()
    if len(others) == 1:
        return others[0]
    if others:
        names = ", ".join(path.name for path in others)
        raise TokenizerError(f"{folder.name} holds several tokenizers: {names}. Give one's path.")
    for present, absent in (_PAIRS[0], _PAIRS[0][::-1]):
        if folder.find(present):
            raise TokenizerError(f"{folder.name} has {present}, but not its {absent}.")
    raise TokenizerError(
        f"{folder.name} holds no tokenizer: no tokenizer.json, tekken.json, vocab.txt, "
        "vocab.json with merges.txt, or SentencePiece model."
    )


def _settings(folder: Folder, with_model_type: bool = False) -> hf.Settings:
    settings = hf.Settings.read(functools.partial(_read_json, folder))
    if with_model_type and not settings.family():
        model = _read_json(folder, "config.json")
        name = model.text("tokenizer_class", model.text("model_type", ""))
        config = Fields(settings.config.values | {"tokenizer_class": name}, settings.config.where)
        return dataclasses.replace(settings, config=config)
    return settings


def _read_json(folder: Folder, name: str) -> Fields:
    path = folder.find(name)
    if path is None:
        return Fields({}, name)
    with files.naming(path):
        return Fields(files.parse_json(files.read_file(path)), name)
