"""Claiming an output's name, and putting the finished file there in one step.

Invariants
----------
- Whatever can be refused is refused on claiming, before any work is done.
- The output's name holds the old file or the whole new one, never a part.
- A file or a checkpoint is lost only to `overwrite`; checkpoints also go once their run has finished.
"""

import itertools
import os
import re
import shlex
import shutil
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from afm_mpi.runtime.errors import InputError
from afm_mpi.runtime.node import Node
from afm_mpi.runtime.progress import say
from afm_mpi.runtime.together import from_root, total
from afm_mpi.runtime.workspace import SUFFIX, Workspace, make_durable

# A killed job keeps its lock until the kernel has torn it down.
LOCK_PATIENCE_SECONDS = 3.0


@dataclass
class Output:
    """An output that this job has claimed; the same on all ranks.

    Attributes
    ----------
    finished
        `resume` was asked, and the file is there with no checkpoint: there is nothing to do.
        The caller should open it, to be sure that it is what the user takes it for.
    """

    node: Node
    workspace: Workspace
    overwrite: bool
    finished: bool

    @property
    def path(self) -> Path:
        """Where the finished file goes."""
        return self.workspace.output

    @property
    def draft(self) -> Path:
        """Where to write the file; it has the output's suffix."""
        return _draft(self.workspace)

    @property
    def folder(self) -> Path:
        """Scratch space that all ranks share; empty at first, and deleted when the job ends."""
        return self.workspace.scratch

    @property
    def how_to_resume(self) -> str:
        """A sentence for a user whose run has ended early."""
        return f"To go on, run the command again with {_resume_options(self.path)}."

    async def publish(self) -> None:
        """Turn the draft into the output. All ranks call this, each after closing the draft."""
        await total(self.node, 0)
        if self.node.rank == 0:
            _publish(self.workspace, self.overwrite)
        await from_root(self.node, None)


@asynccontextmanager
async def claim_output(
    node: Node,
    path: str | Path | None,
    stem: str = "output",
    suffix: str = ".h5",
    overwrite: bool = False,
    resume: bool | None = None,
) -> AsyncIterator[Output]:
    """Reserve an output for this job. All ranks call this, before the work begins.

    Parameters
    ----------
    path
        The user's ``-o``. If None, a free name such as ``STEM-2.h5`` is taken in the current
        folder, or with `resume` the name of the one unfinished run there.
    overwrite
        Replace an existing file and, unless `resume` is set too, drop its checkpoints.
    resume
        Keep the checkpoints, for `Checkpoints.restore`. None for commands without ``--resume``.
    """
    claim = None
    if node.rank == 0:
        workspace = _choose(node, stem, suffix, bool(resume)) if path is None else _take(Path(path))
        # Not when this block ends: after a failure, other ranks may still be at work in the folder.
        node.afterwards.callback(workspace.release)
        claim = [str(workspace.output), *_settle(workspace, overwrite and path is not None, resume)]
    name, may_replace, finished = await from_root(node, claim)
    output = Output(node, Workspace(Path(name)), may_replace, finished)
    if not output.folder.is_dir():
        raise InputError(f"rank {node.rank} cannot see {output.path}: all ranks must share its file system")
    yield output


@contextmanager
def write_output(path: str | Path, overwrite: bool = False) -> Iterator[Path]:
    """Yield a draft path to one process, and publish it as `path` if the block ends well."""
    workspace = _take(Path(path))
    try:
        _settle(workspace, overwrite, resume=None)
        yield _draft(workspace)
        _publish(workspace, overwrite)
    finally:
        workspace.release()


def _draft(workspace: Workspace) -> Path:
    return workspace.scratch / f"draft{workspace.output.suffix}"


def _resume_options(path: Path) -> str:
    return f"`--resume -o {shlex.quote(str(path))}`"


def _take(path: Path) -> Workspace:
    """Lock the output that the user named."""
    path = path.expanduser()
    if os.path.exists(path) and not path.is_file():
        raise InputError(f"cannot write {path}: it is a folder or a device, not a file")
    workspace = Workspace(Path(os.path.realpath(path)) if os.path.islink(path) else path)
    if not workspace.acquire(LOCK_PATIENCE_SECONDS):
        raise InputError(f"another job is writing {path}; wait for it to end, or choose another output")
    return workspace


def _choose(node: Node, stem: str, suffix: str, resume: bool) -> Workspace:
    """Lock an output of our own naming, without touching any earlier run that was not asked for."""
    ours = re.compile(rf"{re.escape(stem)}(-\d+)?{re.escape(suffix + SUFFIX)}")
    names = [Path(name.removesuffix(SUFFIX)) for name in sorted(os.listdir()) if ours.fullmatch(name)]
    unfinished = [name for name in names if Workspace(name).saved()]
    if resume and len(unfinished) > 1:
        raise InputError(
            f"several runs are unfinished ({', '.join(map(str, unfinished))}): choose one with -o"
        )
    if resume and unfinished:
        return _take(unfinished[0])
    for name in unfinished:
        say(node, f"Starting afresh. {name} is unfinished; to go on with that, use {_resume_options(name)}.")
    for number in itertools.count(1):
        workspace = Workspace(Path(f"{stem}-{number}{suffix}" if number > 1 else stem + suffix))
        if not os.path.lexists(workspace.output) and not workspace.saved() and workspace.acquire():
            break
    return workspace


def _settle(workspace: Workspace, overwrite: bool, resume: bool | None) -> tuple[bool, bool]:
    """Decide about what earlier runs left; return whether to replace the file, and whether it is finished."""
    path = workspace.output
    if workspace.saved():
        if resume:
            return path.exists(), False  # a file beside a checkpoint: that run was told to replace it
        if not overwrite:
            go_on = "give that run's command --resume" if resume is None else "add --resume"
            raise InputError(
                f"an unfinished run has left a checkpoint for {path}: {go_on} to go on from it, "
                "or add --overwrite to drop it and start again"
            )
        workspace.discard(workspace.checkpoints)
    if path.exists() and not overwrite:
        if not resume:
            raise InputError(f"{path} exists: add --overwrite to replace it, or choose another output")
        return False, True
    return overwrite, False


def _publish(workspace: Workspace, overwrite: bool) -> None:
    draft, path = _draft(workspace), workspace.output
    make_durable(draft)
    if path.exists():
        if not overwrite:
            kept = draft.rename(workspace.folder / path.name)
            raise InputError(f"{path} has appeared since this job began, so the result is left in {kept}")
        shutil.copymode(path, draft)
    draft.replace(path)
    make_durable(path.parent)
    workspace.discard(workspace.checkpoints)
