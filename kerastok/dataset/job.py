"""A whole job: from two folders to tokenized files and metadata.json."""

import contextlib
import json
import logging
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, get_args

import pyarrow as pa

from kerastok.dataset import metadata, outputs
from kerastok.dataset.documents import OWN_COLUMNS, Columns
from kerastok.dataset.duplicates import Duplicates, find_duplicates
from kerastok.dataset.files import FileJob
from kerastok.dataset.folders import Folder
from kerastok.dataset.inputs import find_inputs, output_name, sample
from kerastok.dataset.lock import locked
from kerastok.dataset.messages import public_uri, some
from kerastok.dataset.record import Outcome
from kerastok.dataset.runtime import LocalRuntime, Runtime, run_step
from kerastok.dataset.sources import Parquet, ending
from kerastok.dataset.tokenizer import TokenizerArguments, load_tokenizer
from kerastok.errors import check_choice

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
    doc_id_column: str | None = None,
    doc_content_column: str = "contents",
    text_lang: str = "en",
    chunk_size: int = 0,
    none_substitute: str = "",
    checkpointing: bool = False,
    max_files: int = -1,
    num_samples: int = -1,
    data_sets: Sequence[str] | None = None,
    files_to_use: Sequence[str] | None = None,
    orphans: outputs.Orphans = "stop",
    num_processors: int = 0,
    runtime: Literal["local", "ray"] = "local",
    ray_address: str | None = None,
    pipeline_id: str = "pipeline_id",
    job_id: str = "job_id",
    code_location: Mapping[str, Any] | None = None,
    progress: bool = True,
) -> dict[str, Any]:
    """Tokenizes each Parquet or JSON Lines file under `input_folder`, which may be one such file.

    The arguments are the flags of `kerastok dataset`, without their prefixes. Returns what it
    writes to metadata.json. If a file fails, it finishes the others and raises `DatasetError`.
    """
    started = time.time()
    id_column = "document_id" if doc_id_column is None else doc_id_column
    columns = Columns(id_column, doc_content_column, none_substitute, doc_id_column is not None)
    _check_settings(id_column, chunk_size, num_processors, runtime, ray_address)
    _check_selection(max_files, num_samples, data_sets, files_to_use, orphans)
    arguments = TokenizerArguments.parse(tokenizer_args)
    source, target = Folder.at(input_folder), Folder.at(output_folder)
    inputs = find_inputs(source, target, doc_content_column, data_sets or (), files_to_use or ())
    job = FileJob(inputs.folder, target, load_tokenizer(tokenizer, arguments), columns, chunk_size)
    sizes, outcomes = inputs.sizes, {}

    with locked(target):
        outputs.check_replaceable(target, inputs)
        leftovers = outputs.find_orphans(target, inputs, orphans)
        if inputs.passed_over:
            _log.warning(
                "Passed over, as %s explains: %s.", metadata.NAME, some(inputs.passed_over)
            )
        with contextlib.closing(_start(job, runtime, num_processors, ray_address)) as runner:
            outputs.mark_unfinished(target, sizes)
            outputs.remove_temporary_files(target)
            outputs.settle_orphans(target, leftovers)
            processing_started = time.time()
            if checkpointing:
                outcomes = run_step(runner, FileJob.check, "Checking", sizes, progress)
            pending = _cut([name for name in sizes if name not in outcomes], max_files, num_samples)
            if len(outcomes) + len(pending) < len(sizes):
                outputs.mark_unfinished(target, [*outcomes, *pending])
            chosen = {name: sizes[name] for name in pending}
            outcomes |= run_step(runner, FileJob.tokenize, "Tokenizing", chosen, progress)
        outcomes = dict(sorted(outcomes.items()))
        _confirm_outputs(outcomes, target)
        duplicates = _count_duplicates(job, outcomes)
        seconds = time.time() - processing_started
        result = metadata.job_metadata(
            parameters={
                "tokenizer": public_uri(os.fspath(tokenizer)),
                "tokenizer_args": arguments.public_text(),
                "doc_id_column": id_column,
                "doc_content_column": doc_content_column,
                "text_lang": text_lang,
                "chunk_size": chunk_size,
                "none_substitute": none_substitute,
                "checkpointing": checkpointing,
                "max_files": max_files,
                "num_processors": num_processors,
                "random_samples": num_samples,
                "files_to_use": list(files_to_use or sorted(set(map(ending, sizes)))),
                **({"data sets": list(data_sets)} if data_sets else {}),
            },
            stats=metadata.output_stats(outcomes, sizes, inputs.passed_over, duplicates, seconds),
            source=source,
            target=target,
            job_type=runner.job_type,
            cpus=runner.cpus,
            started=started,
            pipeline_id=pipeline_id,
            job_id=job_id,
            code_location=code_location or {},
        )
        outputs.mark_finished(target, json.dumps(result, indent=2).encode() + b"\n")
    if failed := metadata.failed_files(result):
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


def _check_selection(
    max_files: int, num_samples: int, data_sets: Any, files_to_use: Any, orphans: str
) -> None:
    if max_files > 0 and num_samples > 0:
        raise ValueError("Give max_files or num_samples, not both.")
    for name, value in [("data_sets", data_sets), ("files_to_use", files_to_use)]:
        if not isinstance(value, list | tuple | None) or {*map(type, value or ())} - {str}:
            raise ValueError(f"{name} is {value!r}; it must be a list of strings.")
    check_choice("orphans", orphans, get_args(outputs.Orphans))


def _cut(names: list[str], max_files: int, num_samples: int) -> list[str]:
    if num_samples > 0:
        return sample(names, num_samples)
    return names[:max_files] if max_files > 0 else names


def _start(job: FileJob, runtime: str, num_processors: int, ray_address: str | None) -> Runtime:
    if runtime == "local":
        return LocalRuntime(job, num_processors)
    from kerastok.dataset.ray_runtime import RayRuntime

    return RayRuntime(job, num_processors, ray_address)


def _confirm_outputs(outcomes: dict[str, Outcome], target: Folder) -> None:
    """A node that doesn't share the output folder writes to its own disk without an error."""
    written = outputs.output_files(target)
    for name, outcome in outcomes.items():
        if outcome.record and written.get(output_name(name)) != outcome.result_size:
            cause = f"its output is not in {target.label}, which all nodes must share"
            _log.error("%r failed: %s", name, cause)
            outcomes[name] = Outcome(error=cause)


def _count_duplicates(job: FileJob, outcomes: dict[str, Outcome]) -> Duplicates:
    """Reads the ids from the outputs, because a finished input may be gone."""

    def columns() -> Iterator[pa.ChunkedArray]:
        for name, outcome in outcomes.items():
            if outcome.record and outcome.record.id_prefix is None:  # made ids never repeat
                with job.output.open(output_name(name)) as file:
                    yield from (batch.table[0] for batch in Parquet(file).batches([job.columns.id]))

    with job.output.failing_to("count duplicate ids in"):
        duplicates = find_duplicates(columns())
    if duplicates.rows:
        _log.warning(
            "Document ids should be unique, but %d of them repeat an earlier one, such as %s.",
            duplicates.rows,
            ", ".join(repr(example[:80]) for example in duplicates.examples[:3]),
        )
    return duplicates
