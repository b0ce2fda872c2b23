"""Folders on a local disk or behind a URI: their files, and writes that are whole or nothing."""

import collections
import contextlib
import ctypes
import dataclasses
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import pyarrow as pa
from pyarrow import fs

from kerastok.dataset.messages import describe, naming_errors, public_uri, uri_secrets
from kerastok.formats import atomic

_TEMPORARY = re.compile(
    r"(.*/)?\.[^/]+\.[0-9a-f]{12}\.tmp"
)  # as kerastok.formats.atomic names them
_OBJECT_STORES = ("s3", "gcs", "abfs")
_UPLOAD_BYTES = 32 << 20
S3_COPY_BYTES = 5 * 10**9  # the largest object that S3 copies in one request


class Listing(NamedTuple):
    """What a folder holds at any depth, by relative path."""

    files: dict[str, int]  # their sizes, in order of path
    broken_links: list[str]
    unvisited: list[str]  # links to folders that are listed already, devices and pipes


@dataclass(frozen=True)
class Folder:
    label: str  # what messages call it
    filesystem: fs.FileSystem = field(repr=False)
    root: str
    secrets: tuple[str, ...] = field(default=(), repr=False)
    server: tuple[str, ...] = ()  # the same for a place, whatever credentials reach it
    uri: str | None = field(default=None, repr=False)

    @classmethod
    def at(cls, location: str | os.PathLike[str]) -> "Folder":
        location = os.fspath(location)
        if not location:
            raise ValueError("A folder's name is empty; write . for the current folder.")
        label, secrets = public_uri(location), tuple(uri_secrets(location))
        filesystem, root = fs.LocalFileSystem(), os.path.expanduser(location)
        if "://" in location:
            try:
                filesystem, root = fs.FileSystem.from_uri(location)
            except (pa.ArrowException, OSError) as error:
                raise ValueError(
                    f"Can't open {label}: {describe(error, secrets)}. In a URI, percent-encode "
                    "spaces, and characters such as / and + in credentials."
                ) from None
        if isinstance(filesystem, fs.LocalFileSystem):
            # A link to a file keeps its own name, which tells its format.
            head, tail = os.path.split(root) if os.path.isfile(root) else (root, "")
            root = os.path.join(os.path.realpath(head), tail)
            return cls(label, filesystem, root.replace(os.sep, "/").rstrip("/"))
        endpoints = re.findall("[?&]endpoint_override=([^&]*)", location)
        server = (filesystem.type_name, urlsplit(label).netloc, *endpoints)
        return cls(label, filesystem, root.rstrip("/"), secrets, server, location)

    def __reduce__(self) -> tuple[Any, ...]:
        # A pickled Azure filesystem forgets its kind of credential, and would try every other.
        return _restore, (vars(self) | ({"filesystem": None} if self.uri else {}),)

    @property
    def is_local(self) -> bool:
        return isinstance(self.filesystem, fs.LocalFileSystem)

    @property
    def is_object_store(self) -> bool:
        return self.filesystem.type_name in _OBJECT_STORES

    @property
    def is_file(self) -> bool:
        # Asking about a bucket itself takes rights beyond those to its objects.
        return "/" in self.root and self.filesystem.get_file_info(self.root).is_file

    def failing_to(self, action: str) -> contextlib.AbstractContextManager[None]:
        return naming_errors(f"{action} {self.label}", self.secrets)

    def path(self, name: str) -> str:
        return f"{self.root}/{name}"

    def real_path(self, name: str) -> str:
        return os.path.realpath(self.path(name)) if self.is_local else self.path(name)

    def holds(self, other: "Folder", name: str = "") -> bool:
        """Whether `other`, or a name in it, lies in this folder once all links are followed."""
        inside = PurePosixPath(other.real_path(name)).is_relative_to(self.real_path(""))
        return inside and self.server == other.server

    def parents(self) -> Iterator[tuple["Folder", str]]:
        """Each folder above this one, the nearest first, and the path from it to this one."""
        root = self.root
        while "/" in root:
            root = root.rpartition("/")[0]
            yield dataclasses.replace(self, root=root), self.root[len(root) + 1 :]

    # Reading

    def info(self, name: str) -> fs.FileInfo:
        return self.filesystem.get_file_info(self.path(name))

    def open(self, name: str) -> pa.NativeFile:
        return self.filesystem.open_input_file(self.path(name))

    def read(self, name: str) -> bytes | None:
        """None if there is no such file."""
        if not self.info(name).is_file:
            return None
        with self.open(name) as file:
            return file.read()

    def entries(self, recursive: bool = False) -> list[fs.FileInfo]:
        selector = fs.FileSelector(self.root or "/", recursive=recursive, allow_not_found=True)
        return self.filesystem.get_file_info(selector)

    def listing(self) -> Listing:
        with self.failing_to("list"):
            if self.is_local:
                found = self._walk()
            else:
                entries, start = self.entries(recursive=True), len(self.root) + 1
                found = Listing({e.path[start:]: e.size for e in entries if e.is_file}, [], [])
        return found._replace(files=dict(sorted(found.files.items())))

    def _walk(self) -> Listing:
        """Follows links, but enters no folder twice, and none that lies above this one."""
        found = Listing({}, [], [])
        visited = {folder.real_path("") for folder, _ in self.parents()}
        waiting = collections.deque([""] if os.path.isdir(self.path("")) else [])
        while waiting:
            prefix = waiting.popleft()
            if (real := self.real_path(prefix)) in visited:
                found.unvisited.append(prefix)
                continue
            visited.add(real)
            with os.scandir(self.path(prefix)) as scan:
                entries = sorted(scan, key=lambda entry: entry.name)
            for entry in entries:
                name, is_link = prefix + entry.name, entry.is_symlink()
                if is_link and not os.path.exists(entry.path):
                    found.broken_links.append(name)
                elif entry.is_dir():
                    # Links go last, so that a folder is known by its own name.
                    (waiting.append if is_link else waiting.appendleft)(f"{name}/")
                elif entry.is_file():
                    with contextlib.suppress(FileNotFoundError):  # a running job's temporary file
                        found.files[name] = entry.stat().st_size
                else:
                    found.unvisited.append(name)
        return found

    # Writing

    def remove(self, name: str) -> None:
        if self.info(name).is_file:
            self.filesystem.delete_file(self.path(name))

    def overwrite(self, name: str) -> pa.NativeFile:
        """A stream straight into a file. Readers may see a part of it."""
        self._make_parent(name)
        return self.filesystem.open_output_stream(self.path(name), compression=None)

    @contextlib.contextmanager
    def create(self, name: str) -> Iterator[pa.NativeFile]:
        """A stream whose bytes appear under `name` all at once, if the block ends well."""
        if self.is_local:
            self._make_parent(name)
            with atomic.replacing(self.path(name)) as path, pa.OSFile(str(path), "wb") as stream:
                yield stream
            return
        # pyarrow publishes even a failed upload when it closes, and empties an Azure blob when
        # it opens one. So only a whole object is ever put in the place of an earlier one.
        temporary = str(PurePosixPath(name).with_name(f".part.{os.urandom(6).hex()}.tmp"))
        try:
            with self.overwrite(temporary) as stream:
                yield stream
            self.rename(temporary, name)
        except BaseException:
            with contextlib.suppress(OSError):
                self.remove(temporary)
            raise

    def rename(self, old: str, new: str) -> None:
        self._make_parent(new)
        if not self.is_object_store:
            self.filesystem.move(self.path(old), self.path(new))
            return
        if self.filesystem.type_name == "s3" and self.info(old).size > S3_COPY_BYTES:
            self._upload_again(old, new)
        else:
            self.filesystem.copy_file(self.path(old), self.path(new))
        self.filesystem.delete_file(self.path(old))

    def _upload_again(self, old: str, new: str) -> None:
        with self.open(old) as source:
            stream = self.overwrite(new)
            try:
                while data := source.read_buffer(_UPLOAD_BYTES):
                    stream.write(data)
                    stream.flush()  # or a slow network would queue the file in memory
            except BaseException:
                # Freeing the stream would close it, and so publish the part that was sent.
                ctypes.pythonapi.Py_IncRef(ctypes.py_object(stream))
                raise
            stream.close()

    def _make_parent(self, name: str) -> None:
        # An object store needs none, and there pyarrow may create a mistyped bucket for it.
        if not self.is_object_store:
            self.filesystem.create_dir(self.path(name).rpartition("/")[0] or "/")


def _restore(fields: dict[str, Any]) -> Folder:
    filesystem = fields["filesystem"] or Folder.at(fields["uri"]).filesystem
    return Folder(**fields | {"filesystem": filesystem})


def is_temporary(name: str) -> bool:
    """Whether `Folder.create` names its unfinished files so."""
    return bool(_TEMPORARY.fullmatch(name))
