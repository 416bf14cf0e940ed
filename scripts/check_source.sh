#!/usr/bin/env bash
# check_source.sh REPOSITORY [MIRROR]: in a clean Debian 12, a plain user clones it and runs the README's two commands.
# Then the program is installed, and must run the demo without the checkout.
set -euo pipefail
# shellcheck source=scripts/clean_root.sh
source "$(dirname "$0")/clean_root.sh"

make_clean_root "${@:2}"
install_inside git sudo
printf 'Defaults env_keep += http_proxy\nanalyst ALL=NOPASSWD: ALL\n' >"$clean/etc/sudoers.d/analyst"
git clone --quiet --bare --no-local "$1" "$clean/home/analyst/delta.git"
as_root chown --recursive analyst: /home/analyst

as_analyst 'git clone --quiet file:///home/analyst/delta.git && cd delta && ./dev demo && ./dev test'
as_analyst 'sudo cmake --install delta/build >/dev/null && sudo rm -rf delta delta.git && delta demo'
