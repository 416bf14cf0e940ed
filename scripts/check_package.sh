#!/usr/bin/env bash
# check_package.sh DEB [MIRROR]: installs the package into a clean Debian 12, and runs the demo there as a plain user.
set -euo pipefail

clean=$(mktemp --directory)
trap 'rm -rf --one-file-system "$clean"' EXIT
chmod 755 "$clean"
debootstrap --variant=minbase bookworm "$clean" "${@:2}" >/dev/null
cp "$1" "$clean/delta.deb"

inside() {
  env --ignore-environment PATH=/usr/sbin:/usr/bin HOME=/tmp DEBIAN_FRONTEND=noninteractive \
    ${http_proxy:+"http_proxy=$http_proxy"} chroot "$@"
}
inside "$clean" apt-get install -qq --yes --no-install-recommends /delta.deb >/dev/null
inside --userspec=nobody:nogroup "$clean" delta demo /tmp/demo
