#!/usr/bin/env bash
# slurm.sh PROGRAM starts a private one-node Slurm cluster on loopback, and checks that a
# sweep through it, with a task requeued midway, gives the table of a local and a sharded one.
set -euo pipefail
# shellcheck source=.ci/lib.sh
source "$(dirname "$0")/lib.sh"
dynainfer=$(realpath "$1")
need "${slurm_programs[@]}"

# Under NoInAddrAny the daemons listen on the host name's address.
host=$(hostname -s)
address=$(getent ahostsv4 "$(hostname)" | awk 'NR == 1 { print $1 }' || true)
if [[ $address != 127.* ]]; then
  [[ $host != localhost ]] || fail "localhost is not a loopback address"
  # shellcheck disable=SC2016
  exec unshare --uts sh -c 'hostname localhost && exec "$0" "$1"' "$0" "$dynainfer"
fi

work=$(mktemp -d)
chmod 755 "$work" # munged wants its socket reachable
daemons=()
export SLURM_CONF=$work/slurm.conf

# await WHAT COMMAND... waits until the command succeeds.
await() {
  local what=$1 limit=$((SECONDS + 240))
  shift
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < limit)) || fail "gave up waiting for $what"
    sleep 0.2
  done
}
queue_is_empty() { jobs=$(squeue -h) && [[ -z $jobs ]]; }
node_is_idle() { [[ $(sinfo -h -o %t) == idle ]]; }
task_is_pending() { [[ $(squeue -h -r -j "$1" -o %T) == PENDING ]]; }

finish() {
  local status=$?
  ((status == 0)) || tail -n 20 "$work"/*.log "$work"/*/slurm/*.log >&2 || true
  if [[ -n ${array:-} ]] && ! queue_is_empty; then
    scancel --user "$(id -un)" && sleep 3
  fi
  ((${#daemons[@]} == 0)) || kill "${daemons[@]}" || true
  wait
  rm -rf "$work"
}
trap finish EXIT
cd "$work"

port=$((20000 + RANDOM % 10000))
while [[ -n $(ss -Htan "sport = :$port or sport = :$((port + 1))") ]]; do
  port=$((port + 2))
done
mkdir state spool
cat >slurm.conf <<CONF
ClusterName=dynainfer
SlurmctldHost=$host($address)
SlurmctldPort=$port
SlurmdPort=$((port + 1))
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthType=auth/munge
AuthInfo=socket=$work/munge.socket,cred_expire=10
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName=$host NodeAddr=$address CPUs=2
PartitionName=test Nodes=ALL Default=YES State=UP
CONF
(umask 077 && head -c 128 /dev/urandom >munge.key)
munged --foreground --force --key-file "$work/munge.key" --socket "$work/munge.socket" \
  --pid-file "$work/munged.pid" --seed-file "$work/munge.seed" >munged.log 2>&1 &
daemons+=($!)
await munged test -S munge.socket
slurmctld -D >slurmctld.log 2>&1 &
daemons+=($!)
slurmd -D -N "$host" >slurmd.log 2>&1 &
daemons+=($!)
await "the node" node_is_idle
listening=$(ss -Htln "sport = :$port or sport = :$((port + 1))" | awk '{ print $4 }')
[[ $(grep -c '^127\.' <<<"$listening") == 2 ]] || fail "the daemons listen on $listening"

# The first cell is long enough to be caught running; the others are brief.
cat >plan.toml <<'PLAN'
settings = { preset = "paper-lv", envs = 9, steps = 50 }
adapt = { assign = "oracle", steps = 20 }

[[data]]
name = "long"
system = "lv"
settings = { steps = 3000 }

[[data]]
name = "it's $(brief)"
system = "lv"
seeds = [1, 2, 3]
PLAN
out="it's \$(on) slurm 100%"
# The submitting program is gone before the jobs end, as under go run.
cp "$dynainfer" fleeting
./fleeting sweep plan.toml --out "$out" --slurm --tasks 3 --max-running 2 -- --time=10 --comment='passed through' | tee submitted.txt
rm fleeting
array=$(sed -n 's/^Submitted job \([0-9]*\),.*/\1/p' submitted.txt)
[[ $(squeue -h -o %k | sort -u) == 'passed through' ]] || fail "sbatch did not get the extra options"
[[ $(scontrol show job "$array") == *ArrayTaskThrottle=2* ]] || fail "the array has no limit on its running tasks"

await "the first task" compgen -G "$out/cells/long_*/fit/.lock"
sleep 1
scontrol requeue "${array}_0"
await "the requeued task" task_is_pending "${array}_0"
scontrol update JobId="${array}_0" StartTime=now
await "the jobs" queue_is_empty
grep resumed "$out/slurm/task-$array-0.log" || fail "the requeued task did not resume"
grep -q '^| long' "$out"/slurm/gather-*.log || fail "the last job gathered no table"

"$dynainfer" sweep plan.toml --out local >/dev/null
for shard in 0 1; do
  "$dynainfer" sweep plan.toml --out shards --shard $shard/2 >/dev/null
done
without_times() {
  awk -F, '{ for (i = 1; i <= NF; i++) { if (NR == 1) timed[i] = $i ~ /^seconds/; if (!timed[i]) printf "%s,", $i } print "" }' "$1/table.csv"
}
without_times local >expected.txt
(($(wc -l <expected.txt) == 3)) || fail "the local table is not whole"
for other in "$out" shards; do
  without_times "$other" | diff expected.txt - || fail "the table in $other differs from the local one"
done
echo "Slurm, shards and a local sweep give the same table."
