# shellcheck shell=sh
# Functions that get what the other scripts need. Source this file; it does nothing by itself.

# The daemons live in sbin, which an ordinary user's PATH often lacks, and a shell that was open
# while rustup ran does not have cargo on its PATH yet.
PATH=$PATH:/usr/local/sbin:/usr/sbin:/sbin:${CARGO_HOME:-${HOME:-}/.cargo}/bin

say() {
    printf '%s\n' "$*" >&2
}

die() {
    say "error: $*"
    exit 1
}

have() {
    for program; do
        command -v "$program" >/dev/null || return 1
    done
}

have_ovs() {
    have ovs-vswitchd ovsdb-server ovsdb-tool ovs-vsctl ovs-ofctl ovs-appctl
}

# Rust links through cc, against the C library's start-up files.
have_linker() {
    have cc && [ -e "$(cc -print-file-name=crt1.o)" ]
}

# usage: install_packages PACKAGE...
install_packages() {
    have apt-get || die "there is no apt-get here; install the equivalent of $* and try again"
    if [ "$(id -u)" = 0 ]; then
        say "Installing with apt-get: $*"
        scripts/install-packages "$@"
    else
        have sudo || die "there is no sudo here; as root, run: $PWD/scripts/install-packages $*"
        say "Installing with sudo apt-get: $*"
        sudo scripts/install-packages "$@"
    fi
}

# usage: require_rust [PACKAGE...]
# Installs a C linker if it is missing, along with the packages named.
require_rust() {
    have cargo || die "cargo is missing; get Rust from https://rustup.rs"
    if ! have_linker; then
        say "Rust needs a C linker and the C library, and one of them is missing."
        set -- "$@" gcc libc6-dev
    fi
    [ $# = 0 ] || install_packages "$@"
}

# usage: require_rust_and_ovs [PACKAGE...]
require_rust_and_ovs() {
    if have cargo && ! have_ovs; then
        say "Open vSwitch is missing. Only its programs are needed: its service will stay off."
        set -- "$@" openvswitch-switch
    fi
    require_rust "$@"
}

# Sets $work to a folder that goes when the script ends. Its path is short enough for Unix sockets.
make_work_folder() {
    work=$(mktemp -d /tmp/flow-sync.XXXXXX)
    trap 'rm -rf "$work"' EXIT
    trap 'exit 1' HUP INT TERM
}
