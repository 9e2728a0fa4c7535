"""Expected ways for a job to end early. Raised on one rank, each ends all ranks alike."""


class Failure(Exception):
    """An ending that gets one plain message and an exit status, with no traceback."""

    status = 1


class InputError(Failure, ValueError):
    """Bad input or usage."""

    status = 2


class Stopped(Failure):
    """The job was asked to stop, and has left a checkpoint to resume from."""

    status = 75
