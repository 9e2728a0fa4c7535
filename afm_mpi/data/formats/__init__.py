"""One reader a file format. Each is imported only when a file needs it."""

import ctypes
import os
import platform
import resource

_M_ARENA_MAX = -8

# `ulimit -v` counts address space that is never touched: Arrow's own allocator reserves a gigabyte of it,
# and glibc's 64 MB for each thread.
os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY and platform.libc_ver()[0] == "glibc":
    ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
