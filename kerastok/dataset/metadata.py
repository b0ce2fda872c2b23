"""metadata.json, in the layout of data-prep-kit."""

import json
import sys
import time
from collections.abc import Mapping
from typing import Any

from kerastok.dataset.duplicates import Duplicates
from kerastok.dataset.folders import Folder
from kerastok.dataset.messages import public_uri
from kerastok.dataset.record import Outcome

NAME = "metadata.json"
_JOB_NAME = "Tokenization"


def parse(data: bytes) -> dict[str, Any] | None:
    """None unless a tokenizing job wrote it: ours, or that of data-prep-kit."""
    try:
        content = json.loads(data)
        return content if content["job details"]["job name"] == _JOB_NAME else None
    except (KeyError, TypeError, ValueError):
        return None


def failed_files(content: dict[str, Any]) -> dict[str, str]:
    return content.get("job_output_stats", {}).get("failed_files", {})


def output_stats(
    outcomes: dict[str, Outcome],
    sizes: dict[str, int],
    passed_over: dict[str, str],
    duplicates: Duplicates,
    seconds: float,
) -> dict[str, Any]:
    records = [outcome.record for outcome in outcomes.values() if outcome.record]
    failed = {name: outcome.error for name, outcome in outcomes.items() if outcome.error}
    rows = sum(record.num_rows for record in records)
    tokenized = sum(record.num_tokenized_rows for record in records)
    stats: dict[str, Any] = {
        "source_files": len(outcomes),
        "source_size": sum(sizes[name] for name in outcomes),
        "result_files": len(records),
        "result_size": sum(outcome.result_size for outcome in outcomes.values()),
        "processing_time": round(seconds, 3),
        "num_files": len(records),
        "num_rows": rows,
        "num_tokenized_rows": tokenized,
        "num_empty_rows": rows - tokenized,
        "num_tokens": sum(record.num_tokens for record in records),
        "num_chars": sum(record.num_chars for record in records),
        "source_doc_count": rows,
        "result_doc_count": tokenized,
        "skipped empty tables": len(outcomes) - len(records) - len(failed),
        "num_duplicate_ids": duplicates.rows,
    }
    if duplicates.rows:
        stats["duplicate_id_examples"] = duplicates.examples
    if passed_over:
        stats["passed_over_files"] = passed_over
    if failed:
        stats["failed_files"] = failed
    return stats


def job_metadata(
    *,
    parameters: dict[str, Any],
    stats: dict[str, Any],
    source: Folder,
    target: Folder,
    job_type: str,
    cpus: int,
    started: float,
    pipeline_id: str,
    job_id: str,
    code_location: Mapping[str, Any],
) -> dict[str, Any]:
    ended = time.time()
    return {
        "pipeline": pipeline_id,
        "job details": {
            "job category": "preprocessing",
            "job name": _JOB_NAME,
            "job type": job_type,
            "job id": job_id,
            "start_time": _timestamp(started),
            "end_time": _timestamp(ended),
            "status": "failure" if "failed_files" in stats else "success",
        },
        "code": {
            key: public_uri(str(code_location.get(key, "UNDEFINED")))
            for key in ("github", "build-date", "commit_hash", "path")
        },
        "job_input_params": parameters,
        "execution_stats": {
            "cpus": cpus,
            "gpus": 0,
            "memory": _peak_gibibytes(),
            "object_store": 0,
            "execution time, min": round((ended - started) / 60, 3),
        },
        "job_output_stats": stats,
        "source": _place(source),
        "target": _place(target),
    }


def _timestamp(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))


def _place(folder: Folder) -> dict[str, str]:
    return {"name": folder.label, "type": "path"}


def _peak_gibibytes() -> float:
    if sys.platform == "win32":
        return 0.0
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return round(peak / (1 << 30 if sys.platform == "darwin" else 1 << 20), 2)
