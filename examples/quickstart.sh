#!/usr/bin/env bash
# Compiles a model once and runs it at several shapes: tools/bazel run //examples:quickstart [-- MODEL]
set -euo pipefail

if (($# > 1)); then
  echo "usage: tools/bazel run //examples:quickstart [-- MODEL]" >&2
  exit 2
fi
PATH=$PWD/bin:$PATH
model=${1:-$PWD/examples/classifier.onnx}
cd "${BUILD_WORKING_DIRECTORY:-.}"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

echo "\$ vmc ${1:-examples/classifier.onnx} -o model.vmb"
vmc -o "$scratch/model.vmb" -- "$model"

# A model may refuse some of these sizes. It says why, and the others still run.
status=1
for size in 1 8 32; do
  printf '\n$ vmrun model.vmb --dim %d\n' "$size"
  if vmrun "$scratch/model.vmb" --dim "$size"; then status=0; fi
done
exit "$status"
