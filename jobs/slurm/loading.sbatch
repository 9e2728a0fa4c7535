#!/usr/bin/env bash
# Run loading-mpi solve or domination over as many allocations as it takes:
#
#   sbatch --ntasks=64 --time=1:00:00 jobs/slurm/loading.sbatch solve task.h5 -o network.h5
#
#SBATCH --job-name=loading
#SBATCH --requeue
#SBATCH --open-mode=append

exec "${AFM_CHECKOUT:?source jobs/slurm/site.sh first}/jobs/slurm/until-done.sh" loading-mpi "$@"
