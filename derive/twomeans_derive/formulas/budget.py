"""A bound on symbolic work, so that no formula can make SymPy hang."""

import inspect
import sys
from collections.abc import Callable
from types import FrameType

# Counting calls rather than seconds gives the same outcome on every machine and in any thread.
MAX_CALLS = 1_500_000


class _CallLimitExceeded(BaseException):
    """Not an Exception, which SymPy would catch."""


def try_within_budget[Result](
    compute: Callable[[], Result], max_calls: int = MAX_CALLS
) -> Result | None:
    """The result of ``compute``, or None if it raises or makes more than ``max_calls`` calls."""
    call_count = 0

    def count_call(frame: FrameType, event: str, argument: object) -> None:
        nonlocal call_count
        call_count += 1
        # A generator may be running as a finaliser, where the exception would be lost.
        if call_count > max_calls and not frame.f_code.co_flags & inspect.CO_GENERATOR:
            raise _CallLimitExceeded

    previous_tracer = sys.gettrace()
    sys.settrace(count_call)
    try:
        return compute()
    except _CallLimitExceeded, Exception:
        return None
    finally:
        sys.settrace(previous_tracer)
