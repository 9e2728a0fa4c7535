"""One reader a file format. Each is imported only when a file needs it."""

import os

# Arrow's own allocator reserves a gigabyte of address space, which `ulimit -v` counts.
os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
