"""Running checks in parallel."""

from collections.abc import Callable, Sequence

from joblib import Parallel, delayed, effective_n_jobs

from twomeans.verification.comparison import Check
from twomeans.verification.coverage import (
    Combination,
    list_generated_functions,
    list_required_functions,
)
from twomeans.verification.outcome import Outcome, run_check


def _run_in_worker(
    index: int, check: Check, combination: Combination | None
) -> tuple[int, Outcome]:
    # An inventory's keys are valid only in the process that lists it.
    inventory = list_generated_functions() | list_required_functions(combination)
    return index, run_check(check, inventory, allow_unavailable=combination is not None)


def run_checks(
    checks: Sequence[Check],
    combination: Combination | None,
    n_jobs: int,
    progress: Callable[[float, float], None],
) -> list[Outcome]:
    """The outcomes of ``checks``, in their order. The last ones, the slowest, start first."""
    # A worker's imports take as long as one or two checks.
    worker_count = min(effective_n_jobs(n_jobs), sum(c.is_expensive for c in checks) // 2)
    parallel = Parallel(max(1, worker_count), batch_size=1, return_as="generator_unordered")
    tasks = (
        delayed(_run_in_worker)(i, checks[i], combination) for i in reversed(range(len(checks)))
    )
    outcomes: dict[int, Outcome] = {}
    progress(0, len(checks))
    for index, outcome in parallel(tasks):
        outcomes[index] = outcome
        progress(len(outcomes), len(checks))
    return [outcomes[index] for index in range(len(checks))]
