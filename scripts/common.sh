# shellcheck shell=bash disable=SC2034
# Sourced by the other scripts: where things are, and how to become root.

TOP=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# Downloaded tools and container roots. They are large, so checkouts share them.
CACHE=${JETSON_DEBUG_DEV_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/jetson-debug-dev}

BUILD_PACKAGES=(build-essential cmake pkg-config libsystemd-dev libmicrohttpd-dev libjansson-dev libcmocka-dev
    libgnutls28-dev libcurl4-gnutls-dev libelf-dev libacl1-dev liblz4-dev libzstd-dev libseccomp-dev libpam0g-dev)

say() {
    printf '==> %s\n' "$*" >&2
}

die() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 2
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Calls apt only when a package is missing, so a second run needs no network.
install_packages() {
    local package missing=()
    for package in "$@"; do
        dpkg-query -W -f '${Status}\n' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    say "Installing ${missing[*]}"
    # Scripts that run side by side take turns.
    as_root flock /var/lib/apt apt-get update -qq || say "Some package lists could not be updated"
    as_root flock /var/lib/apt env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        "${missing[@]}" >/dev/null
}

# install_conda NAME SPEC...: puts conda-forge packages in $CACHE/NAME. Fails when that cannot be done.
install_conda() {
    local prefix=$CACHE/$1
    shift
    [ ! -e "$prefix/.complete" ] || return 0
    if ! command -v micromamba >/dev/null; then
        say "micromamba is missing, so $* cannot be installed. Get it as the page 'Micromamba Installation'" \
            "of the mamba manual describes, put it on PATH and run this again."
        return 1
    fi
    say "Installing $* from conda-forge"
    mkdir -p "$CACHE"
    (
        flock 9
        [ -e "$prefix/.complete" ] || micromamba create -q -y -p "$prefix" -c conda-forge "$@" >/dev/null &&
            touch "$prefix/.complete"
    ) 9<"$CACHE"
}

# copy_source DIR: the project without its history and build products.
copy_source() {
    mkdir -p "$1"
    tar -C "$TOP" --exclude=./.git --exclude='./build*' --exclude=./dist --exclude=__pycache__ \
        --exclude=.pytest_cache -cf - . | tar -C "$1" --no-same-owner -xf -
}

# [TARGET=NAME] build DIR [CMAKE OPTION]...
build() {
    local folder=$1
    shift
    mkdir -p "$folder"
    (cd "$folder" && cmake "$@" "$TOP" >/dev/null)
    make -s --no-print-directory -C "$folder" -j"$(nproc)" "${TARGET:-all}" >/dev/null
}
