"""The output folder as a whole: what it holds, whether its job ended, and what is left over."""

import collections
import contextlib
import functools
import itertools
import json
import logging
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import pyarrow as pa
import pyarrow.parquet as pq

from kerastok.dataset import metadata
from kerastok.dataset.folders import Folder, is_temporary
from kerastok.dataset.inputs import Inputs, output_name
from kerastok.dataset.messages import describe, some
from kerastok.dataset.record import Record, file_sha256, holds_tokens, read_record

# Lists the outputs that a job is about to write. It is there until that job has ended.
UNFINISHED = "_unfinished.json"
Orphans = Literal["stop", "keep", "remove"]
_REQUESTS_AT_ONCE = 16

_log = logging.getLogger(__name__)


def output_files(folder: Folder) -> dict[str, int]:
    """Sizes by relative path, in order of path."""
    return {name: size for name, size in folder.listing().files.items() if _is_output(name)}


def _is_output(name: str) -> bool:
    return name.endswith(".parquet") and "/." not in f"/{name}"


def previous_output(folder: Folder, name: str) -> pq.FileMetaData | None:
    """None if it is absent or cut short. Raises if it may be a table that no job has written."""
    footer = None
    if folder.info(name).is_file:
        try:
            with folder.open(name) as file, contextlib.suppress(pa.ArrowInvalid):
                footer = pq.read_metadata(file)
        except OSError as error:
            raise FileExistsError(
                f"{name!r} is already there, and can't be read "
                f"({describe(error, folder.secrets)}); try again, or remove it"
            ) from None
    if footer and not holds_tokens(footer):
        raise FileExistsError(
            f"{name!r} is already there, holds no tokens and may be an input; move it, or choose "
            "another output folder"
        )
    return footer


def check_replaceable(target: Folder, inputs: Inputs) -> None:
    """Refuses a folder that belongs to something else, as when input and output are swapped."""
    with target.failing_to("write to"):
        if common := output_files(target).keys() & map(output_name, inputs.sizes):
            previous_output(target, min(common))
        data = target.read(metadata.NAME)
    if data is not None and metadata.parse(data) is None:
        raise FileExistsError(
            f"{target.label} has a {metadata.NAME} that no tokenizing job wrote; move it, or "
            "choose another output folder."
        )


# The start and end of a job


def mark_unfinished(target: Folder, inputs: Iterable[str]) -> None:
    with target.failing_to("write to"):
        with target.create(UNFINISHED) as sink:
            sink.write(json.dumps([output_name(name) for name in inputs], indent=0).encode())
        target.remove(metadata.NAME)  # an earlier job's "success" must not outlive its files


def remove_temporary_files(target: Folder) -> None:
    """Removes what a killed process left, but nothing behind a link that leads out."""
    for name in target.listing().files:
        if is_temporary(name) and target.holds(target, name):
            with target.failing_to("write to"):
                target.remove(name)


def mark_finished(target: Folder, content: bytes) -> None:
    remove_temporary_files(target)
    with target.failing_to(f"write {metadata.NAME} to"):
        with target.create(metadata.NAME) as sink:
            sink.write(content)
        target.remove(UNFINISHED)


def whole_output_files(folder: Folder) -> dict[str, int]:
    """As `output_files`, but refuses the output of a job that failed or has not ended."""
    files, broken_links, _ = folder.listing()
    if lost := [name for name in broken_links if "/." not in f"/{name}"]:
        raise FileNotFoundError(f"{folder.label} is not whole: the links {some(lost)} are broken.")
    with folder.failing_to("read"):
        problem = _what_is_missing(folder, "", files)
    for parent, path in folder.parents():  # the folder may be one part of a job's output
        with contextlib.suppress(OSError):
            problem = problem or _what_is_missing(parent, f"{path}/", files)
    # The job may have ended since the listing. And one of release 0.1 leaves only temporary files.
    signs = [name for name in files if name == UNFINISHED or is_temporary(name)]
    if signs and metadata.NAME not in files:
        problem = problem or f"its job is still running or was stopped, as {signs[0]!r} shows"
    if problem:
        raise ValueError(
            f"{folder.label} is not whole: {problem}. Let the job end, or run it again with "
            "--data_checkpointing true."
        )
    return {name: size for name, size in files.items() if _is_output(name)}


def _what_is_missing(job_folder: Folder, prefix: str, files: dict[str, int]) -> str | None:
    def below_prefix(names: Iterable[str]) -> list[str]:
        return [name.removeprefix(prefix) for name in names if name.startswith(prefix)]

    if (data := job_folder.read(UNFINISHED)) is not None:
        planned = below_prefix(json.loads(data))
        if absent := [name for name in planned if name not in files]:
            return f"its job is still running or was stopped, and has not written {some(absent)}"
        if planned or not prefix:
            return "its job is still running or was stopped, and some files may be out of date"
    ended = metadata.parse(job_folder.read(metadata.NAME) or b"")
    if ended and (failed := below_prefix(metadata.failed_files(ended))):
        return f"its job failed on {some(failed)}, as {metadata.NAME} says"
    return None


# Outputs whose inputs are gone or renamed


def find_orphans(target: Folder, inputs: Inputs, choice: Orphans) -> dict[str, str | None]:
    """The outputs that must go, each with the name that its input has now, if it has one.

    An output whose input is nowhere may be the only copy, so it goes only by the user's choice.
    """
    sizes = inputs.sizes | inputs.unselected
    namesakes = {output_name(name): name for name in sizes}
    orphans: dict[str, str | None] = {}
    names_by_size = collections.defaultdict(list)
    for name, size in sizes.items():
        names_by_size[size].append(name)
    checksum = functools.cache(functools.partial(_checksum, inputs.folder))
    for name, record in _records(target).items():
        # Another file may have taken the input's name. Only inputs of the right size are read.
        owners = names_by_size[record.input_size] if record else []
        if record and owners != [namesakes.get(name)]:
            owners = [owner for owner in owners if checksum(owner) == record.input_sha256]
        if name not in map(output_name, owners) and (owners or name not in namesakes):
            orphans[name] = next(iter(owners), None)
    if choice == "keep":
        orphans = {name: renamed for name, renamed in orphans.items() if renamed}
    elif choice == "stop" and (lost := [name for name in orphans if not orphans[name]]):
        raise FileExistsError(
            f"{target.label} holds tokens whose inputs are not in {inputs.folder.label}: "
            f"{some(lost)}. They may be the only copy. Run again with --orphans keep to train on "
            "them too, or with --orphans remove."
        )
    if outside := [name for name in orphans if not target.holds(target, name)]:
        raise FileExistsError(
            f"{some(outside)} in {target.label} no longer belong to an input of that name, but lie "
            "behind a link that leads out of it. Remove them, or the link, yourself."
        )
    return orphans


def _records(target: Folder) -> dict[str, Record | None]:
    """Of each output. A table that isn't ours is left out, since it is not ours to remove."""

    def read(name: str) -> list[tuple[str, Record | None]]:
        with contextlib.suppress(FileExistsError):
            if footer := previous_output(target, name):
                return [(name, read_record(footer))]
        return []

    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        return dict(itertools.chain(*pool.map(read, output_files(target))))


def _checksum(folder: Folder, name: str) -> str | None:
    """None for an input that can't be read, which will fail in its turn."""
    with contextlib.suppress(OSError), folder.open(name) as file:
        return file_sha256(file)
    return None


def settle_orphans(target: Folder, orphans: dict[str, str | None]) -> None:
    waiting = dict(orphans)
    while waiting:
        # If a is now b and b is now c, then b's output moves first.
        first, renamed = waiting.popitem()
        chain = [(first, renamed)]
        while renamed and (in_the_way := output_name(renamed)) in waiting:
            chain.append((in_the_way, renamed := waiting.pop(in_the_way)))
        with target.failing_to("write to"):
            if renamed and output_name(renamed) in dict(chain):  # a circle, so one is made anew
                _remove(target, chain.pop()[0], f"its input is now {renamed!r}, to be done again")
            for name, renamed in reversed(chain):
                if renamed and not _has_same_input(target, name, output_name(renamed)):
                    _log.warning("The input of %r is now %r, so its output moves.", name, renamed)
                    target.rename(name, output_name(renamed))
                elif renamed:
                    _remove(target, name, f"{renamed!r} has the same documents")
                else:
                    _remove(target, name, "its input is gone")


def _remove(target: Folder, name: str, reason: str) -> None:
    _log.warning("%r is removed: %s.", name, reason)
    target.remove(name)


def _has_same_input(target: Folder, *names: str) -> bool:
    footers = (previous_output(target, name) for name in names)
    records = (footer and read_record(footer) for footer in footers)
    return len({record and record.input_sha256 for record in records}) == 1
