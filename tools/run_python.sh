#!/usr/bin/env bash
# Starts Python in a runfiles tree. tools/bazel has put the pinned interpreter first on PATH.
set -euo pipefail

unset PYTHONHOME
export PATH=$PWD/bin:$PATH PYTHONPATH=$PWD:$PWD/python
export PYTHONDONTWRITEBYTECODE=1 PYTHONNOUSERSITE=1 PYTHONSAFEPATH=1
# A test may leave this folder.
if [[ ${LD_LIBRARY_PATH:-} == ./* ]]; then LD_LIBRARY_PATH=$PWD/$LD_LIBRARY_PATH; fi
exec python "$@"
