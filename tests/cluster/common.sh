# Shared by the tests that need network namespaces. Arguments: the ballast program, and its mpirun.
set -euo pipefail
ballast=$(realpath "$1")
mpirun=$2
data=$(realpath "$(dirname "$0")/../data")

fail() {
  echo "FAILED: $*" >&2
  tail -n 30 "$work"/*.log "$work"/*/slurm-*.out >&2 || true
  exit 1
}

# Skips the test, except in CI.
require() {
  "$@" >/dev/null 2>&1 && return
  echo "This test needs '$*' to work." >&2
  [[ ${CI:-} ]] && exit 1
  exit 77
}

# The test starts again in namespaces of its own, so that every host, daemon and address goes when it ends.
if [[ ! ${BALLAST_TEST_INSIDE:-} ]]; then
  isolated=(unshare --net --mount --pid --fork --kill-child --mount-proc)
  require "${isolated[@]}" ip link add one type veth peer name other
  BALLAST_TEST_INSIDE=$(mktemp -d)
  export BALLAST_TEST_INSIDE
  trap 'rm -rf "$BALLAST_TEST_INSIDE"' EXIT
  # The outer shell is process 1, which reaps orphans.
  "${isolated[@]}" bash -c '"$@"; exit' - "$0" "$ballast" "$mpirun"
  exit
fi

work=$BALLAST_TEST_INSIDE
chmod 755 "$work"
cd "$work"
mount -t tmpfs none /dev/shm
ip link set lo up
export OMP_NUM_THREADS=1 CUDA_VISIBLE_DEVICES='' BALLAST_CACHE=$work/cache XDG_CONFIG_HOME=$work TMPDIR=$work
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_pml=ob1 OMPI_MCA_btl=^openib,uct,ofi
cp "$data/small.yaml" .
cp "$data/store_v1_raw.npz" reference.npz

# within SECONDS COMMAND...: waits for the command to succeed.
within() {
  local end=$((SECONDS + $1))
  until "${@:2}" >/dev/null 2>&1; do
    ((SECONDS < end)) || fail "timed out waiting for: ${*:2}"
    sleep 0.3
  done
}

stored() { "$ballast" status "$1" --count; }
# has_samples RUN [BEYOND]
has_samples() { [[ $(stored "$1") -gt ${2:-0} ]]; }

# A job that is to be interrupted asks for more than any machine finishes first. Its sequel asks for a count
# that leaves work in both rows.
endless=100000
more_than_stored() { echo $(($(stored "$1") / 2 + 11)); }

# same_rows RUN RUN
same_rows() {
  for row in raw filter; do
    for run in "$@"; do "$ballast" export "$run" --only $row -o "$run.npz"; done
    cmp "$1.npz" "$2.npz" || fail "row $row differs between $1 and $2"
  done
}
