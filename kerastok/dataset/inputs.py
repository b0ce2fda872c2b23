"""Finds the files that a job reads, and says why it passes over the others."""

import contextlib
import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from pyarrow import fs

from kerastok.dataset import sources
from kerastok.dataset.folders import Folder
from kerastok.dataset.messages import some

# Up to the first part of a path that starts with . or _, as Spark's _temporary/ does.
_HIDDEN = re.compile(r"(.*?/)??[._][^/]*/?")
_COPY = re.compile(r"(~|\.(bak|old|orig|tmp|part|crdownload|incomplete|_copying_))$", re.I)
# Tables that keep the files of deleted rows, and the folder that tells each.
_TABLE_FOLDERS = {"_delta_log": "a Delta", ".hoodie": "a Hudi"}
_ICEBERG = re.compile(r"(.*/)?metadata/[^/]*\.metadata\.json")


@dataclass(frozen=True)
class Inputs:
    folder: Folder
    sizes: dict[str, int]  # of the files to tokenize, in order of path
    unselected: dict[str, int]  # of the files that `data_sets` or `endings` leave out
    passed_over: dict[str, str]  # the reason for each other file


def output_name(name: str) -> str:
    """
    >>> output_name("en/a.jsonl.gz"), output_name("b.parquet"), output_name("000000_0")
    ('en/a.parquet', 'b.parquet', '000000_0.parquet')
    """
    return f"{name.removesuffix(sources.ending(name)).lstrip('.')}.parquet"


def find_inputs(
    source: Folder,
    target: Folder,
    content_column: str,
    data_sets: Sequence[str],
    endings: Sequence[str],
) -> Inputs:
    """`source` is a folder or one file. Empty `data_sets` and `endings` select every input."""
    if source.holds(target) or target.holds(source):
        raise ValueError(
            f"The output folder {target.label} overlaps the input {source.label}; choose one "
            "beside it, so that no input can be overwritten."
        )
    with source.failing_to("read"):
        is_file = source.is_file
    if is_file:
        parent, name = next(source.parents())
        return Inputs(parent, {name: parent.info(name).size}, {}, {})
    found, passed_over = _sort_out(source, content_column, endings)
    selected = _select(source, found, data_sets, endings)
    if not selected:
        kinds = " or ".join(endings or ["Parquet", "JSON Lines"])
        others = f" Passed over: {some(passed_over)}." if passed_over else ""
        raise FileNotFoundError(f"{source.label} is not a folder with {kinds} files in it.{others}")
    _check_outputs_are_apart(source, target, selected)
    unselected = {name: size for name, size in found.items() if name not in selected}
    passed_over |= dict.fromkeys(unselected, "not selected")
    return Inputs(source, selected, unselected, dict(sorted(passed_over.items())))


def sample(names: Iterable[str], count: int) -> list[str]:
    """A choice that looks random, and is the same when the command runs again."""
    return sorted(sorted(names, key=lambda name: hashlib.sha256(name.encode()).digest())[:count])


def _sort_out(
    source: Folder, content_column: str, endings: Sequence[str]
) -> tuple[dict[str, int], dict[str, str]]:
    """The size of each input, and why each other file is none."""
    listing = source.listing()
    _refuse_table(source, listing.files)
    found: dict[str, int] = {}
    passed_over = dict.fromkeys(listing.unvisited, "a link to a folder that is read, or no file")
    real_paths = {name: source.real_path(name) for name in [*listing.files, *listing.broken_links]}
    first_names: dict[str, str] = {}
    # Links go last, so that a file is known by its own name.
    for name in sorted(real_paths, key=lambda name: real_paths[name] != source.path(name)):
        if hidden := _HIDDEN.match(name):
            passed_over[hidden[0]] = "its name starts with . or _"
        elif name not in listing.files:
            found[name] = 0  # a broken link is an input that has been lost, and fails as one
        elif reason := _why_no_input(source, name, content_column, endings):
            passed_over[name] = reason
        elif (first := first_names.setdefault(real_paths[name], name)) != name:
            passed_over[name] = f"the same file as {first}"
        else:
            found[name] = listing.files[name]
    return dict(sorted(found.items())), passed_over


def _why_no_input(
    source: Folder, name: str, content_column: str, endings: Sequence[str]
) -> str | None:
    is_json = name.lower().endswith(".json")
    if not is_json and (sources.ending(name) or _ends_in(name, endings)):
        return None
    if _COPY.search(name):
        return "a backup or an unfinished copy"
    # A file that can't be read may be an input, so it is taken, and fails by name.
    with contextlib.suppress(OSError, UnicodeError), source.open(name) as file:
        if is_json and not sources.holds_json_lines(file, content_column):
            return "JSON, but not JSON Lines"
        if not is_json and not sources.starts_as_parquet(file):
            return "neither Parquet nor named as JSON Lines"
    return None


def _ends_in(name: str, endings: Sequence[str]) -> bool:
    return name.lower().endswith(tuple(ending.lower() for ending in endings))


def _select(
    source: Folder, found: dict[str, int], data_sets: Sequence[str], endings: Sequence[str]
) -> dict[str, int]:
    names = [name for name in found if not endings or _ends_in(name, endings)]
    chosen = set() if data_sets else set(names)
    for data_set in data_sets:
        if not (members := [name for name in names if f"/{data_set.strip('/')}/" in f"/{name}"]):
            raise FileNotFoundError(f"{source.label} has no folder {data_set!r} with inputs in it.")
        chosen.update(members)
    return {name: found[name] for name in names if name in chosen}


def _refuse_table(source: Folder, names: Iterable[str]) -> None:
    signs = {name: "an Iceberg" for name in names if _ICEBERG.fullmatch(name)}
    for sign, kind in _TABLE_FOLDERS.items():
        signs |= {name: kind for name in names if f"/{sign}/" in f"/{name}"}
        for parent, path in source.parents():  # the input may be one partition of a table
            with contextlib.suppress(OSError):
                if parent.info(sign).type == fs.FileType.Directory:
                    signs["../" * (path.count("/") + 1) + sign] = kind
    for name, kind in signs.items():
        raise ValueError(
            f"{source.label} holds files of {kind} table, as {name!r} shows, and those include "
            "deleted rows. Write the table's current rows to Parquet with its own library, and "
            "tokenize that."
        )


def _check_outputs_are_apart(source: Folder, target: Folder, names: Iterable[str]) -> None:
    real_paths = {source.real_path(name) for name in names} if source.is_local else set()
    inputs_by_output: dict[str, str] = {}
    for name in names:
        output = output_name(name)
        if (other := inputs_by_output.setdefault(output, name)) != name:
            raise ValueError(
                f"{other!r} and {name!r} would both give {output!r}, and may hold the same "
                "documents. Rename one, or choose a kind, as with --data_files_to_use "
                "\"['.parquet']\"."
            )
        if target.holds(source, name) or target.real_path(output) in real_paths:
            raise ValueError(
                f"Through a link, {name!r} is both an input and in {target.label}; choose another "
                "output folder."
            )
