#!/usr/bin/env bash
# Spread the runs of a driver in jobs/ over a job array, numbered from 0:
#
#   sbatch --array=0-19 --ntasks=4 --time=2:00:00 jobs/slurm/study.sbatch paper_afm --data sets --size full
#
#SBATCH --job-name=afm-study
set -eu

export PYTHONPATH=${AFM_CHECKOUT:?source jobs/slurm/site.sh first}${PYTHONPATH:+:$PYTHONPATH}
exec python -m "jobs.$1" "${@:2}" --launcher 'srun --ntasks={ranks}' \
    --slice "${SLURM_ARRAY_TASK_ID:?submit with --array}/$SLURM_ARRAY_TASK_COUNT"
