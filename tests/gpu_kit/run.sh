#!/usr/bin/env bash
# Builds the engine for this machine's GPU, checks it, and times it beside PyTorch. Arguments go to CMake.
set -euo pipefail
cd "$(dirname "$0")"

# PyTorch's wheels bring cuDNN and NCCL, where the toolkit has none.
wheel() {
  python3 -c "import nvidia.$1 as c; print(list(c.__path__)[0])" 2>/dev/null || true
}
cmake -S . -B build --log-level=WARNING "-DCUDNN_ROOT=${CUDNN_ROOT:-$(wheel cudnn)}" \
  "-DNCCL_ROOT=${NCCL_ROOT:-$(wheel nccl)}" "$@"
cmake --build build --parallel "$(nproc)" --target runner >build/log

status=0
build/bin/runner || status=$?
if python3 -c 'import torch, yaml; assert torch.cuda.is_available()' 2>/dev/null; then
  for network in networks/*.yaml; do
    for job in infer train; do python3 peers/bench.py torch-cuda "$job" "$network" --runs 31; done
  done
else
  echo "PyTorch is skipped: it or PyYAML is missing, or it finds no GPU" >&2
fi
exit "$status"
