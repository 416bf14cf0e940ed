#!/usr/bin/env bash
# make.sh DELTA VERSION: stores a model and a stopped run of a new format version, from the data of version 1.
set -euo pipefail

delta=$(realpath "$1")
formats=$(cd "$(dirname "$0")" && pwd)
if [[ -e $formats/$2/model.delta ]]; then
  echo "version $2 is stored already, and must stay as it is" >&2
  exit 1
fi
# A run records its folder, so this one has a name that says nothing of the machine.
work=/tmp/stored-format
mkdir "$work"
trap 'rm -rf "$work"' EXIT
cd "$work"
cp "$formats"/1/{config.yaml,image.tif,labels.tif} .

# A step at a time, until it is within an epoch and has been validated once.
for _ in {1..13}; do
  "$delta" train config.yaml --output-dir run --resume --stop-after 0.001s --set train.checkpoint.keep=1
done
cp -r run finished
"$delta" train config.yaml --resume finished -o model.delta
"$delta" export model.delta model.h5
"$delta" export model.delta model.onnx
"$delta" classify model.delta image.tif -o map.tif --probabilities probabilities.tif

rm -r finished map.* run/.lock run/report.html
mkdir -p "$formats/$2"
cp -r . "$formats/$2"
