#!/usr/bin/env bash
# Installs to an awkward prefix and moves it. The program must then run there, and the example must find it.
# usage: install.sh CMAKE BUILD SOURCE [options for the example's CMake]
set -euo pipefail
cmake=$1 build=$2 source=$3
shift 3
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export BALLAST_CACHE=$work/cache

"$cmake" --install "$build" --prefix first >/dev/null
prefix="$work/moved préfix"
mv first "$prefix"
"$prefix/bin/ballast" run fashion samples=32 steps=3 --only raw,filter --ranks 2 --json >rows.json
grep -qF "$prefix/share/ballast/experiments/fashion/denoiser.pt" rows.json
[[ $(grep -cE '"ranks": 2' rows.json) == 2 ]]

"$cmake" -S "$source/examples/own_guide" -B found -Dballast_ROOT="$prefix" "$@"
"$cmake" --build found
found/own_guide | tee example.txt
awk '{ grey[NR] = $5 + 0 } END { exit !(NR == 2 && grey[2] < grey[1] - 10) }' example.txt

# A whole build by FetchContent would compile everything again, so this only plans one, from a copy.
mkdir copy
cp -r "$source"/{CMakeLists.txt,cmake,formats,networks,sampler,metrics} copy
git -C copy init -q -b main
git -C copy add -A
git -C copy -c user.name=test -c user.email=test commit -qm test
"$cmake" -S "$source/examples/own_guide" -B fetched -DBALLAST_URL="file://$work/copy" \
  -DCMAKE_DISABLE_FIND_PACKAGE_ballast=ON "$@"
grep -rq '_deps/ballast-src/sampler/guide.cpp' fetched/_deps/ballast-build/sampler
