"""Evaluating a formula on a long array, in blocks that stay in the cache."""

import os
from collections.abc import Callable

# joblib polls for results every 10 ms, which is as long as a million values take.
lazy from concurrent.futures import ThreadPoolExecutor

import numpy as np

from twomeans_numeric.core.types import Array

# In numbers. From 128 KiB up, the C library maps fresh pages for every temporary array.
BLOCK_SIZE = 16_000
MAX_THREAD_COUNT = 4


def count_cores() -> int:
    """Return the number of cores that this process may use."""
    return os.process_cpu_count() or 1


def apply_in_blocks(
    function: Callable[[Array], Array],
    rows: Array,
    block_size: int = BLOCK_SIZE,
    *,
    use_threads: bool = True,
) -> Array:
    """Return ``function(rows)``, for a function that treats each row on its own."""
    is_parallel = use_threads and rows.size > 16 * block_size
    thread_count = min(count_cores(), MAX_THREAD_COUNT) if is_parallel else 1
    # Longer operations make the threads contend less for the interpreter's lock.
    row_count = max(1, block_size * min(thread_count, 2) * len(rows) // max(rows.size, 1))
    first = function(rows[:row_count])
    if len(rows) <= row_count:
        return first
    result = np.empty((len(rows), *first.shape[1:]), first.dtype)
    result[:row_count] = first
    starts = range(row_count, len(rows), row_count)

    def fill_blocks(block_starts: range) -> None:
        with np.errstate(all="ignore"):
            for start in block_starts:
                result[start : start + row_count] = function(rows[start : start + row_count])

    if thread_count == 1:
        fill_blocks(starts)
        return result
    step = -(-len(starts) // thread_count)
    chunks = [starts[index * step : (index + 1) * step] for index in range(thread_count)]
    with ThreadPoolExecutor(thread_count - 1) as pool:
        others = pool.map(fill_blocks, chunks[1:])
        fill_blocks(chunks[0])
        list(others)
    return result
