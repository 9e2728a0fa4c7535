"""``python -m jobs.capped BYTES FOLDER ARGUMENTS...``: afm-mpi under a cap on each rank's memory.

Linux enforces the cap (RLIMIT_DATA) on all private memory, touched or not. Mapped files escape it, so each
rank also leaves its peak resident bytes, which count them, in a file in FOLDER.
"""

import resource
import sys
import uuid
from pathlib import Path

from afm_mpi.commands import main

if __name__ == "__main__":
    cap, folder = int(sys.argv.pop(1)), Path(sys.argv.pop(1))
    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    try:
        main()
    finally:
        peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        (folder / f"{uuid.uuid4().hex}.peak").write_text(str(peak))
