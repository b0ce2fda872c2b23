"""The command on real Ray clusters, on loopback."""

import contextlib
import http.server
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import psutil
import pytest

from tests import data
from tests.dataset.support import snapshot, totals, wait_for, write, write_large

SECRET = "hf_MadeUp0123"


class Cluster(NamedTuple):
    flags: list[str]
    client_address: str
    environment: dict[str, str]
    process: psutil.Process
    home: Path


class Proxy(http.server.BaseHTTPRequestHandler):
    """Notes each request for another host, and passes none on."""

    def refuse(self):
        self.server.requests.append(self.path)
        self.send_error(403)

    do_GET = do_POST = do_PUT = do_CONNECT = refuse


@contextlib.contextmanager
def serving(handler):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@contextlib.contextmanager
def sealed_environment():
    """Keeps Ray on this machine even if kerastok's own guard is broken."""
    # tmp_path is too long for Ray's sockets.
    with tempfile.TemporaryDirectory() as home, serving(Proxy) as proxy:
        proxy.requests = []
        # With this file, Ray's API server doesn't ask the clouds' metadata addresses.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        kept = [key for key in os.environ if not re.match(r"RAY_|\w+_PROXY$", key.upper())]
        yield {key: os.environ[key] for key in kept} | {
            "HOME": home,
            "RAY_TMPDIR": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            # Ray's server for ray:// forks while its threads use gRPC.
            "GRPC_ENABLE_FORK_SUPPORT": "0",
            "http_proxy": f"http://127.0.0.1:{proxy.server_port}",
            "https_proxy": f"http://127.0.0.1:{proxy.server_port}",
            "no_proxy": "127.0.0.1,localhost",
        }
    assert proxy.requests == []


@pytest.fixture(scope="module")
def cluster():
    with (
        sealed_environment() as environment,
        subprocess.Popen(
            [sys.executable, "-m", "tests.dataset.ray_cluster"],
            cwd=data.ROOT,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process,
    ):
        address, client_address = process.stdout.readline().split()
        assert address.startswith("127.0.0.1:")
        flags, home = ["--runtime", "ray", "--ray-address", address], Path(environment["HOME"])
        yield Cluster(flags, client_address, environment, psutil.Process(process.pid), home)


@pytest.mark.parametrize("address", [None, "local"])
def test_a_new_cluster_starts_only_under_the_guard(address, monkeypatch):
    import ray
    from ray._private import node, services
    from ray._private.accelerators import tpu

    from kerastok.dataset import ray_runtime

    def init(address, resources, **_):
        assert (address, resources) == ("local", {"TPU": 0})
        assert node.Node.start_api_server is not start_api_server
        assert tpu._get_tpu_metadata is not get_tpu_metadata
        assert not ray._private.ray_constants.ENABLE_RAY_CLUSTER
        assert os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == "0"
        assert os.environ["RAY_USAGE_STATS_ENABLED"] == "0"
        raise InterruptedError("nothing starts")

    start_api_server, get_tpu_metadata = node.Node.start_api_server, tpu._get_tpu_metadata
    monkeypatch.setattr(ray, "init", init)
    monkeypatch.setattr(services, "find_bootstrap_address", lambda _: None)
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "1")
    with pytest.raises(InterruptedError):
        ray_runtime.RayRuntime(None, 0, address)
    assert os.environ["RAY_USAGE_STATS_ENABLED"] == "1"


def test_a_client_server_that_dies_at_its_start_is_asked_for_again(monkeypatch):
    import ray

    from kerastok.dataset import ray_runtime

    died = ConnectionAbortedError("Starting Ray client server failed.")
    monkeypatch.setattr(ray, "init", init := mock.Mock(side_effect=[died, None, *[died] * 4]))
    ray_runtime._connect("ray://127.0.0.1:1")
    assert init.call_count == 2
    with pytest.raises(ConnectionError, match=r"Can't join.*client server failed"):
        ray_runtime._connect("ray://127.0.0.1:1")


@pytest.mark.thorough
def test_a_new_cluster_has_no_api_server(job):
    write(job.input / "a.parquet", ["tea"])
    job.run(clean := job.root / "clean")
    with sealed_environment() as environment:
        result = job.shell("--run_locally", "true", env=environment)
        logs = {path.name for path in Path(environment["HOME"]).rglob("*")}
    assert result.returncode == 0, result.stderr
    assert snapshot(job.output) == snapshot(clean)
    assert "raylet.out" in logs and not [name for name in logs if name.startswith("dashboard.")]


def stop_a_writer(cluster, folder):
    """Suspends a worker that is in the middle of a file, if there is one."""
    if not any(folder.glob(".*.tmp")):
        return None
    for process in cluster.process.children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            if process.name().startswith("ray::"):
                process.suspend()
                if any(file.path.startswith(f"{folder}/.") for file in process.open_files()):
                    return process
                process.resume()
    return None


@pytest.mark.slow
def test_a_killed_worker_changes_nothing(job, cluster):
    write_large(job.input, files=4)
    job.run(clean := job.root / "clean")
    command = job.command(*cluster.flags, "--tkn_tokenizer_args", f"use_auth_token={SECRET}")
    with (
        (job.root / "log").open("w") as log,
        subprocess.Popen(command, env=cluster.environment, stdout=log, stderr=log) as driver,
    ):
        victim = wait_for(lambda: stop_a_writer(cluster, job.output), driver)
        libraries = "".join(each.path for each in victim.memory_maps())
        victim.kill()
    printed = (job.root / "log").read_text()
    assert driver.returncode == 0, printed
    assert snapshot(job.output) == snapshot(clean)
    assert totals(job.output) == totals(clean)
    metadata = json.loads((job.output / "metadata.json").read_text())
    assert (metadata["job details"]["job type"], metadata["execution_stats"]["cpus"]) == ("ray", 4)
    logs = [path for path in cluster.home.rglob("*") if path.is_file()]
    assert any(path.name.startswith("gcs_server") for path in logs)
    assert [path for path in logs if SECRET.encode() in path.read_bytes()] == []
    assert SECRET not in printed
    assert "libarrow" in libraries and "libtensorflow" not in libraries


@pytest.mark.thorough
@pytest.mark.parametrize("from_outside", [False, True])
def test_checkpoints_and_failures(job, cluster, from_outside):
    write(job.input / "done.parquet", ["tea"])
    job.run()
    inode = (job.output / "done.parquet").stat().st_ino
    write(job.input / "new.parquet", ["hot", None])
    job.run(clean := job.root / "clean")
    (job.input / "junk.parquet").write_text("not Parquet at all")
    flags = [*cluster.flags, "--runtime_num_processors", "1", "--data_checkpointing"]
    flags += ["--ray-address", cluster.client_address] if from_outside else []
    result = job.shell(*flags, env=cluster.environment)
    assert result.returncode == 1
    assert "'junk.parquet' failed" in result.stderr and "Traceback" not in result.stderr
    assert snapshot(job.output) == snapshot(clean)
    assert (job.output / "done.parquet").stat().st_ino == inode


@pytest.mark.thorough
def test_the_cluster_stays_on_loopback(cluster):
    processes = cluster.process.children(recursive=True)
    assert sum(process.name() == "raylet" for process in processes) == 2
    addresses = set()
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            for each in process.net_connections():
                addresses |= {
                    end.ip.removeprefix("::ffff:") for end in (each.laddr, each.raddr) if end
                }
    assert addresses == {"127.0.0.1"}
