#!/usr/bin/env bash
# check_package.sh DEB [MIRROR]: installs the package into a clean Debian 12, and runs the demo there as a plain user.
set -euo pipefail
# shellcheck source=scripts/clean_root.sh
source "$(dirname "$0")/clean_root.sh"

make_clean_root "${@:2}"
cp "$1" "$clean/delta.deb"
install_inside /delta.deb
as_analyst 'delta demo'
