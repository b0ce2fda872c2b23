"""Finds a tokenizer: on the hub, in a folder, in a file or in memory."""

import os
import re
from pathlib import Path
from typing import IO, Any

from kerastok.compile.checks import collector_paused
from kerastok.definition import Definition
from kerastok.errors import TokenizerError
from kerastok.formats import files, text_vectorization
from kerastok.formats.sources import detect, folders

Source = files.FilePath | bytes | bytearray | memoryview | IO[bytes]

_HUB_PREFIX = "hf://"
_HUB_ID = re.compile(r"(\w[\w.-]{0,95}/)?\w[\w.-]{0,95}", re.ASCII)
_FILE_NAME = re.compile(r"\.(json|txt|model(\.v\w+)?|spm|bpe|tiktoken|ktok|kit|keras)$", re.I)


@collector_paused()
def read(
    source: Source,
    *,
    revision: str | None = None,
    token: str | bool | None = None,
    cache_dir: files.FilePath | None = None,
    subfolder: files.FilePath | None = None,
    **options: Any,
) -> Definition:
    """Reads a hub id, a folder, a file, bytes, a binary file object or a TextVectorization.

    `revision`, `token` and `cache_dir` serve hub ids, and `subfolder` those and folders.
    The `options` say what a file doesn't: `pattern` and `special_tokens` for a .tiktoken file,
    and `lowercase` for a vocab.txt.

    >>> read(b"[UNK]\\ntea\\n##s\\n")
    <Definition: WordPiece, 3 ids>
    """
    if isinstance(source, bytes | bytearray | memoryview):
        return detect.read(files.checked(bytes(source)), **options)
    if isinstance(source, str | os.PathLike):
        place = _locate(source, revision, token, cache_dir, subfolder)
        if isinstance(place, Path):
            return detect.read_file(place, **options)
        return folders.read(place, **options)
    if text_vectorization.looks_like(source):
        detect.check_options(options)
        return text_vectorization.read(source)
    if hasattr(source, "read"):
        return detect.read(files.read_stream(source), **options)
    raise TypeError(
        "The source must be a hub id, a path, bytes, a binary file object or a TextVectorization, "
        f"not {type(source).__name__}."
    )


def tokenizer_json_path(
    source: files.FilePath,
    *,
    revision: str | None = None,
    token: str | bool | None = None,
    cache_dir: files.FilePath | None = None,
    subfolder: files.FilePath | None = None,
) -> Path:
    """The source's tokenizer.json on this machine, for the `tokenizers` library to open."""
    place = _locate(source, revision, token, cache_dir, subfolder)
    path = place if isinstance(place, Path) else place.find("tokenizer.json")
    if path is None or detect.tokenizer_json(path) is None:
        raise TokenizerError(f"{os.fspath(source)}: There is no Hugging Face tokenizer.json here.")
    return path


def _locate(
    source: files.FilePath,
    revision: str | None,
    token: str | bool | None,
    cache_dir: files.FilePath | None,
    subfolder: files.FilePath | None,
) -> Path | folders.Folder:
    name = os.fspath(source)
    below = "/".join(Path(subfolder or "").parts)
    if not name:
        raise FileNotFoundError("The source is empty. Give a hub id, a folder or a file.")
    if name.startswith(_HUB_PREFIX) and _HUB_ID.fullmatch(name.removeprefix(_HUB_PREFIX)):
        return _hub_folder(name.removeprefix(_HUB_PREFIX), below, revision, token, cache_dir)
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
        if below and not (path := path / below).is_dir():
            raise FileNotFoundError(f"{name!r} has no subfolder {below!r}.")
        return folders.Folder(path, str(path)) if path.is_dir() else path
    missing = f"There is no file or folder {name[:300]!r}."
    if re.fullmatch(r"(\w[\w.-]*/){2,}\w[\w-]*", name):
        missing += " If its first two parts are a hub id, pass the rest as `subfolder`."
    if not isinstance(source, str) or not _HUB_ID.fullmatch(name) or _FILE_NAME.search(name):
        raise FileNotFoundError(missing)
    if "/" in name and path.parent.is_dir():
        raise FileNotFoundError(f"{missing} If you mean a hub id, write '{_HUB_PREFIX}{name}'.")
    return _hub_folder(name, below, revision, token, cache_dir)


def _hub_folder(*arguments: Any) -> folders.Folder:
    from kerastok.formats.sources.hub import HubFolder  # slow to import

    return HubFolder(*arguments)
