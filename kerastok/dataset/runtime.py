"""Runs a step on many files with this machine's cores, and shows its progress."""

import contextlib
import functools
import logging
import os
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import Protocol

from tqdm import tqdm

from kerastok.dataset.files import FileJob, Pool, Step
from kerastok.dataset.record import Outcome

_log = logging.getLogger(__name__)


class Progress:
    """Shows input bytes, tokens and time left. Any thread may update it."""

    def __init__(self, label: str, sizes: dict[str, int], visible: bool) -> None:
        self._sizes = sizes
        self._done: dict[str, tuple[int, int]] = {}
        self._tokens = 0
        self._lock = threading.Lock()
        self._bar = tqdm(
            desc=label,
            total=sum(sizes.values()),
            unit="B",
            unit_scale=True,
            mininterval=0.2 if sys.stderr.isatty() else 30,  # a log needs few lines
            miniters=0,
            smoothing=0.05,
            disable=not visible,
        )

    def update(self, name: str, share: float, tokens: int) -> None:
        """Takes a file's totals so far, so a file that starts again is not counted twice."""
        size = round(self._sizes[name] * share)
        with self._lock:
            old_size, old_tokens = self._done.get(name, (0, 0))
            self._done[name] = size, tokens
            self._tokens += tokens - old_tokens
            self._bar.set_postfix_str(f"{tqdm.format_sizeof(self._tokens)} tokens", refresh=False)
            self._bar.update(size - old_size)

    def paused(self) -> contextlib.AbstractContextManager[None]:
        """Clears the bar's line for a message."""
        return tqdm.external_write_mode(sys.stderr)

    def close(self) -> None:
        self._bar.close()


class Runtime(Protocol):
    job_type: str
    cpus: int

    def run(
        self, step: Step, sizes: dict[str, int], progress: Progress
    ) -> Iterator[tuple[str, Outcome | None]]: ...

    def close(self) -> None: ...


def run_step(
    runtime: Runtime, step: Step, label: str, sizes: dict[str, int], visible: bool
) -> dict[str, Outcome]:
    outcomes = {}
    with contextlib.closing(Progress(label, sizes, visible and bool(sizes))) as progress:
        for name, outcome in runtime.run(step, sizes, progress):
            progress.update(name, 1, outcome.record.num_tokens if outcome and outcome.record else 0)
            if outcome is not None:
                outcomes[name] = outcome
                if outcome.error:
                    with progress.paused():
                        _log.error("%r failed: %s", name, outcome.error)
    return outcomes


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
