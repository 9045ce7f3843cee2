#!/usr/bin/env bash
# A sweep over TCP across three hosts, which are network namespaces; then with one of them cut off midway.
source "$(dirname "$0")/common.sh"

mount -t tmpfs none /run
ip link add switch type bridge
ip link set switch up
echo '127.0.0.1 localhost' >hosts
for n in 1 2 3; do
  ip netns add h$n
  ip link add port$n type veth peer name eth0 netns h$n
  ip link set port$n master switch up
  ip -n h$n address add 10.77.0.$n/24 dev eth0
  ip -n h$n link set eth0 up
  ip -n h$n link set lo up
  echo "10.77.0.$n h$n" >>hosts
done
mount --bind hosts /etc/hosts

# Stands in for ssh.
cat >agent <<'AGENT'
#!/bin/sh
while [ "${1#-}" != "$1" ]; do shift; done
host=$1
shift
exec ip netns exec "$host" unshare --uts sh -c "hostname $host; $*"
AGENT
chmod +x agent
export PRTE_MCA_plm_ssh_agent=$work/agent OMPI_MCA_plm_rsh_agent=$work/agent

sweep="run small.yaml steps=12 --commit-every 0 --rank-timeout 5"
# across HOSTS RUN SAMPLES
across() { timeout -s KILL 120 ./agent h1 "$mpirun" -H "$1" --bind-to none "$ballast" "$sweep" --out "$2" "samples=$3"; }
# shellcheck disable=SC2086
alone() { "$ballast" $sweep --out alone "samples=$1" >alone.log 2>&1 || fail "the run on one rank"; }

alone 23
across h1:1,h2:2,h3:1 across 23 >across.log 2>&1 || fail "the run across hosts"
for line in 'rank 0 on host h1' 'rank 2 on host h2' 'rank 3 on host h3'; do grep -q "$line" across.log || fail "no $line"; done
same_rows alone across

across h1:1,h2:1,h3:1 cut $endless >cut.log 2>&1 &
job=$!
within 120 has_samples cut
ip link set port3 down
status=0
wait $job || status=$?
[[ $status -eq 1 ]] || fail "the job that lost a host ended with $status"
grep -aq 'ballast: rank 2 on host h3' cut.log || fail "the lost rank was not named"

samples=$(more_than_stored cut)
across h1:1,h2:1 cut "$samples" >again.log 2>&1 || fail "the restart"
alone "$samples"
same_rows alone cut
echo "Three hosts give the same rows as one, also after one was cut off."
