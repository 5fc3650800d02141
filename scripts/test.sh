#!/usr/bin/env bash
# Runs go test with the given arguments, and ends with the skipped tests and their reasons.
# With --strict, or in CI, a skip fails the run unless it is for want of real GPUs or real Mesos.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

strict=${CI:-}
if [[ ${1:-} == --strict ]]; then strict=true && shift; fi

if python=$(scripts/tensorflow.sh); then export TFMESOS_TEST_PYTHON=$python; fi

# Many tests mostly wait, so more run at once than a small machine has cores. Real Mesos needs those for itself.
limits=(-parallel 4 -timeout 22m)
[[ -z ${MESOS_BIN:-} ]] || limits=(-parallel 2 -timeout 45m)

events=$(mktemp)
trap 'rm -f "$events"' EXIT
# The end-to-end suite builds the programs itself, which go test's cache cannot see.
go tool gotestsum --format pkgname --jsonfile "$events" -- -count=1 "${limits[@]}" "$@"

[[ -n $strict ]] || exit 0
allowed='^TestRealGPUs'
[[ -n ${MESOS_BIN:-} ]] || allowed+='|/mesos$'
skipped=$(sed -n 's/.*"Action":"skip".*"Test":"\([^"]*\)".*/\1/p' "$events" | grep -vE "$allowed") || exit 0
printf 'These tests must not be skipped here:\n%s\n' "$skipped" >&2
exit 1
