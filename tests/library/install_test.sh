#!/usr/bin/env bash
# install_test.sh CMAKE BUILD COMPILER: the installed example builds, and its map is that of the installed program.
set -euo pipefail

cmake=$1
stored=$(cd "$(dirname "$0")/../formats/1" && pwd)
scratch=$(mktemp --directory)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"$cmake" --install "$2" --prefix first >/dev/null
mv first moved
"$cmake" -S moved/share/doc/delta-geo/library/example -B example -DCMAKE_PREFIX_PATH="$PWD/moved" -DCMAKE_CXX_COMPILER="$3"
"$cmake" --build example

[[ $(example/classify_scene "$stored/model.delta" "$stored/image.tif" library.tif) == $'10 smooth\n80 rough' ]]
moved/bin/delta classify "$stored/model.delta" "$stored/image.tif" -o program.tif
cmp library.tif program.tif

[[ $(find moved/include -type f) == moved/include/delta/delta.h ]]
exported=$(nm --dynamic --defined-only --demangle moved/lib/libdelta.so)
[[ $exported == *delta::Model::classify* && $exported != *' T delta::ml::'* ]]
zcat moved/share/man/man1/delta.1.gz | grep -F 'time\-limit'
bash -n moved/share/bash-completion/completions/delta
