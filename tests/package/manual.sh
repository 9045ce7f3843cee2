#!/usr/bin/env bash
# Runs every shell block of the README and the tutorial, but for the two commands that have built the program.
# usage: manual.sh BALLAST SOURCE
set -euo pipefail
PATH=$(dirname "$1"):$PATH
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export BALLAST_CACHE=$work/cache

for page in README.md docs/tutorial.md; do
  sed -n '/^```sh$/,/^```$/p' "$2/$page" | grep -vE '^(```|\./bootstrap)' >commands.sh
  bash -euxo pipefail commands.sh | tee printed.txt
done
[[ $(tail -n 1 printed.txt) == "status 3" ]]
grep -q 'filter/scale=1600' table.tex
grep -q 'Second moment' runs/ablation/report.md
