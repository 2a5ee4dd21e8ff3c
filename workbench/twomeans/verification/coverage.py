"""The generated functions, and which of them a computation calls."""

import pkgutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import CodeType, FunctionType, ModuleType

import twomeans_generated as generated
from twomeans.resolve import resolve_family, resolve_penalty
from twomeans.types import FormulaLike

# Code objects of identical functions compare equal, so the key is their id.
type Inventory = dict[int, str]
# A penalty and a family.
type Combination = tuple[FormulaLike, FormulaLike]

# Debuggers, coverage tools and profilers have 0 to 2.
_TOOL_ID = 3


def list_module_functions(module: ModuleType) -> Inventory:
    prefix = module.__name__.removeprefix(f"{generated.__name__}.")
    return {
        id(item.__code__): f"{prefix}.{name}"
        for name, item in vars(module).items()
        if isinstance(item, FunctionType) and item.__globals__ is vars(module)
        # A module's annotations are a function too.
        if name != "__annotate__"
    }


def list_generated_functions() -> Inventory:
    inventory: Inventory = {}
    for module in pkgutil.walk_packages(generated.__path__, f"{generated.__name__}."):
        inventory |= list_module_functions(import_module(module.name))
    return inventory


def list_required_functions(combination: Combination | None) -> Inventory:
    """The functions that some check must call: those of ``combination``, or else all."""
    if combination is None:
        return list_generated_functions()
    penalty, family = resolve_penalty(combination[0]), resolve_family(combination[1])
    return list_module_functions(penalty.code) | list_module_functions(family.code)


@contextmanager
def record_calls(inventory: Inventory) -> Iterator[set[str]]:
    """Yield the set of the names in ``inventory`` that are called within the block."""
    monitoring, called = sys.monitoring, set[str]()

    def record_call(code: CodeType, offset: int) -> object:
        if name := inventory.get(id(code)):
            called.add(name)
        return monitoring.DISABLE  # so later calls of this function cost nothing

    monitoring.use_tool_id(_TOOL_ID, __name__)
    try:
        monitoring.register_callback(_TOOL_ID, monitoring.events.PY_START, record_call)
        monitoring.set_events(_TOOL_ID, monitoring.events.PY_START)
        monitoring.restart_events()
        yield called
    finally:
        monitoring.free_tool_id(_TOOL_ID)
