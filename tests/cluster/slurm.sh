#!/usr/bin/env bash
# Starts a Slurm of one node, and takes a job through submit, signal, requeue, cancel and finish.
source "$(dirname "$0")/common.sh"
require type slurmctld slurmd sbatch munged

# Slurm's name look-ups fail with no address but the loopback's.
ip link add one type veth peer name other
ip address add 10.77.0.1/24 dev one
ip link set one up
printf '127.0.0.1 localhost %s\n' "$(hostname)" >hosts
mount --bind hosts /etc/hosts

mkdir munge state spool
export SLURM_CONF=$work/slurm.conf
echo CgroupPlugin=cgroup/v1 >cgroup.conf
cat >slurm.conf <<CONF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$work/munge/socket,cred_expire=10
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/controller.pid
SlurmdPidFile=$work/node.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=10
SchedulerParameters=batch_sched_delay=0,sched_interval=2
NodeName=$(hostname -s) NodeAddr=127.0.0.1 CPUs=8
PartitionName=main Nodes=ALL Default=YES State=UP
CONF
mungekey --create --keyfile munge/key
munged --foreground --key-file munge/key --socket "$work/munge/socket" --pid-file munge/pid --seed-file munge/seed >munge.log 2>&1 &
within 30 test -S munge/socket
slurmctld -D >controller.log 2>&1 &
slurmd -D >node.log 2>&1 &
in_state() { scontrol show "$1" | grep -q "$2"; }
within 60 in_state node State=IDLE

sweep=(small.yaml steps=20 --commit-every 0)
status=0
srun --mpi=none -n 2 "$ballast" run "${sweep[@]}" --out refused >refused.log 2>&1 || status=$?
[[ $status -eq 2 && ! -e refused ]] || fail "two tasks that each believe they are alone were not refused"
srun -n 1 -c 2 "$ballast" doctor --ranks 2 >inside.log 2>&1 || fail "starting ranks inside an allocation"

out="it's 100% \"a\" run"
printf 'gpus_per_node: 0\ntasks_per_node: 3\ntime: 10\n' >site.yaml
# submit SAMPLES: sets $job.
submit() {
  "$ballast" submit "${sweep[@]}" "samples=$1" --site site.yaml --out "$out" >submit.log 2>&1 || fail "submit"
  job=$(grep -o '[0-9]*$' submit.log)
}

submit $endless
within 120 has_samples "$out"
# What --signal sends before the time limit.
scancel --signal=USR1 "$job"
within 60 in_state "job=$job" Restarts=1
grep -q 'stopped; finished work is saved' "$out/slurm-$job.out" || fail "the signal gave no clean stop"
within 300 has_samples "$out" "$(stored "$out")"
scancel "$job"
within 60 in_state "job=$job" JobState=CANCELLED
in_state "job=$job" Restarts=1 || fail "a cancelled job was requeued"

samples=$(more_than_stored "$out")
submit "$samples"
within 300 in_state "job=$job" JobState=COMPLETED
in_state "job=$job" Restarts=0 || fail "a finished job was requeued"
grep -q "\"slurm_job\": \"$job\"" "$out/run.json" || fail "the job is not recorded"
"$ballast" run "${sweep[@]}" "samples=$samples" --out alone >alone.log 2>&1 || fail "the run without Slurm"
same_rows alone "$out"
echo "A job that was signalled, requeued, cancelled and continued gives the same rows as an unbroken run."
