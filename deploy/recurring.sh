#!/bin/sh
# A recurring Slurm job, which needs no root. From the workspace, with tapestry-ops on the PATH:
#
#   deploy/recurring.sh MINUTES 'TAPESTRY-OPS ARGUMENTS' [SBATCH OPTIONS...]
#
# To stop it, scancel the pending job. docs/weekly.md has examples.
#SBATCH --job-name=tapestry-ops
#SBATCH --time=08:00:00
#SBATCH --cpus-per-task=4
#SBATCH --mem=8G
#SBATCH --no-requeue
#SBATCH --output=state/slurm.log
#SBATCH --open-mode=append
set -eu

if [ "${1:-}" != --in-job ]; then
    case "${1:-}" in '' | *[!0-9]*) set -- ;; esac
    if [ $# -lt 2 ] || [ ! -f tapestry.toml ]; then
        echo "From the workspace, run: $0 MINUTES 'TAPESTRY-OPS ARGUMENTS' [SBATCH OPTIONS...]" >&2
        exit 2
    fi
    mkdir -p state
    begin=now
else
    shift
    begin="now+${1}minutes"
fi
minutes=$1 arguments=$2
shift 2

# The successor is queued first, so that a crash, a time limit or a long fit cannot break the chain.
# In a job, $0 is Slurm's own copy of this script.
for wait in 10 60 300 0; do
    sbatch --begin="$begin" "$@" "$0" --in-job "$minutes" "$arguments" "$@" && break
    if [ "$begin" = now ]; then exit 1; fi
    echo "The next job could not be queued." >&2
    sleep "$wait"
done

if [ "$begin" != now ]; then
    # shellcheck disable=SC2086 # The arguments are meant to be split.
    exec tapestry-ops $arguments
fi
