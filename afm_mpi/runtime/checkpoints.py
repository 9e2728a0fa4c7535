"""Agreeing on checkpoints, saving them, and going on from one, through link messages alone.

Invariants
----------
- All ranks call `offer` at the same consistent cuts: no message of theirs is in flight.
- Ranks write their pieces at once into scratch space. When every piece is on disk, rank 0 seals the
  folder and renames it into view. Only then do older checkpoints go, and the last good one stays.
- A checkpoint is restored only if every one of its files matches its checksum.
- Saving reads the snapshot and draws no random number, so that it cannot change a result.
"""

import json
import math
import uuid
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from afm_mpi.runtime.checkpoint_files import (
    Checkpoint,
    Snapshot,
    find_damage,
    load_checkpoint,
    seal,
    write_piece,
)
from afm_mpi.runtime.errors import InputError, Stopped
from afm_mpi.runtime.output import Output
from afm_mpi.runtime.progress import say
from afm_mpi.runtime.stops import caught_signal, seconds_until_stop
from afm_mpi.runtime.together import call, collect, combine, from_root
from afm_mpi.runtime.workspace import make_durable

__all__ = ["Checkpoint", "Checkpoints", "Snapshot"]


class Checkpoints:
    """The checkpoints of one claimed output. Every rank makes one, and makes the same calls.

    Parameters
    ----------
    every, time_limit
        The values of ``--checkpoint-every`` and ``--time-limit``.

    Attributes
    ----------
    restored
        What `restore` returned.
    count, seconds
        How many checkpoints this job has saved, and the time this rank spent on them.

    Examples
    --------
    ::

        checkpoints = Checkpoints(output, checkpoint_every, time_limit)
        saved = await checkpoints.restore()    # omitted settings come from saved.identity
        checkpoints.identify({"seed": seed, "data": await fingerprint(node, blocks, read)})
        while work is left:
            work for a second or so, then drain
            await checkpoints.offer(lambda: Snapshot({"step": step}, {"weights": (first, weights)}))
    """

    def __init__(self, output: Output, every: float, time_limit: float | None = None) -> None:
        self.restored: Checkpoint | None = None
        self.count = 0
        self.seconds = 0.0
        self._output = output
        self._node = output.node
        self._every = every
        self._identity: dict[str, Any] = {}
        self._last_good: Path | None = None
        # Rank 0 alone watches the clock, so that SLURM is asked once.
        self._next_save = self._deadline = math.inf
        if self._node.rank == 0:
            self._next_save = self._node.clock() + every
            self._deadline = self._node.clock() + seconds_until_stop(time_limit)

    async def restore(self) -> Checkpoint | None:
        """Find the newest undamaged checkpoint; None if there is no checkpoint at all."""
        node, workspace = self._node, self._output.workspace
        names = await from_root(node, [path.name for path in workspace.saved()] if node.rank == 0 else None)
        faults = []
        for name in names:
            folder = workspace.checkpoints / name
            if damage := await combine(node, find_damage(folder, node.rank, node.size), max):
                faults.append(f"checkpoint {folder} is damaged: {damage}")
                continue
            for fault in faults:
                say(node, f"warning: {fault}; falling back to the one before")
            self._last_good = folder
            self.restored = load_checkpoint(folder)
            return self.restored
        if faults:
            raise InputError(f"{'; '.join(faults)}. To start again, use --overwrite without --resume.")
        return None

    def identify(self, identity: Mapping[str, Any]) -> None:
        """Say what this run is, and refuse to go on from the checkpoint of another.

        Parameters
        ----------
        identity
            JSON values under names that a user knows: the settings, the data's shape and its
            `fingerprint`. A name that the checkpoint lacks is a difference too.
        """
        self._identity = json.loads(json.dumps(identity))
        if self.restored is None:
            return
        saved = self.restored.identity
        differences = [
            f"{name} is {value}, but was {saved.get(name)}"
            for name, value in self._identity.items()
            if value != saved.get(name)
        ]
        if differences:
            raise InputError(
                f"cannot resume {self._output.path}, whose checkpoint is of another run: "
                f"{'; '.join(differences)}. Repeat that run's input and options, or choose another output."
            )
        say(self._node, f"Resuming from {self.restored.folder}")

    async def offer(self, snapshot: Callable[[], Snapshot | Awaitable[Snapshot]]) -> None:
        """Save ``snapshot()`` if a checkpoint is due or any rank was asked to stop.

        When neither holds, this costs one `combine`. Offer after some work, not before any, so that
        a job that is stopped again and again still advances; a stop waits for the next offer.

        Raises
        ------
        Stopped
            After saving, on a signal or at the time limit.
        """
        now = self._node.clock()
        reason = caught_signal() or ("the time limit" if now >= self._deadline else "")
        wishes: list[Any] = [reason, now >= self._next_save]
        reason, due = await combine(self._node, wishes, _either)
        if reason or due:
            await self._save(await call(snapshot))
        if reason:
            raise Stopped(f"stopped by {reason}, with a checkpoint. {self._output.how_to_resume}")

    async def _save(self, snapshot: Snapshot) -> None:
        node = self._node
        began = node.clock()
        # A name of its own keeps out ranks of a killed job that have not died yet.
        folder = self._output.folder / uuid.uuid4().hex
        if node.rank == 0:
            with self._explaining():
                folder.mkdir()
        folder = folder.with_name(await from_root(node, folder.name))
        with self._explaining():
            receipt = write_piece(folder, node.rank, snapshot)
        receipts = await collect(node, receipt)
        if node.rank == 0:
            with self._explaining():
                seal(folder, self._identity, snapshot, receipts)
                self._reveal(folder)
            self._next_save = node.clock() + self._every
        self._last_good = Path(await from_root(node, str(self._last_good)))
        self.count += 1
        self.seconds += node.clock() - began

    def _reveal(self, folder: Path) -> None:
        workspace = self._output.workspace
        older = workspace.saved()
        workspace.checkpoints.mkdir(exist_ok=True)
        newest = folder.rename(workspace.checkpoints / f"{int(older[0].name) + 1 if older else 1:06}")
        for changed in (workspace.checkpoints, workspace.folder, workspace.folder.parent):
            make_durable(changed)
        for checkpoint in older:
            if checkpoint != self._last_good:
                workspace.discard(checkpoint)
        self._last_good = newest

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            message = f"cannot save a checkpoint for {self._output.path}: {error.strerror}."
            if self._last_good:
                message += f" The last one is intact. {self._output.how_to_resume}"
            raise InputError(message) from error


def _either(first: list[Any], second: list[Any]) -> list[Any]:
    return [mine or theirs for mine, theirs in zip(first, second, strict=True)]
