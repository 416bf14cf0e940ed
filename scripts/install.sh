# shellcheck shell=bash
# Gets what ./dev needs: Debian's packages for the product, and conda-forge's for its linters and peers.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/delta

# libcurl's headers come with libgdal-dev. They have three flavours, and naming one would remove the user's own.
# shellcheck disable=SC2034  # for ./dev
build_packages=(g++ cmake ninja-build libgdal-dev libeigen3-dev libhwy-dev libyaml-cpp-dev libcli11-dev libfmt-dev
  nlohmann-json3-dev zlib1g-dev libxxhash-dev libutf8proc-dev libtiff-dev libhdf5-dev libnetcdf-dev libonnx-dev libprotobuf-dev
  libopenmpi-dev openmpi-bin pkgconf libcairo2-dev libpango1.0-dev fonts-dejavu-core libgtest-dev)

say() {
  echo "dev: $*" >&2
}

fail() {
  say "$@"
  exit 1
}

install_packages() {
  if ! command -v apt-get >/dev/null; then
    say "this system has no apt-get, so make sure that it has what Debian calls: $*"
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query --show --showformat '${db:Status-Status}\n' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  if ((EUID != 0)); then
    command -v sudo >/dev/null || fail "sudo is missing, so ask an administrator to run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  say "installing${as_root[*]:+ through sudo}: ${missing[*]}"
  "${as_root[@]}" apt-get update -qq >&2 || say "some package lists could not be updated; trying with those at hand"
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --yes --no-install-recommends "${missing[@]}" >&2
}

# conda_environment NAME PACKAGE...: prints the environment's folder, after making it if these packages are not there.
conda_environment() {
  local folder=$cache/$1
  shift
  if [[ $(cat "$folder/.packages" 2>/dev/null) != "$*" ]]; then
    command -v micromamba >/dev/null || fail "this needs micromamba on the PATH, to get from conda-forge: $*"
    say "installing from conda-forge into $folder: $*"
    rm -rf "$folder"
    micromamba create --yes --quiet --prefix "$folder" --channel conda-forge "$@" >&2 || fail "micromamba failed"
    echo "$*" >"$folder/.packages"
  fi
  echo "$folder"
}
