#!/usr/bin/env bash
# Inside a job: run a command that checkpoints, and requeue the job if it stopped early.
#
#   until-done.sh PROGRAM COMMAND [OPTIONS...] -o OUTPUT
#
# scancel ends this script too, so that a cancelled job leaves a checkpoint but is not requeued.

# Without a name, --resume could pick up the unfinished run of another job.
if ! printf '%s\n' "$@" | grep -Eq '^(-o|--output)'; then
    echo "until-done.sh: name the output with -o" >&2
    exit 2
fi

srun "$@" --resume
status=$?
if ((status == 75)); then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
