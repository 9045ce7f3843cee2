#!/usr/bin/env bash
# Which flavour bootstrap picks for a driver and its GPUs, with stand-ins for nvidia-smi, micromamba and CMake.
# usage: bootstrap.sh SOURCE
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp "$1"/{bootstrap,environment.yml} "$work"
cd "$work"
mkdir bin
unset BALLAST_BUILD TORCH_CUDA_ARCH_LIST
cat >bin/nvidia-smi <<'SCRIPT'
#!/bin/sh
case $DRIVER in [A-Z]*) echo "$DRIVER" && exit 9 ;; esac
for gpu in $GPUS; do
  case $1 in *driver_version) echo "$DRIVER" ;; *) echo "$gpu" ;; esac
done
SCRIPT
cat >bin/micromamba <<'SCRIPT'
#!/bin/sh
mkdir -p "$6/bin" "$6/etc/ucx"
echo >"$6/etc/ucx/ucx.conf"
printf '#!/bin/sh\necho "$@" >>asked\n' >"$6/bin/cmake"
chmod +x "$6/bin/cmake"
grep '^  - ' "$8" >>asked
SCRIPT
chmod +x bin/*

# usage: expect DRIVER GPUS OPTION PATTERN...   Each pattern is sought in all that bootstrap said and asked for.
expect() {
  rm -rf .conda build asked
  DRIVER=$1 GPUS=$2 PATH=$work/bin:$PATH ./bootstrap build $3 >said 2>&1 || echo refused >>said
  [[ -e asked ]] || echo "nothing downloaded" >asked
  for pattern in "${@:4}"; do
    cat said asked | grep -E -- "$pattern" >/dev/null || { echo "$1, $2, $3: no '$pattern' in" && cat said asked && exit 1; }
  done
  [[ $(grep -c -- '- libtorch=' asked) -le 1 && $(grep -c -- '- gxx=' asked) -le 1 ]]
}

expect 580.65.06 9.0 '' cuda130_mkl 'ARCH_LIST=.*9\.0.*\+PTX'
expect 610.1 '12.1 8.9' '' cuda130_mkl 'ARCH_LIST=.*8\.9;12\.1'
expect 535.104.05 8.0 '' cuda129_mkl gxx=14
expect 580.65.06 '10.0 7.0' '' cuda129_mkl 'ARCH_LIST=7\.0'
expect 580.65.06 9.0 --cuda129 cuda129_mkl
expect 535.104.05 8.0 --cuda130 'needs driver 580' 'nothing downloaded'
expect 470.82.01 8.0 '' 'needs driver 525.*has 470' 'nothing downloaded'
expect 550.54.14 3.7 '' 'capability 5\.0.*3\.7' 'nothing downloaded'
expect 470.82.01 8.0 --cpu cpu_mkl
expect 'Failed to initialize NVML: Driver/library version mismatch' '' '' 'version mismatch' 'nothing downloaded'
expect 'NVIDIA-SMI has failed' '' --cuda cuda130_mkl PTX
expect 'No devices were found' '' '' cpu_mkl
