# shellcheck shell=bash
# A new Debian 12 in a temporary folder, $clean, which is removed at the end.

# make_clean_root [MIRROR]
make_clean_root() {
  clean=$(mktemp --directory)
  trap 'rm -rf --one-file-system "$clean"' EXIT
  chmod 755 "$clean"
  debootstrap --variant=minbase bookworm "$clean" "$@" >/dev/null
  as_root useradd --create-home analyst
}

# The mounts are private to the command, and so end with it.
as_root() {
  # shellcheck disable=SC2016  # the inner shell expands them
  unshare --mount sh -ec 'mount --bind "$0" "$0"; mount --rbind /proc "$0/proc"; mount --rbind /dev "$0/dev"
    mount --rbind /sys "$0/sys"; exec "$@"' "$clean" \
    env --ignore-environment PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive \
    ${http_proxy:+"http_proxy=$http_proxy"} chroot "$clean" "$@"
}

install_inside() {
  as_root apt-get install -qq --yes --no-install-recommends "$@" >/dev/null
}

# as_analyst SHELL_COMMAND
as_analyst() {
  as_root runuser --login analyst --shell /bin/bash --whitelist-environment http_proxy --command "$1"
}
