"""An on-disk cache for Numba kernels that notices changes to everything a kernel inlines.

Numba compiles the helper kernels, intrinsics and global constants that a kernel uses into its
machine code, but invalidates its cache only when the kernel's own source file changes.
`KernelCache` adds a digest of those dependencies to the cache key.

The digest is computed when a kernel is first called, so it costs nothing at import. It describes
the objects in memory, which are what Numba compiles, even if their files have changed since.
"""

import hashlib
from collections.abc import Callable, Iterator
from enum import Enum
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.core.caching import FunctionCache
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic

_CONSTANT_TYPES = (bool, int, float, complex, str, bytes, type(None), np.generic, np.dtype, Enum)


class KernelCache(FunctionCache):
    """Numba's function cache, with the kernel's dependencies as part of each key."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        """Locate the cache directory.

        Args:
            dispatcher: The result of `numba.njit`.

        Raises:
            RuntimeError: If no cache directory is writable.
        """
        super().__init__(dispatcher.py_func)
        self._compiler_options = dict(dispatcher.targetoptions)

    def _index_key(self, sig: Any, codegen: Any) -> tuple[Any, ...]:
        """Extend the key under which Numba loads and saves each compiled signature."""
        digest = _DependencyDigest(self._py_func)
        digest.add_value(self._compiler_options)
        digest.add_value(self._py_func)
        return *super()._index_key(sig, codegen), digest.hexdigest


class _DependencyDigest:
    """Hashes functions, and recursively the globals and closure variables that they refer to.

    It follows only this project's code and the kernel's own top-level package. Numba implements
    NumPy and the standard library itself, and its cache already checks the Numba version.
    """

    def __init__(self, kernel_function: Callable[..., Any]) -> None:
        self._packages = {_get_top_package(__name__), _get_top_package(kernel_function.__module__)}
        self._hash = hashlib.sha256()
        self._function_indices: dict[FunctionType, int] = {}

    @property
    def hexdigest(self) -> str:
        """The digest of everything added so far, which is the same in every process."""
        return self._hash.hexdigest()

    def add_value(self, value: object) -> None:
        """Add one object that a kernel refers to."""
        if isinstance(value, _CONSTANT_TYPES):
            self._add_text(type(value).__name__, value)
        elif isinstance(value, np.ndarray):
            self._add_text(value.dtype, value.shape)
            self._hash.update(value.tobytes())
        elif isinstance(value, tuple | list):
            self._add_text(type(value).__name__, getattr(value, "_fields", None), len(value))
            for item in value:
                self.add_value(item)
        elif isinstance(value, set | frozenset):  # their order differs between processes
            self._add_text(sorted(map(repr, value)))
        elif isinstance(value, dict):
            self.add_value(list(value.items()))
        elif isinstance(value, Dispatcher):
            self.add_value((value.targetoptions, value.py_func))
        elif isinstance(value, _Intrinsic):
            self.add_value(value._defn)
        elif isinstance(value, CodeType):
            self._add_text(value.co_code, value.co_names, value.co_varnames)
            self.add_value(value.co_consts)
        elif isinstance(value, FunctionType) and self._is_followed(value.__module__):
            self._add_function(value)
        elif isinstance(value, type) and issubclass(value, Enum):
            self.add_value(list(value))
        else:  # a class or a library's object, whose repr could contain a memory address
            name = getattr(value, "__name__", None) or getattr(value, "name", None)
            self._add_text(type(value).__name__, name, getattr(value, "_fields", None))

    def _add_function(self, function: FunctionType) -> None:
        if function in self._function_indices:  # a repeated or recursive reference
            self._add_text("function", self._function_indices[function])
            return
        self._function_indices[function] = len(self._function_indices)
        closure_values = [cell.cell_contents for cell in function.__closure__ or ()]
        self.add_value((function.__code__, function.__defaults__, closure_values))
        names = sorted(set(_iter_referenced_names(function.__code__)))
        self._add_namespace(function.__globals__, names, visited_modules=set())

    def _add_namespace(
        self, namespace: dict[str, Any], names: list[str], visited_modules: set[ModuleType]
    ) -> None:
        """Add the entries of a module that `names` refers to, including `module.attribute`."""
        for name in names:
            if name not in namespace:  # a builtin, or an attribute of something else
                continue
            value = namespace[name]
            self._add_text(name)
            if not isinstance(value, ModuleType) or not self._is_followed(value.__name__):
                self.add_value(value)
            elif value not in visited_modules:
                visited_modules.add(value)
                self._add_namespace(vars(value), names, visited_modules)

    def _is_followed(self, module_name: str | None) -> bool:
        return _get_top_package(module_name) in self._packages

    def _add_text(self, *values: object) -> None:
        self._hash.update(repr(values).encode())


def _get_top_package(module_name: str | None) -> str:
    return (module_name or "").partition(".")[0]


def _iter_referenced_names(code: CodeType) -> Iterator[str]:
    """Yield the global and attribute names in a code object and in its nested functions."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iter_referenced_names(constant)
