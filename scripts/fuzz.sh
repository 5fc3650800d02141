#!/usr/bin/env bash
# Runs each fuzz target in turn. Usage: scripts/fuzz.sh [TIME [PATTERN]], where PATTERN selects among "FOLDER TARGET".
# Go keeps an input that fails under the package's testdata/fuzz, where every later go test runs it.
set -euo pipefail
cd "$(dirname "$0")/.."

targets=$(grep -rHoE --include='*_test.go' '^func Fuzz[[:alnum:]_]+' executor framework proto | sed -E 's|/[^/]*:func | |' | sort | grep -E "${2:-.}") ||
  { echo "no fuzz target matches ${2:-}" >&2; exit 2; }
failed=0
while read -r folder target; do
  # Before 1.27, Go now and then reports the end of -fuzztime as a failure, with this line alone.
  if output=$(go test "./$folder" -run '^$' -fuzz "^$target\$" -fuzztime "${1:-5s}" -fuzzminimizetime 1s 2>&1 </dev/null) ||
    [[ $output == *$'s)\n    context deadline exceeded\nFAIL\n'* ]]; then
    echo "ok    $folder $target ($(grep -oE 'execs: [0-9]+' <<<"$output" | tail -n 1))"
  else
    printf 'FAIL  %s %s\n%s\n' "$folder" "$target" "$output"
    failed=1
  fi
done <<<"$targets"
exit "$failed"
