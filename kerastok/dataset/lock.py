"""Lets one job at a time into an output folder, on any storage.

Object stores have no locks. So a job first puts a file of its own into the folder, and then looks
for those of others: of two jobs that start together, at least one sees the other. A job rewrites
its file every few seconds, and one that has gone stale was left by a job that died.
"""

import contextlib
import hashlib
import os
import re
import socket
import threading
import time
from collections.abc import Iterator

from pyarrow import fs

from kerastok.dataset.folders import Folder

BEAT_SECONDS = 10.0
STALE_SECONDS = 45.0
POLL_SECONDS = 1.0  # Google Cloud Storage takes one write a second to an object
_NAME = re.compile(r"\.job\.\d+\.(?P<machine>[0-9a-f]+)\.(?P<process>\d{1,9})\.lock")


@contextlib.contextmanager
def locked(folder: Folder) -> Iterator[None]:
    """Raises at once if the folder can't be written, or if another job is at work in it."""
    name, done = f".job.{time.time_ns()}.{_machine()}.{os.getpid()}.lock", threading.Event()

    def keep_beating() -> None:
        while True:
            with contextlib.suppress(OSError):  # the next one may get through
                _beat(folder, name, holds=True)
            if done.wait(BEAT_SECONDS):
                return

    with contextlib.ExitStack() as stack:
        stack.callback(_release, folder, name)
        with folder.failing_to("write to"):
            rival = _live_rival(folder, name)
        if rival:
            raise FileExistsError(
                f"Another job is writing to {folder.label}, and holds {rival!r} there. Wait for "
                "it, or choose another output folder."
            )
        heart = threading.Thread(target=keep_beating, daemon=True)
        heart.start()
        stack.callback(heart.join)
        stack.callback(done.set)
        yield


def _live_rival(folder: Folder, name: str) -> str | None:
    """Watches the other jobs' files until all are gone or stale, or one's job shows life."""
    deadline = time.monotonic() + STALE_SECONDS + BEAT_SECONDS
    first_seen: dict[str, int] = {}
    while True:
        _beat(folder, name, holds=False)
        now = folder.info(name).mtime_ns  # by the storage's clock, as the others' times are
        rivals = []
        for other in filter(lambda entry: entry.base_name != name, _locks(folder)):
            running = _is_running(other.base_name)
            if running is False or now - other.mtime_ns > STALE_SECONDS * 1e9:
                _release(folder, other.base_name)
                continue
            has_beaten = first_seen.setdefault(other.base_name, other.mtime_ns) != other.mtime_ns
            # Names sort by their time of start. The later job yields, unless it is at work already.
            goes_first = other.base_name < name or other.size
            if (goes_first and (running or has_beaten)) or time.monotonic() > deadline:
                return other.base_name
            rivals.append(other)
        if not rivals:
            return None
        time.sleep(POLL_SECONDS)


def _locks(folder: Folder) -> list[fs.FileInfo]:
    return [entry for entry in folder.entries() if _NAME.fullmatch(entry.base_name)]


def _beat(folder: Folder, name: str, holds: bool) -> None:
    """The file is empty for as long as its job waits."""
    with folder.overwrite(name) as stream:
        stream.write(f"{socket.gethostname()}\n".encode() if holds else b"")


def _release(folder: Folder, name: str) -> None:
    with contextlib.suppress(OSError):  # it will go stale
        folder.remove(name)


def _machine() -> str:
    """The same for processes that see each other's ids. Containers on one host don't."""
    namespace = os.path.realpath("/proc/self/ns/pid").rpartition("/")[2]
    return hashlib.sha256(f"{socket.gethostname()} {namespace}".encode()).hexdigest()[:12]


def _is_running(name: str) -> bool | None:
    """Whether the process that holds a lock lives, or None if that can't be told from here."""
    holder = _NAME.fullmatch(name)
    if not holder or holder["machine"] != _machine() or os.name != "posix":
        return None
    if int(holder["process"]) == os.getpid():
        return None  # another thread, or a restarted container whose job had the same id
    try:
        os.kill(int(holder["process"]), 0)  # sends nothing
    except OSError as error:
        return not isinstance(error, ProcessLookupError)
    return True
