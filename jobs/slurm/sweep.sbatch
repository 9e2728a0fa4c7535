#!/usr/bin/env bash
# A parameter sweep as a job array. Task I trains FOLDER/I.h5 with the options on line I of a file,
# after those that all tasks share:
#
#   printf -- '--smoothness %s\n' 0 0.3 1 > sweep.txt
#   sbatch --array=1-3 --ntasks=8 jobs/slurm/sweep.sbatch sweep.txt FOLDER data.csv --map 64x64
#
#SBATCH --job-name=afm-sweep
#SBATCH --requeue
#SBATCH --open-mode=append
set -eu

task=${SLURM_ARRAY_TASK_ID:?submit with --array}
lines=$1 folder=$2
shift 2
read -ra options <<<"$(sed -n "${task}p" "$lines" | tr -d '\r')"
: "${options[0]:?line $task of $lines is empty or missing}"
mkdir -p "$folder"
exec "${AFM_CHECKOUT:?source jobs/slurm/site.sh first}/jobs/slurm/until-done.sh" afm-mpi train \
    "$@" "${options[@]}" -o "$folder/$task.h5"
