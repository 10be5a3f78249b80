#!/bin/bash
# One scaling study, measured on up to 48 ranks. Submit it from the root of the checkout:
#
#     sbatch jobs/study.sbatch speedup --output results/speedup
#     sbatch jobs/study.sbatch scaled --output results/scaled
#     sbatch jobs/study.sbatch mcmc --output results/mcmc
#
# Activate the environment first. The nodes are exclusive, since other jobs would spoil the timings.
#
#SBATCH --job-name=gmrf-study
#SBATCH --ntasks=48
#SBATCH --time=02:00:00
#SBATCH --exclusive
#SBATCH --hint=nomultithread

set -u

# The study starts a job step of its own for each number of ranks.
exec python scripts/studies/run.py "$@" --cores "$SLURM_NTASKS" --launcher "srun --mpi=${GMRF_MPI:-pmix}"
