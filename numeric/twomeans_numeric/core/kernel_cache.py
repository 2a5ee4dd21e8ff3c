"""The disk cache of compiled kernels.

Numba's own cache maps signatures to numbered files through an index that it writes first and
without a lock, and it is keyed on the kernel's own source file only. Here an entry is one file
with one signature, in a directory named by a hash of all the code that the kernel can call. The
file is replaced atomically and carries a checksum, and any failure is a cache miss.
"""

import hashlib
import pickle
import sys
from collections.abc import Iterator
from contextlib import suppress
from numbers import Number
from pathlib import Path
from tempfile import TemporaryDirectory
from types import CodeType, FunctionType, ModuleType
from typing import override

import llvmlite  # type: ignore[import-untyped]
import numba
import numpy as np
from numba.core import serialize
from numba.core.base import BaseContext
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import rtsys
from numba.misc.appdirs import AppDirs

_CHECKSUM_SIZE = hashlib.sha256().digest_size


class KernelCache(NullCache):  # type: ignore[misc]
    """The cache of one compiled function, with the interface that Numba's dispatchers call."""

    def __init__(self, function: FunctionType, options: str) -> None:
        self._function, self._options = function, options

    @override
    def load_overload(self, sig: object, target_context: BaseContext) -> CompileResult | None:
        # Machine code needs only the runtime. Numba's own cache loads the whole compiler here.
        rtsys.initialize(target_context)
        with suppress(Exception):
            path = self._get_entry_path(sig, target_context)
            content = path.read_bytes()
            checksum, payload = content[:_CHECKSUM_SIZE], content[_CHECKSUM_SIZE:]
            # LLVM aborts the process on corrupt object code, so verify it before loading.
            if checksum == _compute_checksum(path, payload):
                result: CompileResult = CompileResult._rebuild(
                    target_context, *pickle.loads(payload)
                )
                return result
        return None

    @override
    def save_overload(self, sig: object, cres: CompileResult) -> None:
        if cres.library.has_dynamic_globals:  # Addresses are valid in this process only.
            return
        with suppress(Exception):
            path = self._get_entry_path(sig, cres.target_context)
            payload = serialize.dumps(cres._reduce())
            path.parent.mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(dir=path.parent) as staging_directory:
                staged = Path(staging_directory, path.name)
                staged.write_bytes(_compute_checksum(path, payload) + payload)
                staged.replace(path)

    def _get_entry_path(self, signature: object, context: BaseContext) -> Path:
        root = numba.config.CACHE_DIR or AppDirs("twomeans", appauthor=False).user_cache_dir
        versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
        code_hash = _hash_values(versions, self._options, *_describe_value(self._function, set()))
        signature_hash = _hash_values(str(signature), context.codegen().magic_tuple())
        return Path(root, f"{self._function.__name__}-{code_hash}", f"{signature_hash}.bin")


def _compute_checksum(path: Path, payload: bytes) -> bytes:
    """Covers the entry's key too, so that a file is valid under its own name only."""
    return hashlib.sha256(f"{path.parent.name}/{path.name}".encode() + payload).digest()


def _hash_values(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:32]


def _describe_value(value: object, visited: set[FunctionType]) -> Iterator[object]:
    """Everything about ``value`` that Numba freezes into machine code, following calls.

    The loaded bytecode is described, and not the file, which an upgrade may have replaced since.
    """
    match value:
        case FunctionType() if value not in visited:
            visited.add(value)
            yield value.__module__, value.__qualname__
            cells = tuple(cell.cell_contents for cell in value.__closure__ or ())
            referenced = value.__code__, value.__defaults__, cells, *_iterate_globals(value)
            yield from _describe_value(referenced, visited)
        case CodeType():
            yield value.co_code, value.co_exceptiontable, value.co_names, value.co_varnames
            yield from _describe_value(value.co_consts, visited)
        case tuple():
            yield len(value)
            for item in value:
                yield from _describe_value(item, visited)
        case np.ndarray():
            yield value.dtype.descr, value.shape, value.tobytes()
        case Number() | np.generic() | str() | bytes() | slice() | None:
            yield value
        case _ if numba.extending.is_jitted(value):
            yield vars(value).get("options_key")
            yield from _describe_value(vars(value)["py_func"], visited)
        case _:  # Library objects are covered by the libraries' versions.
            yield getattr(value, "__name__", None)


def _iterate_globals(function: FunctionType) -> Iterator[object]:
    """The globals that ``function`` names, and the attributes it names of modules among them."""
    names = sorted(_collect_names(function.__code__))
    for name in names:
        yield (value := function.__globals__.get(name))
        if isinstance(value, ModuleType) and value.__name__.partition(".")[0] != "numpy":
            yield from map(vars(value).get, names)


def _collect_names(code: CodeType) -> set[str]:
    nested = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return set(code.co_names).union(*map(_collect_names, nested))
