"""The command on a real Ray cluster of two nodes, on loopback."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import psutil
import pytest

from tests import data
from tests.dataset.support import snapshot, totals, wait_for, write, write_large

SECRET = "hf_MadeUp0123"


class Cluster(NamedTuple):
    flags: list[str]
    environment: dict[str, str]
    process: psutil.Process
    home: Path


@pytest.fixture(scope="module")
def cluster():
    with tempfile.TemporaryDirectory() as home:  # tmp_path is too long for Ray's sockets
        # Without this file, Ray asks the clouds' metadata addresses where it runs, even with
        # usage statistics and the dashboard off.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        environment = {key: os.environ[key] for key in os.environ if not key.startswith("RAY_")}
        environment |= {
            "HOME": home,
            "RAY_TMPDIR": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            # Ray would still tell its server that the statistics are off.
            "RAY_USAGE_STATS_REPORT_URL": "",
            # On every system, 0 makes Ray use loopback and not probe for the machine's address.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }
        with subprocess.Popen(
            [sys.executable, "-m", "tests.dataset.ray_cluster"],
            cwd=data.ROOT,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            address = process.stdout.readline().strip()
            assert address.startswith("127.0.0.1:")
            flags = ["--runtime", "ray", "--ray-address", address]
            yield Cluster(flags, environment, psutil.Process(process.pid), Path(home))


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


def test_checkpoints_and_failures(job, cluster):
    write(job.input / "done.parquet", ["tea"])
    job.run()
    inode = (job.output / "done.parquet").stat().st_ino
    write(job.input / "new.parquet", ["hot", None])
    job.run(clean := job.root / "clean")
    (job.input / "junk.parquet").write_text("not Parquet at all")
    flags = [*cluster.flags, "--runtime_num_processors", "1", "--data_checkpointing"]
    result = job.shell(*flags, env=cluster.environment)
    assert result.returncode == 1
    assert "'junk.parquet' failed" in result.stderr
    assert snapshot(job.output) == snapshot(clean)
    assert (job.output / "done.parquet").stat().st_ino == inode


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
