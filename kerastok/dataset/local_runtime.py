"""Runs a job on this machine's cores."""

import functools
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed

from kerastok.dataset.files import FileJob, Outcome, Pool, Step
from kerastok.dataset.progress import Progress


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class LocalRuntime:
    """All files share one pool, so it is as full with one large file as with many small ones."""

    job_type = "pure python"

    def __init__(self, job: FileJob, num_processors: int) -> None:
        self.cpus = num_processors or usable_cores()
        self._job = job
        self._pool = Pool(self.cpus)
        self._files = ThreadPoolExecutor(self.cpus)

    def run(
        self, step: Step, sizes: dict[str, int], progress: Progress
    ) -> Iterator[tuple[str, Outcome | None]]:
        names = {
            self._files.submit(
                step, self._job, name, self._pool, functools.partial(progress.update, name)
            ): name
            for name in sizes
        }
        for future in as_completed(names):
            yield names[future], future.result()

    def close(self) -> None:
        # After Ctrl-C, a file under way fails at its next batch and removes its temporary file.
        self._files.shutdown(wait=False, cancel_futures=True)
        self._pool.shutdown()
        self._files.shutdown()
