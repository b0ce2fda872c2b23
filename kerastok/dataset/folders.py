"""Folders on a local disk or behind a URI, and atomic writes into them."""

import contextlib
import os
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import BinaryIO
from urllib.parse import urlsplit

import pyarrow as pa
from pyarrow import fs

from kerastok import atomic
from kerastok.dataset.redaction import describe, public_uri, uri_secrets

_TEMPORARY = re.compile(r"\..+\.[0-9a-f]{12}\.tmp")  # as kerastok.atomic names them
_UPLOAD_BYTES = 32 << 20


@dataclass(frozen=True)
class Folder:
    label: str  # what messages call it
    filesystem: fs.FileSystem = field(repr=False)
    root: str
    secrets: tuple[str, ...] = field(default=(), repr=False)
    server: tuple[str, ...] = ()  # the same for a place, whatever credentials reach it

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
            return cls(label, filesystem, os.path.realpath(root).replace(os.sep, "/").rstrip("/"))
        endpoints = re.findall("[?&]endpoint_override=([^&]*)", location)
        server = (filesystem.type_name, urlsplit(label).netloc, *endpoints)
        return cls(label, filesystem, root.rstrip("/"), secrets, server)

    @property
    def is_local(self) -> bool:
        return isinstance(self.filesystem, fs.LocalFileSystem)

    def path(self, name: str) -> str:
        return f"{self.root}/{name}"

    def info(self, name: str) -> fs.FileInfo:
        return self.filesystem.get_file_info(self.path(name))

    def open(self, name: str) -> pa.NativeFile:
        return self.filesystem.open_input_file(self.path(name))

    def parquet_files(self) -> dict[str, int]:
        """Sizes by relative path, in order of path. Hidden files and folders are left out."""
        files = {
            name: size
            for name, size in self._files()
            if name.endswith(".parquet") and "/." not in f"/{name}"
        }
        return dict(sorted(files.items()))

    def overlaps(self, other: "Folder") -> bool:
        ours, theirs = PurePosixPath(self.root), PurePosixPath(other.root)
        nested = ours.is_relative_to(theirs) or theirs.is_relative_to(ours)
        return nested and self.server == other.server

    def remove(self, name: str) -> None:
        if self.info(name).is_file:
            self.filesystem.delete_file(self.path(name))

    def remove_temporary_files(self) -> None:
        """Removes what a killed process left."""
        for name, _ in self._files():
            if _TEMPORARY.fullmatch(PurePosixPath(name).name):
                self.remove(name)

    def create(self, name: str) -> contextlib.AbstractContextManager[BinaryIO]:
        """A stream whose bytes appear under `name` all at once, if the block ends well."""
        if self.filesystem.type_name == "s3":
            return self._upload(name)
        self.filesystem.create_dir(self.path(name).rpartition("/")[0])
        return self._replace(name) if self.is_local else self._move(name)

    @contextlib.contextmanager
    def _replace(self, name: str) -> Iterator[BinaryIO]:
        with atomic.replacing(self.path(name)) as temporary, temporary.open("wb") as stream:
            yield stream

    @contextlib.contextmanager
    def _move(self, name: str) -> Iterator[BinaryIO]:
        temporary = str(PurePosixPath(name).with_name(f".part.{os.urandom(6).hex()}.tmp"))
        try:
            with self.filesystem.open_output_stream(self.path(temporary)) as stream:
                yield stream
            self.filesystem.move(self.path(temporary), self.path(name))
        finally:
            self.remove(temporary)

    @contextlib.contextmanager
    def _upload(self, name: str) -> Iterator[BinaryIO]:
        # pyarrow can't abandon an upload, and S3 can't rename an object of over 5 GB. So the
        # upload starts only once the file is whole.
        with tempfile.TemporaryFile() as spool:
            yield spool
            spool.seek(0)
            stream = self.filesystem.open_output_stream(self.path(name), compression=None)
            try:
                while data := spool.read(_UPLOAD_BYTES):
                    stream.write(data)
                    stream.flush()  # or a slow network would queue the file in memory
            except BaseException:
                # Closing publishes what was sent. If it fails, an earlier object is still there.
                with contextlib.suppress(OSError):
                    stream.close()
                    self.remove(name)
                raise
            stream.close()

    def _files(self) -> list[tuple[str, int]]:
        selector = fs.FileSelector(self.root or "/", recursive=True, allow_not_found=True)
        try:
            entries = self.filesystem.get_file_info(selector)
        except OSError as error:
            raise OSError(f"Can't list {self.label}: {describe(error, self.secrets)}") from None
        files = [(entry.path, entry.size) for entry in entries if entry.is_file]
        if self.is_local:
            # pyarrow passes over a broken link, but that is an input which the job has lost.
            folders = [entry.path for entry in entries if entry.type == fs.FileType.Directory]
            for folder in filter(os.path.isdir, [self.root, *folders]):
                paths = (f"{folder}/{name}" for name in os.listdir(folder))
                files += [(path, 0) for path in paths if not os.path.exists(path)]
        return [(path[len(self.root) + 1 :], size) for path, size in files]
