"""Independent tasks on whichever backend ``joblib.parallel_config`` selects."""

import pickle
import warnings
from collections.abc import Callable, Generator, Iterable
from itertools import batched, chain, islice
from typing import Literal

lazy import cloudpickle
lazy import joblib

# Tasks for each worker in one call, on a backend that cannot return results one by one.
TASKS_PER_WORKER = 16


def _defer_unpickling[T](task: Callable[[], T]) -> Callable[[], T]:
    """Return the task as a closure over bytes, which a worker can load without this package.

    An error in pickling, or a module that a worker lacks, then raises in the caller. In Dask's own
    transport it would leave the caller waiting forever.
    """
    payload = cloudpickle.dumps(task)
    return lambda: pickle.loads(payload)()


def run_tasks[T](
    tasks: Iterable[Callable[[], T]],
    n_jobs: int | None = None,
    *,
    default_n_jobs: int = -1,
    prefer: Literal["threads"] | None = None,
) -> Generator[T]:
    """The result of each picklable task, in order. Few tasks are queued at any time.

    The number of workers is ``n_jobs``, else that of joblib's configuration, else the default.
    Closing the generator cancels the remaining tasks.
    """
    tasks = iter(tasks)
    first = list(islice(tasks, 2))
    if len(first) < 2:
        yield from (task() for task in first)
        return
    backend, configured_n_jobs = joblib.parallel.get_active_backend()
    n_jobs = n_jobs or configured_n_jobs or default_n_jobs
    tasks = chain(first, tasks)
    if type(backend).__name__ == "DaskDistributedBackend":
        tasks = map(_defer_unpickling, tasks)
    calls = (joblib.delayed(task)() for task in tasks)
    if backend.supports_return_generator:
        results = joblib.Parallel(n_jobs, prefer=prefer, return_as="generator")(calls)
        try:
            # ``yield from`` would close ``results`` outside the filter below.
            for result in results:  # noqa: UP028
                yield result
        finally:
            # joblib warns of the tasks that it cancels.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                results.close()
        return
    with joblib.Parallel(n_jobs) as parallel:
        batch_size = TASKS_PER_WORKER * joblib.effective_n_jobs(n_jobs)
        for batch in batched(calls, batch_size, strict=False):
            yield from parallel(batch)
