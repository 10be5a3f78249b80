#!/bin/bash
# A job on 48 ranks that outlives its time limit: it is warned, writes a checkpoint, and requeues itself.
#
#     sbatch jobs/fit.sbatch CONFIG [any other arguments of gmrf-sample]
#
# Activate the environment first. Options to sbatch outrank those below: sbatch --ntasks=96 --time=8:00:00 ...
#
#SBATCH --job-name=gmrf-sample
#SBATCH --ntasks=48
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=USR1@300

set -u
most_restarts=${GMRF_MOST_RESTARTS:-20}

# With no B: in --signal, SLURM warns the ranks themselves, so this shell has nothing to forward.
srun --mpi="${GMRF_MPI:-pmix}" --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" gmrf-sample "$@"
status=$?

if ((status == 75)); then
    if ((${SLURM_RESTART_COUNT:-0} < most_restarts)); then
        scontrol requeue "$SLURM_JOB_ID"
    else
        echo "Not requeued after $most_restarts restarts. Submit the same command to resume." >&2
    fi
fi
exit "$status"
