#!/usr/bin/env bash
# Run a command beside a private one-node SLURM on 127.0.0.1, which is stopped when the command ends.
#
#   jobs/slurm/one-node.sh COMMAND...
#
# Needs Debian's slurmctld, slurmd, slurm-client and munge, and libpmix-dev for Open MPI.
# The node claims 8 CPUs whatever it has.
set -euo pipefail
: "${1:?usage: one-node.sh COMMAND...}"
PATH=$PATH:/usr/sbin
port=${SLURM_PORT:-16817}
state=$(mktemp -d)
daemons=()
export SLURM_CONF=$state/slurm.conf

stop() {
    if ((${#daemons[@]} == 3)); then
        scancel --user="$(id -un)" || true
        for _ in {1..40}; do [[ $(squeue --noheader) ]] && sleep 1 || break; done
    fi
    kill "${daemons[@]}" || true
    wait
    rm -rf "$state"
}
trap stop EXIT

cat >"$SLURM_CONF" <<CONF
ClusterName=one-node
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmctldPort=$port
SlurmdPort=$((port + 1))
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
# A requeued job waits for its old credential to expire.
AuthInfo=socket=$state/munge.socket,cred_expire=5
StateSaveLocation=$state
SlurmdSpoolDir=$state/spool
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
SlurmctldLogFile=$state/slurmctld.log
SlurmdLogFile=$state/slurmd.log
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=2,batch_sched_delay=0
SlurmdParameters=config_overrides
MpiDefault=none
NodeName=local NodeHostname=$(hostname -s) NodeAddr=127.0.0.1 CPUs=8
PartitionName=local Nodes=local Default=YES
CONF

chmod 711 "$state"
mungekey --create --keyfile="$state/munge.key"
munged --foreground --key-file="$state/munge.key" --socket="$state/munge.socket" \
    --pid-file="$state/munged.pid" --seed-file="$state/munged.seed" 2>"$state/munged.log" &
daemons+=($!)
for _ in {1..50}; do [[ -S $state/munge.socket ]] || sleep 0.1; done
slurmctld -D 2>/dev/null &
daemons+=($!)
slurmd -D -N local 2>/dev/null &
daemons+=($!)

for _ in {1..30}; do
    if [[ $(sinfo --noheader --format=%T) == idle ]]; then
        "$@"
        exit
    fi
    sleep 1
done
tail "$state"/*.log >&2
echo "one-node.sh: SLURM did not start" >&2
exit 1
