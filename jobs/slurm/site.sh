# Everything that depends on the cluster. Edit it, and source it before sbatch, which hands the
# environment on to the job:
#
#   source jobs/slurm/site.sh

# export SBATCH_ACCOUNT=my-project
# export SBATCH_PARTITION=compute
# module load openmpi

AFM_CHECKOUT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
export AFM_CHECKOUT
export PATH=$AFM_CHECKOUT/.venv/bin:$PATH

# How srun reaches the MPI library: pmi2 for MPICH, pmix for Open MPI; see `srun --mpi=list`.
export SLURM_MPI_TYPE=${SLURM_MPI_TYPE:-pmi2}
