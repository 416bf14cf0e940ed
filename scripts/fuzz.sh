#!/usr/bin/env bash
# fuzz.sh BUILD TARGET SECONDS: runs one target, keeping its corpus, its log and what it finds in BUILD/fuzz/TARGET.
set -euo pipefail

folder=$1/fuzz/$2
mkdir -p "$folder/corpus" "$folder/found"
export DELTA_FUZZ_TARGET=$2 DELTA_FUZZ_CORPUS=$folder/corpus
# The sanitizers make it some ten times slower, and several times larger.
if "$1/bin/fuzzer" -max_total_time="$3" -timeout=10 -malloc_limit_mb=512 -rss_limit_mb=3000 \
  -artifact_prefix="$folder/found/" "$folder/corpus" >"$folder/log" 2>&1; then
  echo "$2: $(tail -n 1 "$folder/log")"
else
  echo "$2: FAILED; see $folder/log, and keep the input in tests/fuzz/inputs/$2/"
  exit 1
fi
