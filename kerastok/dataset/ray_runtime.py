"""Runs a job on a Ray cluster: one task a file, which reads and writes the storage itself."""

import collections
import contextlib
import logging
import math
import os
from collections.abc import Iterator
from typing import Any
from unittest import mock

from kerastok.dataset.files import FileJob, Pool, Step
from kerastok.dataset.messages import describe, public_uri
from kerastok.dataset.record import Outcome
from kerastok.dataset.runtime import Progress

try:
    import ray
except ImportError:
    raise ImportError("--runtime ray needs Ray: pip install 'kerastok[ray]'") from None

_RETRIES = 3
_POLL_SECONDS = 0.5


class _Mailbox:
    """Carries the tasks' progress to the driver."""

    def __init__(self) -> None:
        self._news: dict[str, tuple[float, int]] = {}

    def post(self, name: str, share: float, tokens: int) -> None:
        self._news[name] = share, tokens

    def collect(self) -> dict[str, tuple[float, int]]:
        news, self._news = self._news, {}
        return news


def _run_file(step: Step, job: FileJob, name: str, threads: int, mailbox: Any) -> Outcome | None:
    with Pool(threads) as pool:
        return step(job, name, pool, lambda share, tokens: mailbox.post.remote(name, share, tokens))


class RayRuntime:
    job_type = "ray"

    def __init__(self, job: FileJob, num_processors: int, address: str | None) -> None:
        self._connected_here = not ray.is_initialized()
        if self._connected_here:
            _connect(address)
        self._job, self._limit = job, num_processors
        self._shared_job = ray.put(job)
        self._task = ray.remote(max_retries=_RETRIES)(_run_file)
        self._mailbox: Any = ray.remote(num_cpus=0, max_restarts=-1)(_Mailbox).remote()
        self.cpus = self._capacity()[0]

    def run(
        self, step: Step, sizes: dict[str, int], progress: Progress
    ) -> Iterator[tuple[str, Outcome | None]]:
        waiting = collections.deque(sorted(sizes, key=sizes.__getitem__, reverse=True))
        total = sum(sizes.values()) or 1
        running: dict[Any, tuple[str, int]] = {}
        news = self._mailbox.collect.remote()
        try:
            while waiting or running:
                cpus, widest = self._capacity()
                for task, (name, threads) in list(running.items()):
                    if threads > widest:  # the only nodes that could run it have gone
                        ray.cancel(task)
                        del running[task]
                        waiting.appendleft(name)
                # Without a limit, queue more than can run: that also lets a cluster scale up.
                free = (self._limit or 2 * cpus) - sum(threads for _, threads in running.values())
                while waiting and free > 0:
                    name = waiting.popleft()
                    threads = max(1, min(math.ceil(cpus * sizes[name] / total), widest, free))
                    task = self._task.options(num_cpus=threads).remote(
                        step, self._shared_job, name, threads, self._mailbox
                    )
                    running[task] = name, threads
                    free -= threads
                ray.wait(list(running), timeout=_POLL_SECONDS)
                if ray.wait([news], timeout=0)[0]:
                    with contextlib.suppress(ray.exceptions.RayError):
                        for name, figures in ray.get(news).items():
                            if any(name == other for other, _ in running.values()):
                                progress.update(name, *figures)
                    news = self._mailbox.collect.remote()
                for task in ray.wait(list(running), num_returns=len(running), timeout=0)[0]:
                    yield running.pop(task)[0], self._result(task)
        finally:
            for task in running:
                ray.cancel(task)

    def close(self) -> None:
        ray.kill(self._mailbox)
        if self._connected_here:
            ray.shutdown()

    def _capacity(self) -> tuple[int, int]:
        """The cores that the job may use, in all and on one node."""
        nodes = [int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]]
        return max(1, min(sum(nodes), self._limit or sum(nodes))), max(1, *nodes)

    def _result(self, task: Any) -> Outcome | None:
        try:
            return ray.get(task)
        except ray.exceptions.RayError as error:
            return self._job.failure(error)


def _connect(address: str | None) -> None:
    if address in (None, "auto"):
        address = os.environ.get("RAY_ADDRESS") or address
    address = address or ray._private.services.find_bootstrap_address(None) or "local"
    # Ray stores and logs its driver's command line, which may hold a token or credentials.
    with mock.patch("ray._private.utils.get_entrypoint_name", lambda: "kerastok dataset"):
        if address == "local":
            with keeping_to_this_machine():
                ray.init(address, resources={"TPU": 0}, logging_level=logging.WARNING)
            return
        try:
            _join(address)
        except (ConnectionError, RuntimeError) as error:
            advice = "" if "://" in address else " From outside the cluster, use ray://HOST:10001."
            raise ConnectionError(
                f"Can't join the Ray cluster at {public_uri(address)}: "
                f"{describe(error, ()).rstrip('.')}.{advice}"
            ) from None


def _join(address: str) -> None:
    """A head forks a server for each ray:// client, and now and then gRPC aborts the child."""
    for _ in range(_RETRIES):
        try:
            ray.init(address, logging_level=logging.WARNING)
            return
        except ConnectionAbortedError:
            ray.shutdown()
    ray.init(address, logging_level=logging.WARNING)


@contextlib.contextmanager
def keeping_to_this_machine() -> Iterator[None]:
    """A cluster that starts in this block contacts no other host, and listens on loopback only.

    Ray has no setting for most of this. If it renames what is replaced here, the block raises
    before anything starts.
    """
    environment = {
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "",
        # On every system, 0 makes Ray use loopback, and not seek the route to a public server.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }
    with (
        mock.patch.dict(os.environ, environment),
        mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),  # read at import
        # The API server reports usage. Even with that and its dashboard off, it asks the metadata
        # addresses of three clouds where it runs. Tasks don't need it.
        mock.patch("ray._private.node.Node.start_api_server", lambda *_, **__: None),
        # A node with TPUs asks Google's metadata address about them.
        mock.patch("ray._private.accelerators.tpu._get_tpu_metadata", lambda key: None),
    ):
        yield
