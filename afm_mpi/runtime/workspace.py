"""The folder beside an output in which one job at a time prepares it.

::

    MAP.h5.partial/
        lock
        scratch/        the draft, and whatever else is useless once the job has ended
        checkpoints/    000007/, 000008/, ...

Invariants
----------
- Only the holder of the lock changes the folder. The lock is the kernel's, so it ends with its process.
- Checkpoints appear and disappear by renaming, so none is ever seen half written or half deleted.
"""

import errno
import fcntl
import os
import shutil
import sys
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from afm_mpi.runtime.errors import InputError

SUFFIX = ".partial"


def refuse_same_file(output: Path | None, inputs: Iterable[str | Path]) -> None:
    """Refuse an output that is one of the input files, even with ``--overwrite``."""
    if output is None or not (target := output.expanduser()).exists():
        return
    if any(file.exists() and target.samefile(file) for file in (Path(name).expanduser() for name in inputs)):
        raise InputError(f"the output {output} is also an input, which would be lost; choose another output")


def make_durable(path: Path) -> None:
    """Wait until a file's contents, or a folder's entries, are on disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # some network file systems cannot flush a folder
            raise
    finally:
        os.close(descriptor)


class Workspace:
    """The paths around one output, and the lock on them."""

    def __init__(self, output: Path) -> None:
        self.output = output
        self.folder = output.with_name(output.name + SUFFIX)
        self.scratch = self.folder / "scratch"
        self.checkpoints = self.folder / "checkpoints"
        self._lock_path = self.folder / "lock"
        self._lock: int | None = None

    def saved(self) -> list[Path]:
        """List the checkpoints, newest first."""
        found = (path for path in self.checkpoints.glob("*") if path.name.isdecimal())
        return sorted(found, key=lambda path: int(path.name), reverse=True)

    def acquire(self, patience: float = 0.0) -> bool:
        """Take the lock, waiting up to `patience` seconds; say whether that worked."""
        deadline = time.monotonic() + patience
        while not self._try_lock():
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.05)
        shutil.rmtree(self.scratch, ignore_errors=True)
        try:
            self.scratch.mkdir(exist_ok=True)
        except OSError as error:
            self.release()
            raise self._unwritable(error) from error
        return True

    def discard(self, checkpoints: Path) -> None:
        """Delete one checkpoint, or the folder of all."""
        if checkpoints.exists():
            shutil.rmtree(checkpoints.rename(self.scratch / uuid.uuid4().hex), ignore_errors=True)

    def release(self) -> None:
        """Give up the lock, if held, and leave nothing behind but checkpoints."""
        if self._lock is None:
            return
        shutil.rmtree(self.scratch, ignore_errors=True)
        with suppress(OSError):
            self.checkpoints.rmdir()
        self._lock_path.unlink(missing_ok=True)
        os.close(self._lock)  # before rmdir: NFS keeps a deleted file under a hidden name while it is open
        self._lock = None
        with suppress(OSError):
            self.folder.rmdir()

    def _unwritable(self, error: OSError) -> InputError:
        cause = f"{self.folder} is in the way" if error.errno == errno.EEXIST else error.strerror
        return InputError(f"cannot write {self.output}: {cause}")

    def _try_lock(self) -> bool:
        try:
            self.folder.mkdir(exist_ok=True)
            descriptor = os.open(self._lock_path, os.O_RDWR | os.O_CREAT, 0o666)
        except OSError as error:
            if error.errno == errno.ENOENT and error.filename == str(self._lock_path):
                return False  # the last holder has just removed the folder
            raise self._unwritable(error) from error
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # The last holder may have deleted the file between our opening and locking it.
            locked = os.path.samestat(os.fstat(descriptor), self._lock_path.stat())
        except (BlockingIOError, FileNotFoundError):
            locked = False
        except OSError as error:  # Lustre mounted with noflock, or NFS without its lock service
            print(
                f"warning: cannot lock {self.folder} ({error.strerror}); "
                f"make sure that no other job writes {self.output}",
                file=sys.stderr,
            )
            locked = True
        if locked:
            self._lock = descriptor
        else:
            os.close(descriptor)
        return locked
