#!/usr/bin/env bash
# Train a map over as many allocations as it takes. The arguments are those of afm-mpi train:
#
#   sbatch --ntasks=64 --time=4:00:00 jobs/slurm/train.sbatch data.h5:/samples --map 512x512 -o map.h5
#
#SBATCH --job-name=afm-train
#SBATCH --requeue
#SBATCH --open-mode=append

exec "${AFM_CHECKOUT:?source jobs/slurm/site.sh first}/jobs/slurm/until-done.sh" afm-mpi train "$@"
