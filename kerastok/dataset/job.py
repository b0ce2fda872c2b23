"""A whole job: from two folders to tokenized files and metadata.json."""

import contextlib
import json
import logging
import os
import time
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal

import pyarrow as pa

from kerastok.dataset import metadata
from kerastok.dataset.documents import OWN_COLUMNS, Columns
from kerastok.dataset.duplicates import find_duplicates
from kerastok.dataset.encoders import load_tokenizer
from kerastok.dataset.files import FileJob, Outcome, Step, previous_output
from kerastok.dataset.folders import Folder
from kerastok.dataset.local_runtime import LocalRuntime
from kerastok.dataset.progress import Progress
from kerastok.dataset.redaction import describe, public_uri
from kerastok.dataset.source import batches
from kerastok.dataset.tokenizer_arguments import TokenizerArguments

if TYPE_CHECKING:
    from kerastok.dataset.ray_runtime import RayRuntime

_log = logging.getLogger(__name__)


class DatasetError(OSError):
    """Some files failed; the others are finished. `metadata` is what metadata.json holds."""

    metadata: dict[str, Any]


def tokenize_dataset(
    input_folder: str | os.PathLike[str],
    output_folder: str | os.PathLike[str],
    *,
    tokenizer: str | os.PathLike[str] = "hf-internal-testing/llama-tokenizer",
    tokenizer_args: str | Mapping[str, Any] | None = None,
    doc_id_column: str = "document_id",
    doc_content_column: str = "contents",
    text_lang: str = "en",
    chunk_size: int = 0,
    none_substitute: str = "",
    checkpointing: bool = False,
    max_files: int = -1,
    num_processors: int = 0,
    runtime: Literal["local", "ray"] = "local",
    ray_address: str | None = None,
    progress: bool = True,
) -> dict[str, Any]:
    """Tokenizes each Parquet file under `input_folder` to the same path under `output_folder`.

    The arguments are the flags of `kerastok dataset`, without their prefixes. Returns what it
    writes to metadata.json. If a file fails, it finishes the others and raises `DatasetError`.
    """
    started = time.time()
    _check_settings(doc_id_column, chunk_size, num_processors, runtime, ray_address)
    arguments = TokenizerArguments.parse(tokenizer_args)
    source, target = Folder.at(input_folder), Folder.at(output_folder)
    sizes = _find_inputs(source, target)
    columns = Columns(doc_id_column, doc_content_column, none_substitute)
    job = FileJob(source, target, load_tokenizer(tokenizer, arguments), columns, chunk_size)

    with contextlib.closing(_start(job, runtime, num_processors, ray_address)) as runner:
        with _naming_errors(f"write to {target.label}", target):
            target.remove(metadata.NAME)  # an earlier job's "success" must not outlive its files
            target.remove_temporary_files()
        processing_started = time.time()
        outcomes = _run(runner, FileJob.check, "Checking", sizes, progress) if checkpointing else {}
        pending = [name for name in sizes if name not in outcomes]
        chosen = {name: sizes[name] for name in (pending[:max_files] if max_files > 0 else pending)}
        outcomes |= _run(runner, FileJob.tokenize, "Tokenizing", chosen, progress)
    outcomes = dict(sorted(outcomes.items()))
    _confirm_outputs(outcomes, target)

    with _naming_errors("count duplicate ids", source):
        duplicates = find_duplicates(_document_ids(job, outcomes))
    if duplicates.rows:
        _log.warning(
            "Document ids should be unique, but %d of them repeat an earlier one, such as %s.",
            duplicates.rows,
            ", ".join(repr(example[:80]) for example in duplicates.examples[:3]),
        )
    result = metadata.job_metadata(
        parameters={
            "tokenizer": public_uri(os.fspath(tokenizer)),
            "tokenizer_args": arguments.public_text(),
            "doc_id_column": doc_id_column,
            "doc_content_column": doc_content_column,
            "text_lang": text_lang,
            "chunk_size": chunk_size,
            "none_substitute": none_substitute,
            "checkpointing": checkpointing,
            "max_files": max_files,
            "num_processors": num_processors,
        },
        stats=metadata.output_stats(outcomes, sizes, duplicates, time.time() - processing_started),
        source=source,
        target=target,
        job_type=runner.job_type,
        cpus=runner.cpus,
        started=started,
    )
    with _naming_errors(f"write {metadata.NAME} to {target.label}", target):
        target.remove_temporary_files()
        with target.create(metadata.NAME) as sink:
            sink.write(json.dumps(result, indent=2).encode() + b"\n")
    if failed := result["job_output_stats"].get("failed_files"):
        name, cause = next(iter(failed.items()))
        error = DatasetError(
            f"{len(failed)} of {len(outcomes)} files failed, as {metadata.NAME} lists; the "
            f"others are finished. The first is {name!r}: {cause}"
        )
        error.metadata = result
        raise error
    return result


def _check_settings(
    id_column: str, chunk_size: int, num_processors: int, runtime: str, ray_address: str | None
) -> None:
    if id_column in OWN_COLUMNS:
        raise ValueError(f"The id column can't be {id_column!r}: the output has its own.")
    for name, value in [("chunk_size", chunk_size), ("num_processors", num_processors)]:
        if value < 0:
            raise ValueError(f"{name} is {value}; it must be 0 or more.")
    if runtime not in ("local", "ray"):
        raise ValueError(f"The runtime is {runtime!r}; it must be 'local' or 'ray'.")
    if ray_address and runtime != "ray":
        raise ValueError("A Ray address needs the runtime 'ray' (--runtime ray).")


def _find_inputs(source: Folder, target: Folder) -> dict[str, int]:
    if source.overlaps(target):
        raise ValueError(
            f"The output folder {target.label} overlaps the input folder {source.label}; choose "
            "one beside it, so that no input can be overwritten."
        )
    sizes = source.parquet_files()
    if not sizes:
        raise FileNotFoundError(f"{source.label} is not a folder with .parquet files in it.")
    if source.is_local and target.is_local:
        inputs = {os.path.realpath(source.path(name)) for name in sizes}
        for name in sizes:
            if os.path.realpath(target.path(name)) in inputs:
                raise ValueError(
                    f"Through a link, {name!r} in {target.label} is an input; choose another "
                    "output folder."
                )
    # Swapped folders stop here, before the input's own metadata.json is replaced.
    if common := sizes.keys() & target.parquet_files().keys():
        with _naming_errors(f"write to {target.label}", target):
            previous_output(target, min(common))
    return sizes


def _start(
    job: FileJob, runtime: str, num_processors: int, ray_address: str | None
) -> "LocalRuntime | RayRuntime":
    if runtime == "local":
        return LocalRuntime(job, num_processors)
    from kerastok.dataset.ray_runtime import RayRuntime

    return RayRuntime(job, num_processors, ray_address)


def _run(
    runner: "LocalRuntime | RayRuntime",
    step: Step,
    label: str,
    sizes: dict[str, int],
    visible: bool,
) -> dict[str, Outcome]:
    outcomes = {}
    with contextlib.closing(Progress(label, sizes, visible and bool(sizes))) as progress:
        for name, outcome in runner.run(step, sizes, progress):
            progress.update(name, 1, outcome.record.num_tokens if outcome and outcome.record else 0)
            if outcome is not None:
                outcomes[name] = outcome
                if outcome.error:
                    with progress.paused():
                        _log.error("%r failed: %s", name, outcome.error)
    return outcomes


def _confirm_outputs(outcomes: dict[str, Outcome], target: Folder) -> None:
    """A node that doesn't share the output folder writes to its own disk without an error."""
    written = target.parquet_files()
    for name, outcome in outcomes.items():
        if outcome.record and written.get(name) != outcome.result_size:
            cause = f"its output is not in {target.label}, which all nodes must share"
            _log.error("%r failed: %s", name, cause)
            outcomes[name] = Outcome(error=cause)


def _document_ids(job: FileJob, outcomes: dict[str, Outcome]) -> Iterator[pa.ChunkedArray]:
    for name, outcome in outcomes.items():
        if outcome.record:
            with job.input.open(name) as file:
                yield from (table[job.columns.id] for table in batches(file, [job.columns.id]))


@contextlib.contextmanager
def _naming_errors(action: str, folder: Folder) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        raise OSError(f"Can't {action}: {describe(error, folder.secrets)}") from None
