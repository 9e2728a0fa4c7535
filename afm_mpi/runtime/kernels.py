"""The one way in which hot loops are compiled and cached.

numba's cache misses edits to callees in other files, so a kernel's stamp here also covers every
module of this project that its module takes names from. A read-only install falls back to the
user's cache folder, and a read-only home to a private temporary one.
"""

import atexit
import hashlib
import inspect
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching

# Everything but "nnan" and "ninf": NaN marks a missing value, and infinity an empty place.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
_PACKAGES = ("afm_mpi.", "loading_mpi.")


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function on first use, and keep it on disk."""
    return _compile(function, cache=True)


def lean_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that creates and returns no array, and so need not count references to any."""
    return _compile(function, cache=True, _nrt=False)


def inlined(function: Callable[..., Any]) -> Any:
    """A step of other kernels, which is compiled into them. Like a lean kernel, it creates no array."""
    return _compile(function, forceinline=True, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)


def expanded(function: Callable[..., Any]) -> Any:
    """A step that is pasted into kernels before they are typed, so that it can return a view of a record."""
    return _compile(function, inline="always")


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    config: Any = numba.config
    usual = config.CACHE_LOCATOR_CLASSES
    config.CACHE_LOCATOR_CLASSES = ",".join(f"{__name__}.{locator.__name__}" for locator in _LOCATORS)
    try:
        return numba.njit(fastmath=_FAST_MATH, error_model="numpy", nogil=True, **options)(function)
    finally:
        config.CACHE_LOCATOR_CLASSES = usual


@cache
def _stamp(module_name: str) -> str:
    module = sys.modules[module_name]
    used = {
        value.__name__
        if inspect.ismodule(value)
        else getattr(getattr(value, "py_func", value), "__module__", "")
        for value in vars(module).values()
    }
    digest = hashlib.sha256(Path(inspect.getfile(module)).read_bytes())
    for name in sorted(name for name in used if name and name.startswith(_PACKAGES) and name != module_name):
        if not hasattr(sys.modules[name], "__path__"):  # a package holds its modules, which would be a cycle
            digest.update(_stamp(name).encode())
    return digest.hexdigest()


@cache
def _temporary_folder() -> str:
    folder = tempfile.mkdtemp(prefix="afm-mpi-kernels-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


class _Stamped:
    def __init__(self, py_func: Callable[..., Any], py_file: str) -> None:
        super().__init__(py_func, py_file)  # type: ignore[call-arg]
        self._module_name = py_func.__module__

    def get_source_stamp(self) -> str:
        return _stamp(self._module_name)

    def get_disambiguator(self) -> str:
        # numba unpickles an index before it checks the stamp, and an old one may name classes that are gone.
        return f"{super().get_disambiguator()}-{self.get_source_stamp()[:12]}"  # type: ignore[misc]


class _InChosenFolder(_Stamped, caching.UserProvidedCacheLocator):
    pass


class _BesideSource(_Stamped, caching.InTreeCacheLocator):
    pass


class _InHome(_Stamped, caching.UserWideCacheLocator):
    pass


class _InTemporaryFolder(_Stamped, caching.InTreeCacheLocator):
    def get_cache_path(self) -> str:
        return _temporary_folder()


_LOCATORS = (_InChosenFolder, _BesideSource, _InHome, _InTemporaryFolder)
