#!/usr/bin/env bash
# Strong and weak scaling of both programs, on 1, 2, 4, ... ranks up to all of the allocation.
# The arguments are those of python -m jobs.scaling, which skips the runs that have finished:
#
#   sbatch --nodes=4 --ntasks-per-node=64 --time=4:00:00 jobs/slurm/scaling.sbatch --data sets --size full
#
#SBATCH --job-name=afm-scaling
#SBATCH --exclusive
set -eu

export PYTHONPATH=${AFM_CHECKOUT:?source jobs/slurm/site.sh first}${PYTHONPATH:+:$PYTHONPATH}
tasks=${SLURM_NTASKS:?submit with --ntasks or --ntasks-per-node}
counts=()
for ((ranks = 1; ranks < tasks; ranks *= 2)); do
    counts+=(--ranks "$ranks")
done
exec python -m jobs.scaling strong-and-weak loading "${counts[@]}" --ranks "$tasks" \
    --launcher 'srun --ntasks={ranks}' "$@"
