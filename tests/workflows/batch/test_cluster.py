"""A real Dask scheduler and two worker processes, all on 127.0.0.1."""

import json
import math
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import polars as pl
import pytest
from distributed import Client
from support.samples import generate_noisy_topics
from support.servers import find_free_port, wait_until

import classmark
from classmark.core.runtime import dask_executor as dask_executor
from classmark.core.runtime import progress
from classmark.core.runtime.executor import map_jobs

MANUSCRIPTS = Path(classmark.__file__).parent / "demo" / "manuscripts"


class Cluster:
    def __init__(self, directory):
        self.directory, self.workers = directory, []
        self.address = f"tcp://127.0.0.1:{find_free_port()}"
        arguments = "--no-dashboard --dashboard-address 127.0.0.1:0"
        self.scheduler = self._start_process(
            "scheduler", "--host", self.address, *arguments.split()
        )

    def _start_process(self, *arguments):
        command = [sys.executable, "-m", "dask", *arguments]
        return subprocess.Popen(command, cwd=self.directory, stderr=subprocess.DEVNULL)

    def stop(self):
        for process in (*self.workers, self.scheduler):
            process.kill()
            process.wait()

    def add_worker(self):
        arguments = "--host 127.0.0.1 --nthreads 1 --no-nanny --dashboard-address 127.0.0.1:0"
        self.workers.append(self._start_process("worker", self.address, *arguments.split()))


@pytest.fixture(scope="module")
def running_cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("elsewhere"))
    try:
        cluster.add_worker()
        cluster.add_worker()
        with Client(cluster.address, timeout=60, set_as_default=False) as cluster.client:
            yield cluster
    finally:
        cluster.stop()


@pytest.fixture
def cluster(running_cluster):
    running_cluster.client.wait_for_workers(2, timeout=60)
    yield running_cluster
    assert [name for name in list_plugins(running_cluster) if name.startswith("classmark")] == []


def list_plugins(cluster):
    return cluster.client.run_on_scheduler(lambda dask_scheduler: [*dask_scheduler.worker_plugins])


def count_executed_tasks(cluster):
    return cluster.client.run(lambda dask_worker: dask_worker.state.executed_count)


def test_output_equals_local_output_after_worker_is_killed(
    cli, model_file, build_rows, small_chunks, cluster, tmp_path
):
    build_rows(12_000).write_csv("a.csv")
    initial_count, was_running = count_executed_tasks(cluster), []

    def kill_worker():
        wait_until(
            lambda: all(
                count > initial_count[worker] + 3
                for worker, count in count_executed_tasks(cluster).items()
            )
        )
        cluster.workers[-1].kill()
        was_running.append(not (tmp_path / "out.csv").exists())
        cluster.add_worker()

    (kill_thread := threading.Thread(target=kill_worker)).start()
    cli("predict", model_file, "a.csv", "-o", "out.csv", "--cluster", cluster.address)
    kill_thread.join()
    assert was_running == [True]
    assert (tmp_path / "out.csv").read_text() == cli("predict", model_file, "a.csv").stdout


def test_monitor_result_equals_local_result(cli, model_file, build_rows, small_chunks, cluster):
    build_rows(1000).write_csv("a.csv")
    arguments = "monitor", model_file, "a.csv", MANUSCRIPTS, "--json"
    result = json.loads(cli(*arguments, "--cluster", cluster.address).stdout)
    assert result == json.loads(cli(*arguments).stdout)
    assert result["rows"] == 1003


def test_callable_is_sent_to_each_worker_once(cluster, tmp_path):
    import cloudpickle

    class WorkerFunction:
        def __init__(self):
            self.unpickle_log = tmp_path / "unpickle_log"

        def __setstate__(self, state):
            with state["unpickle_log"].open("a") as stream:
                stream.write("x")

        def __call__(self, job, threads):
            import os
            import time

            time.sleep(0.02)
            return os.getpid()

    class PickledByValue:
        def __reduce__(self):
            return cloudpickle.loads, (cloudpickle.dumps(WorkerFunction()),)

    with map_jobs(PickledByValue(), range(60), None, cluster.address) as results:
        jobs, worker_pids = zip(*results, strict=True)
    assert jobs == tuple(range(60))
    assert len(set(worker_pids)) == len((tmp_path / "unpickle_log").read_text()) == 2


def test_document_results_equal_local_results(cli, model_file, cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(progress, "FIRST_REPORT_SECONDS", math.inf)  # its output depends on timing
    for n in range(4):
        shutil.copytree(MANUSCRIPTS, f"in/{n}")
    (tmp_path / "in/empty.pdf").touch()
    for arguments in (("predict", model_file, "in"), ("extract", "in", "--json")):
        initial_count = sum(count_executed_tasks(cluster).values())
        assert cli(*arguments, "--cluster", cluster.address) == cli(*arguments)
        assert sum(count_executed_tasks(cluster).values()) == initial_count + 2


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_file_missing_on_workers_fails_job(cli, model_file, cluster, tmp_path):
    (tmp_path / "a.txt").write_text("soup")
    client_only_path = "/proc/self/cwd/a.txt"
    for arguments in (("predict", model_file), ("extract",)):
        stderr = cli(*arguments, client_only_path, "--cluster", cluster.address, exit_code=1).stderr
        assert "A worker cannot find" in stderr


def test_encoder_model_with_features_matches_local_output(papers, word_encoder, cluster, tmp_path):
    frame = pl.DataFrame({"text": papers[0], "pages": range(len(papers[0]))})
    model = classmark.Classifier(
        family="encoder", settings={"model": str(word_encoder)}, features="pages"
    ).fit(frame, papers[1])
    frame.write_parquet(source := tmp_path / "a.parquet")
    model.classify_files(source, output=tmp_path / "local.csv")
    model.classify_files(source, output=tmp_path / "remote.csv", cluster=cluster.address)
    assert (tmp_path / "local.csv").read_text() == (tmp_path / "remote.csv").read_text()


def test_comparison_equals_local_comparison(cli, cluster):
    texts, labels = generate_noisy_topics(200)
    pl.DataFrame({"text": texts, "label": labels}).write_csv("a.csv")
    arguments = "compare a.csv --effort fast --family nb --grid ngram.cost=0.1,2 --folds 3 --json"

    def run_comparison(*extra_arguments):
        records = json.loads(cli(*arguments.split(), "--threads", 1, *extra_arguments).stdout)[
            "results"
        ]
        return [{key: record[key] for key in record if "seconds" not in key} for record in records]

    initial_count = sum(count_executed_tasks(cluster).values())
    assert run_comparison("--cluster", cluster.address) == run_comparison()
    assert sum(count_executed_tasks(cluster).values()) == initial_count + 9


def test_stale_worker_plugin_is_removed(cli, model_file, cluster):
    cluster.client.register_plugin(
        dask_executor._FunctionPlugin(print), "classmark-Client-that-has-gone"
    )
    cli("predict", model_file, "-s", "soup", "--cluster", cluster.address)
    assert "classmark-Client-that-has-gone" not in list_plugins(cluster)


def test_invalid_address_gives_clear_error(cli, model_file, monkeypatch):
    monkeypatch.setattr(dask_executor, "CONNECT_TIMEOUT_SECONDS", 0.3)
    arguments = "predict", model_file, "-s", "soup", "--cluster"
    assert (
        "No Dask scheduler" in cli(*arguments, f"127.0.0.1:{find_free_port()}", exit_code=1).stderr
    )
    assert "is like tcp://" in cli(*arguments, "tcp://127.0.0.1:port", exit_code=2).stderr


def test_scheduler_failure_gives_error_without_traceback(model_file, build_rows, tmp_path):
    (failing_cluster := Cluster(tmp_path)).add_worker()
    build_rows(60_000).write_csv("a.csv")
    arguments = "predict", model_file, "a.csv", "--explain", "-o", "out.csv", "--cluster"
    command = [sys.executable, "-m", "classmark", *arguments, failing_cluster.address]
    try:
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as job:
            wait_until(lambda: any(path.stat().st_size for path in tmp_path.glob(".*/checkpoints")))
            failing_cluster.scheduler.kill()
            stderr = job.stderr.read()
    finally:
        failing_cluster.stop()
    assert job.returncode == 1
    assert stderr.endswith("has stopped.\n")
    assert "Traceback" not in stderr
    assert not (tmp_path / "out.csv").exists()
