#!/usr/bin/env bash
# make_venv.sh PYTHON FOLDER TORCH_VERSION: make a fresh environment.
# On Linux pip's default torch is a CUDA build of several GB, so with no GPU the CPU
# build goes in first: from a wheel that pip already has, else from PyTorch's index.
set -euo pipefail
python=$1 folder=$2 torch=torch==$3+cpu
"$python" -m venv --clear "$folder"
if [ "$(uname)" = Linux ] && ! nvidia-smi -L >/dev/null 2>&1; then
  install=("$folder/bin/python" -m pip install -q --no-deps "$torch")
  "${install[@]}" --no-index 2>/dev/null ||
    "${install[@]}" --index-url https://download.pytorch.org/whl/cpu ||
    { rm -r "$folder"; echo "Could not get $torch; see the README to install by pip." >&2; exit 1; }
fi
