#!/usr/bin/env bash
# assemble.sh KIT: copies what a machine with only CMake and CUDA needs to check the backend.
set -euo pipefail
root=$(realpath "$(dirname "$0")/../..")
kit=$1
[[ ! -e $kit ]] || {
  echo "'$kit' exists; remove it, or name another folder" >&2
  exit 1
}

mkdir -p "$kit"/{base,include,networks,peers}
cp -r "$root/cmake" "$root/delta" "$root"/tests/gpu_kit/{run.sh,runner.cpp} "$kit"
rm -r "$kit/delta/backends/cpu"
cp "$root"/base/*.h "$root"/base/{error,interrupt,log,stand_in,url_secrets,wording}.cpp "$kit/base"
cp -r "$root/base/system" "$kit/base"
cp "$root/tests/gpu_kit/kit.cmake" "$kit/CMakeLists.txt"
cp -r /usr/include/fmt /usr/include/utf8proc.h /usr/include/eigen3/Eigen "$kit/include"
cp /usr/lib/*/libutf8proc.a "$kit"
cp "$root"/tests/benchmarks/peers/*.py "$kit/peers"
cp "$root"/tests/benchmarks/networks/{unet16,unet32,wide7}.yaml "$kit/networks"
echo "On the machine with the GPU, run $kit/run.sh"
