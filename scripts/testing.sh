# shellcheck shell=bash
# Sourced by the scripts that run the system tests. It takes --sanitize off the front of their arguments.
# shellcheck source=scripts/common.sh
. "$(dirname "${BASH_SOURCE[0]}")/common.sh"

BUILD=$TOP/build sanitize=OFF
if [ "${1:-}" = --sanitize ]; then
    BUILD=$TOP/build-sanitize sanitize=ON
    shift
fi

# install_tools NAME=RELEASE...: what all system tests need, and these packages of conda-forge's.
install_tools() {
    local tool
    install_packages "${BUILD_PACKAGES[@]}" python3-pytest python3-pytest-xdist python3-jsonschema systemd-container \
        iproute2 acl curl tmux openssh-client mount procps gdb gdbserver openssl libfaketime vde-switch vde-wirefilter dwz
    for tool in cuda-gdb=12.{2,9} cuda-cuobjdump=12.9 cuda-nvcc={12.2,13.0} "$@"; do
        install_conda "${tool/=/-}" "$tool" || say "The tests that need $tool will be skipped"
    done
}

build_for_tests() {
    say "Building in ${BUILD#"$TOP"/}/"
    build "$BUILD" -DWERROR=ON -DSANITIZE=$sanitize -DSYSTEMD_UNIT_DIR=/lib/systemd/system
}

# system_tests BOARD [PYTEST ARGUMENT]...
system_tests() {
    cd "$TOP" && as_root env "JETSON_DEBUG_TARGET=$1" "JETSON_DEBUG_BUILD=$BUILD" "JETSON_DEBUG_DEV_CACHE=$CACHE" \
        "CI=${CI:-}" /usr/bin/python3 -B -m pytest "${@:2}"
}
