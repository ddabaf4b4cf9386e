# shellcheck shell=bash disable=SC2154
# The steps of gpu-test, which sets bin, toolkit, kernel, work and SKIP. Each runs in a shell of its own, and ends at
# its first failure.

IN_KERNEL='kernel.cu:5'
HOST=(--gdb "$toolkit/bin/cuda-gdb")

# within SECONDS COMMAND...: waits for it to succeed.
within() {
    local deadline=$((SECONDS + $1))
    until "${@:2}"; do
        [ $SECONDS -lt $deadline ] || { echo "gave up waiting for: ${*:2}" && return 1; }
        sleep 0.1
    done
}

# ours ARGUMENT...: keeps the output and the exit code for `shows`.
ours() {
    local code=0
    timeout 300 "$bin/jetson-debug" "$@" >output 2>&1 || code=$?
    echo "exit code $code" >>output
    cat output
}

shows() {
    local pattern
    for pattern in "$@"; do
        grep -q -- "$pattern" output || { echo "that lacks: $pattern" && return 1; }
    done
}

skip() {
    echo "$1"
    exit "$SKIP"
}

# debug COMMANDS ARGUMENT...: the commands for gdb have semicolons between them.
debug() {
    local command commands words=()
    IFS=';' read -ra commands <<<"set breakpoint pending on;$1"
    for command in "${commands[@]}"; do words+=(-ex "$command"); done
    ours "$2" --batch --gdb-arg=-nx "${words[@]}" "${@:3}"
}

# Under sudo the token is the caller's, so a session gets its privileges as a user's would.
pair() {
    local token=(token create "${SUDO_USER:-$(id -un)}" --json --state-dir "$work/state")
    [ "$(id -u)" != 0 ] || token+=(--allow-root)
    within 30 grep -q 'listening on https' agent.log || { cat agent.log && false; }
    "$bin/jetson-debug" "${token[@]}" | "$bin/jetson-debug" pair 127.0.0.1 --name gpu --from -
}

build_kernel() {
    local sm
    sm=$({ "$bin/jetson-debug" check --json || true; } | sed -n 's/.*"compute_capability": "\([0-9]*\)\.\([0-9]\)".*/\1\2/p')
    cp "$here/../tests/programs/kernel.cu" .
    "$toolkit/bin/nvcc" -g -G -arch="${sm:+sm_}${sm:-native}" kernel.cu -o "$kernel"
}

prove() {
    ours status gpu --prove --verbose "$@"
    shows 'exit code 0'
}

plain_run() {
    ours exec "$kernel"
    shows 'kernel: no error' 'exit code 0'
}

stop_in_kernel() {
    local look='cuda thread (3,0,0);printf "thread %d.\n", threadIdx.x;backtrace;info cuda kernels;stepi'
    debug "tbreak $IN_KERNEL;continue;$look;tbreak $IN_KERNEL;run;continue" run "$@" "$kernel"
    shows 'thread 3\.' '#0 .*fill' 'reakpoint 2, fill' 'kernel: no error'
}

# The one step that the simulated GPU cannot pass, as it computes nothing.
read_variable() {
    debug "break $IN_KERNEL;continue;cuda thread (3,0,0);print doubled" run --on-board "$kernel"
    shows '1 = 6$'
}

stop_at_launch() {
    debug 'continue;print blockDim.x' run --break-on-launch "$@" "$kernel"
    shows '1 = 32$'
}

stop_in_child() {
    # shellcheck disable=SC2016
    debug "break $IN_KERNEL;continue;delete;continue" run --on-board --child kernel --remote sh -- -c '"$0"; true' "$kernel"
    shows 'reakpoint 1, fill' 'kernel: no error'
}

see_exception() {
    debug 'continue;backtrace' run "${HOST[@]}" "$kernel" -- crash
    shows 'CUDA Exception' '#0 .*fill'
}

catch_exception() {
    ours exec --catch "$kernel" crash
    shows 'CUDA Exception' 'fill.*kernel.cu:' 'exit code 134'
    debug 'thread apply all backtrace' core "${HOST[@]}" kernel.core
    ! grep -q 'crashes when it opens' output || skip "the exception is shown, but this cuda-gdb opens no core"
    shows 'in main '
}

# with_tool TOOL ARGUMENT PATTERN...
with_tool() {
    ours exec --tool "$1" "$kernel" ${2:+"$2"}
    ! grep -q 'has no tool' output || skip "it is not installed"
    ! grep -q 'does not allow root' output || skip "it takes sudo"
    shows "${@:3}"
}

launched() { grep -c 'kernel: no error' target.log || true; }
launched_past() { [ "$(launched)" -gt "$1" ]; }

start_target() {
    "$kernel" forever >target.log &
    target=$!
    trap 'kill -KILL $target ${command:-} 2>/dev/null || true' EXIT
    within 30 launched_past 0
}

target_runs_on() {
    within 30 grep -q 'TracerPid:.0$' "/proc/$target/status"
    within 30 launched_past $(($(launched) + 20))
}

# end_attach ENDING OPTION...: the second attach shows that the first has left the driver ready for it.
end_attach() {
    start_target
    rm -f commands && mkfifo commands
    "$bin/jetson-debug" attach --gdb-arg=-nx -ex 'set breakpoint always-inserted on' -ex "break $IN_KERNEL" \
        -ex continue "${@:2}" $target <commands >output 2>&1 &
    command=$!
    exec 3>commands
    within 120 grep -q 'Breakpoint 1, fill' output || { cat output && false; }
    case $1 in
    quit) echo quit >&3 ;;
    debugger) pkill -KILL -P $command ;;
    server) kill -KILL "$(sed -n 's/TracerPid:.//p' /proc/$target/status)" ;;
    *) kill "-$1" $command ;;
    esac
    target_runs_on
    exec 3>&-
    wait $command || true
    command=
    debug "tbreak $IN_KERNEL;continue" attach "${HOST[@]}" $target
    shows 'reakpoint 1, fill'
    target_runs_on
}

attach_to_cpu() {
    start_target
    debug backtrace attach --cpu-only "${HOST[@]}" $target
    shows 'in main '
    target_runs_on
}

# A job in the background would ignore SIGINT, and timeout passes it on.
interrupt() {
    timeout 300 "$bin/jetson-debug" run --on-board --batch -ex continue "$kernel" -- forever >output 2>&1 &
    within 120 grep -q 'kernel: no error' output
    kill -INT $!
    wait $! || true
    tail -n 20 output
    shows 'received signal SIGINT'
}

in_container() {
    [ "${CONTAINER:-}" ] || skip "CONTAINER names none"
    prove --container "$CONTAINER"
    stop_in_kernel "${HOST[@]}" --container "$CONTAINER"
}

all_steps() {
    step "The verdict is ready, with --prove" prove
    step "exec runs a kernel" plain_run
    step "The board's debugger stops and steps in a kernel, twice" stop_in_kernel --on-board
    step "The host's debugger does" stop_in_kernel "${HOST[@]}"
    step "The host's debugger does without the relay" stop_in_kernel "${HOST[@]}" --no-relay
    step "A kernel's variable has its value" read_variable
    step "--break-on-launch stops a kernel" stop_at_launch "${HOST[@]}"
    step "A kernel stops in a launcher's child" stop_in_child
    step "Ctrl-C stops a program that launches kernels" interrupt
    step "The debugger shows a kernel's exception" see_exception
    step "--catch shows it, and the core opens" catch_exception
    step "memcheck finds it" with_tool memcheck crash 'Invalid __global__ write' 'exit code 1$'
    step "ncu writes a report" with_tool ncu '' 'the report is kernel.ncu-rep' 'exit code 0'
    step "nsys writes a report" with_tool nsys '' 'the report is kernel.nsys-rep' 'exit code 0'
    step "A process runs on after a quit in a kernel" end_attach quit "${HOST[@]}"
    step "It does with the board's debugger" end_attach quit --on-board
    step "It does when the command is terminated" end_attach TERM "${HOST[@]}"
    step "It does when the command is killed" end_attach KILL "${HOST[@]}"
    step "It does when the debugger is killed" end_attach debugger "${HOST[@]}"
    step "It does when the server is killed" end_attach server "${HOST[@]}"
    step "It does after an attach for CPU code only" attach_to_cpu
    step "A kernel stops in a container" in_container
}
