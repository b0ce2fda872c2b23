"""Finds a tokenizer: on the hub, in a folder, in a file or in memory."""

import os
import re
from pathlib import Path
from typing import IO, Any

from kerastok.definition import Definition
from kerastok.errors import TokenizerError
from kerastok.formats import detect, files, folders, huggingface

Source = files.FilePath | bytes | bytearray | memoryview | IO[bytes]

_HUB_PREFIX = "hf://"
_HUB_ID = re.compile(r"(\w[\w.-]{0,95}/)?\w[\w.-]{0,95}", re.ASCII)
_FILE_NAME = re.compile(r"\.(json|txt|model(\.v\w+)?|spm|bpe|tiktoken|ktok|kit|keras)$", re.I)


def read(
    source: Source,
    *,
    revision: str | None = None,
    token: str | bool | None = None,
    cache_dir: files.FilePath | None = None,
    subfolder: str | None = None,
    **options: Any,
) -> Definition:
    """Reads a hub id, a folder, a file, bytes or a binary file object.

    `revision`, `token` and `cache_dir` serve hub ids. The `options` say what a file doesn't:
    `pattern` and `special_tokens` for a .tiktoken file, and `lowercase` for a vocab.txt.

    >>> read(b"[UNK]\\ntea\\n##s\\n")
    <Definition: WordPiece, 3 ids>
    """
    if isinstance(source, bytes | bytearray | memoryview):
        return detect.read(files.checked(bytes(source)), **options)
    if isinstance(source, str | os.PathLike):
        place = _locate(source, revision, token, cache_dir, subfolder or "")
        if isinstance(place, Path):
            return detect.read_file(place, **options)
        return folders.read(place, **options)
    if hasattr(source, "read"):
        return detect.read(files.read_stream(source), **options)
    raise TypeError(
        "The source must be a hub id, a path, bytes or a binary file object, "
        f"not {type(source).__name__}."
    )


def tokenizer_json_path(
    source: files.FilePath,
    *,
    revision: str | None = None,
    token: str | bool | None = None,
    cache_dir: files.FilePath | None = None,
    subfolder: str | None = None,
) -> Path:
    """The source's tokenizer.json on this machine, for the `tokenizers` library to open."""
    place = _locate(source, revision, token, cache_dir, subfolder or "")
    path = place if isinstance(place, Path) else place.find("tokenizer.json")
    with files.naming(source):
        if path is not None:
            data = files.read_file(path)
            if files.starts_as_json(data) and huggingface.looks_like(files.parse_json(data)):
                return path
        raise TokenizerError("There is no Hugging Face tokenizer.json here.")


def _locate(
    source: files.FilePath,
    revision: str | None,
    token: str | bool | None,
    cache_dir: files.FilePath | None,
    subfolder: str,
) -> Path | folders.Folder:
    name = os.fspath(source)
    if not name:
        raise FileNotFoundError("The source is empty. Give a hub id, a folder or a file.")
    if name.startswith(_HUB_PREFIX) and _HUB_ID.fullmatch(name.removeprefix(_HUB_PREFIX)):
        return _hub_folder(name.removeprefix(_HUB_PREFIX), revision, token, cache_dir, subfolder)
    if re.match(r'\s*\{\s*"', name):
        raise FileNotFoundError(
            "The source is JSON text. Give its path, or its bytes: text.encode()."
        )
    if "://" in name:
        # A URL may hold a password, so the message leaves it out.
        raise FileNotFoundError(
            "The source is a URL. Give a hub id such as 'openai-community/gpt2', "
            "or download the file and give its path."
        )
    path = Path(os.path.expanduser(name))
    if os.path.exists(path):
        return folders.LocalFolder(path / subfolder) if path.is_dir() else path
    missing = f"There is no file or folder {name[:300]!r}."
    if not isinstance(source, str) or not _HUB_ID.fullmatch(name) or _FILE_NAME.search(name):
        raise FileNotFoundError(missing)
    if "/" in name and path.parent.is_dir():
        raise FileNotFoundError(f"{missing} If you mean a hub id, write '{_HUB_PREFIX}{name}'.")
    return _hub_folder(name, revision, token, cache_dir, subfolder)


def _hub_folder(*arguments: Any) -> folders.Folder:
    from kerastok.formats.hub import HubFolder  # slow to import

    return HubFolder(*arguments)
