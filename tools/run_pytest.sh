#!/usr/bin/env bash
# Runs pytest as a Bazel test.
set -euo pipefail

export LIMBER_CACHE=$TEST_TMPDIR/cache
exec tools/run_python.sh -m pytest -q --tb=short --import-mode=importlib -p no:cacheprovider \
  --rootdir=. --confcutdir=. --basetemp="$TEST_TMPDIR/pytest" --junitxml="$XML_OUTPUT_FILE" \
  -k "${TESTBRIDGE_TEST_ONLY:-}" "$@"
