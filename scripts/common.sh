# shellcheck shell=bash disable=SC2034
# Sourced by the other scripts: where things are, and how to become root.

TOP=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# Downloaded tools and container roots. They are large, so checkouts share them.
CACHE=${JETSON_DEBUG_DEV_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/jetson-debug-dev}

BUILD_PACKAGES=(build-essential cmake pkg-config libsystemd-dev libmicrohttpd-dev libjansson-dev libcmocka-dev
    libgnutls28-dev libcurl4-gnutls-dev libelf-dev libdw-dev libacl1-dev liblz4-dev libzstd-dev libseccomp-dev
    libpam0g-dev)
CROSS_BUILD="DEB_BUILD_OPTIONS=nocheck dpkg-buildpackage -uc -us -B -aarm64 -Pcross,nocheck"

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
        -o DPkg::Lock::Timeout=900 "${missing[@]}" >/dev/null
}

# once DIR COMMAND...: unless DIR is there, has the command make it under another name. Prints DIR.
once() {
    mkdir -p "$(dirname "$1")"
    # Scripts that run side by side may ask at once.
    (
        flock 9
        [ ! -d "$1" ] || exit 0
        rm -rf --one-file-system "$1.part"
        "${@:2}" "$1.part" >&2
        mv "$1.part" "$1"
    ) 9>"$1.lock"
    echo "$1"
}

# On Debian, the machine's own mirror. Elsewhere, nothing.
debian_mirror() {
    # shellcheck disable=SC2016
    apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p
}

# fetch SUITE ARCHITECTURE APT-GET'S WORD... DIR: unpacks what apt-get downloads. This machine's own lists stay as they are.
fetch() {
    local out=${*: -1} state package mirror
    mirror=$(debian_mirror)
    state=$(mktemp -d)
    mkdir -p "$state"/{lists,archives}/partial "$out"
    touch "$state/status"
    echo "deb [check-valid-until=no] ${mirror:-http://deb.debian.org/debian} $1 main non-free" >"$state/sources.list"
    local apt=(apt-get -qq -oAPT::Architecture="$2" -oAPT::Architectures="$2" -oDir::State::Lists="$state/lists"
        -oDir::State::status="$state/status" -oDir::Cache="$state" -oDir::Etc::SourceList="$state/sources.list"
        -oDir::Etc::SourceParts=/nonexistent -oAcquire::Languages=none -oAPT::Sandbox::User=root)
    "${apt[@]}" --error-on=any update
    (cd "$state/archives" && "${apt[@]}" --download-only --no-install-recommends "${@:3:$#-3}")
    for package in "$state"/archives/*.deb; do
        dpkg-deb --fsys-tarfile "$package" | tar -C "$out" --keep-directory-symlink --exclude=./usr/share/doc -x
    done
    rm -rf "$state"
}

# unpacked SUITE ARCHITECTURE download|install PACKAGE...: prints the folder. With `install`, it has their dependencies too.
unpacked() {
    once "$CACHE/unpacked/$4-$1-$2" fetch "$@"
}

# Lets this machine run programs for arm64.
enable_arm64() {
    install_packages qemu-user-static binfmt-support arch-test
    update-binfmts --enable qemu-aarch64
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

# The debug adapter that Nsight for VS Code is built on.
install_adapter() {
    command -v npm >/dev/null || install_packages npm
    [ -d "$CACHE/adapter" ] || npm install --silent --ignore-scripts --prefix "$CACHE/adapter" cdt-gdb-adapter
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

# in_builder DIR SCRIPT: runs it with no network in a Debian 11 that builds for amd64 and arm64, where DIR is /mnt and
# the cache is /opt. Its output goes to DIR/log, whose end is shown if it fails.
in_builder() {
    local root
    root=$(as_root env "JETSON_DEBUG_DEV_CACHE=$CACHE" "$TOP/scripts/make-root" builder bullseye)
    # shellcheck disable=SC2016
    as_root unshare -m -n sh -ec 'mount --bind "$2" "$1/mnt"; mount --bind "$3" "$1/opt"; mount -t proc proc "$1/proc"
        mount --rbind /dev "$1/dev"; mount -t tmpfs tmpfs "$1/tmp"
        exec chroot "$1" env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin sh -ec "cd /mnt; $4"' sh "$root" "$1" "$CACHE" "$2" \
        >"$1/log" 2>&1 || build_failed "$1/log"
}

build_failed() {
    tail -n 20 "$1" | cut -c-300 >&2
    # In a parallel build, the cause may be far from the end.
    grep -m 20 -A 3 -E 'error: |undefined reference' "$1" | cut -c-300 >&2 || true
    die "the build failed"
}
