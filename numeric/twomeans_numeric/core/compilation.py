"""Decorators that compile loops over data with Numba."""

from collections.abc import Callable
from types import FunctionType
from typing import Any, cast, override

import numba
from numba.core.ccallback import CFunc
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.typing import Signature

from twomeans_numeric.core.kernel_cache import KernelCache

# Sums may be reordered, and so vectorised; infinities keep their meaning.
_FASTMATH_FLAGS = ("reassoc", "contract", "nsz")
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


class _LinkOnlyLibrary(JITCodeLibrary):  # type: ignore[misc]
    """Code that is optimised and emitted only as a part of the kernels that call it.

    Numba would do both for each subroutine, and again at each level of calls above it.
    """

    @override
    def _optimize_functions(self, ll_module: object) -> None:
        pass

    @override
    def _optimize_final_module(self) -> None:
        pass

    @override
    def _finalize_specific(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # Keeps a copy of the definitions.
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"
        super()._finalize_specific()


class _SubroutineCompiler(Compiler):  # type: ignore[misc]
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.library = _LinkOnlyLibrary(self.state.targetctx.codegen(), "subroutine")


def _create_dispatcher[**P, R](
    function: Callable[P, R], *, cached: bool = False, **extra_options: bool
) -> Callable[P, R]:
    options = _OPTIONS | extra_options
    compiler = Compiler if cached else _SubroutineCompiler
    decorate = numba.njit(fastmath=set(_FASTMATH_FLAGS), pipeline_class=compiler, **options)
    dispatcher = decorate(function)
    dispatcher.options_key = repr((_FASTMATH_FLAGS, options))
    if cached:
        dispatcher._cache = KernelCache(cast(FunctionType, function), dispatcher.options_key)
    return cast(Callable[P, R], dispatcher)


def compile_kernel[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Compile on first use, and cache the machine code if the cache directory is writable."""
    return _create_dispatcher(function, cached=True)


def compile_inplace_kernel[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Compile a kernel that allocates no array. Without reference counts it compiles faster."""
    return _create_dispatcher(function, cached=True, _nrt=False)


def compile_subroutine[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Compile a function that only kernels call. It is cached as a part of them."""
    return _create_dispatcher(function, no_cpython_wrapper=True)


def compile_inline[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Compile a subroutine so small that calling it would cost more than running it."""
    return _create_dispatcher(function, no_cpython_wrapper=True, forceinline=True)


def compile_callback(function: Callable[..., None], signature: Signature, *, cached: bool) -> CFunc:
    """Compile a function that kernels take as an argument, of Numba's ``FunctionType``.

    A kernel is compiled once for all callbacks with the same ``signature``. A callback has no
    reference counting, so it cannot allocate arrays.
    """
    # No fastmath: reassociation would undo the stable forms of generated formulas.
    options = {"error_model": "numpy", "_nrt": False}
    callback = CFunc(function, (signature.args, signature.return_type), {}, options)
    if cached:
        callback._cache = KernelCache(cast(FunctionType, function), repr(options))
    callback.compile()
    # Spares the dispatcher inferring the type on every call.
    vars(callback)["_numba_type_"] = numba.types.FunctionType(signature)
    return callback
