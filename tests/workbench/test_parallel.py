"""Tasks on a Dask cluster of worker processes on loopback, and their interruption."""

import os
import signal
import threading
import time
from functools import partial

import joblib
import numpy as np
import pytest

import twomeans as tm
from twomeans.resolve import resolve_penalty
from twomeans_numeric.core.tasks import run_tasks

distributed = pytest.importorskip("distributed")

PENALTY, FAMILY = "x^2/(4 + x^2) + x/9", "exp(-r/2) + exp(-r/8)/9"


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            # The scheduler's HTTP server would otherwise listen on every interface.
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            local_directory=tmp_path_factory.mktemp("dask"),
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def test_results_equal_a_local_run_although_a_worker_dies(client):
    grid = {"delta": np.linspace(2, 4, 12), "pi1": [0.5, 0.4], "p": 1, "penalty": PENALTY}
    sweep = partial(tm.sweep, family=FAMILY, **grid)
    simulate = partial(tm.simulate, tm.Mixture(3, p=2, family=FAMILY), 40, 1500, seed=5)
    worker_pids = list(client.run(os.getpid).values())

    def kill_worker(done, total):
        if done == 2:
            os.kill(worker_pids[0], signal.SIGKILL)

    with joblib.parallel_config(backend="dask", client=client):
        frame, simulation = sweep(progress=kill_worker), simulate(optimum="local")
    assert worker_pids[0] not in client.run(os.getpid).values()
    assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 2
    assert frame.equals(sweep(n_jobs=1)) and frame["a_loss"].notna().sum() == 12
    expected = simulate(optimum="local", threads=1)
    for method in ("2-means", "fisher", "logistic"):
        assert np.array_equal(simulation[method].error_rates, expected[method].error_rates)


def test_resolved_formula_runs_on_a_worker(client):
    penalty = resolve_penalty(PENALTY)
    tasks = [lambda: penalty.bind().compute_value(2.0)] * 2
    with joblib.parallel_config(backend="dask", client=client):
        assert list(run_tasks(tasks)) == pytest.approx([1 / 2 + 2 / 9] * 2)


def test_interrupt_cancels_the_remaining_tasks(client):
    tasks = (partial(time.sleep, 0.25) for _ in range(1000))
    with pytest.raises(KeyboardInterrupt), joblib.parallel_config(backend="dask", client=client):
        for _ in run_tasks(tasks):
            signal.raise_signal(signal.SIGINT)
    assert len(list(tasks)) > 900


def test_task_that_cannot_reach_a_worker_raises(client):
    class MissingOnWorker:
        def __reduce__(self):
            return __import__, ("twomeans_missing_module",)

    with joblib.parallel_config(backend="dask", client=client):
        with pytest.raises(ModuleNotFoundError, match="twomeans_missing_module"):
            list(run_tasks([partial(id, MissingOnWorker())] * 2))
        with pytest.raises(TypeError, match="cannot pickle"):
            list(run_tasks([partial(id, threading.Lock())] * 2))
