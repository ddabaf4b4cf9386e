#include "rules/catalogue.h"

#include "base/text.h"

const struct check catalogue[] = {
    {"board.identity", AREA_BOARD, HEADLINE, NULL, "The board or its release is not known",
     "Run 'jetson-debug check --prove' to try the debugger for real."},
    {"gpu.driver", AREA_GPU, ESSENTIAL, "no CUDA-capable device is detected", "The GPU has no device nodes",
     "Load the GPU's kernel driver; start a container with --runtime nvidia."},
    {"gpu.access", AREA_GPU, ESSENTIAL, "NvRmMemInitNvmap failed with Permission denied",
     "The user cannot open a device node that CUDA needs", "Run 'jetson-debug fix' on the board."},
    {"gpu.debug-node", AREA_GPU, ESSENTIAL, "CUDBG_ERROR_INVALID_DEVICE", "The GPU has no debug node",
     "Set support-gpu-tools to 1 in the GPU's device tree node."},
    {"gpu.debug-access", AREA_GPU, ESSENTIAL | HEADLINE, "CUDBG_ERROR_INVALID_DEVICE",
     "The user cannot open the GPU's debug node", "Run 'jetson-debug fix' on the board."},
    {"user.stale-login", AREA_GPU, 0, "CUDBG_ERROR_INVALID_DEVICE",
     "The login is older than the user's membership of a GPU group", "Log out and in again."},
    {"display.watchdog", AREA_DISPLAY, HEADLINE, "CUDBG_ERROR_ALL_DEVICES_WATCHDOGGED",
     "A watchdog guards a GPU that cannot preempt a kernel",
     "Stop the desktop, or use 'set cuda software_preemption on'."},
    {"gpu.timeouts", AREA_DISPLAY, ASIDE, "the launch timed out and was terminated",
     "The driver's timeout ended a long kernel", "Shorten the kernel. A debug session lifts the timeout by itself."},
    {"cuda.driver", AREA_CUDA, ESSENTIAL, "CUDA driver version is insufficient for CUDA runtime version",
     "libcuda cannot be loaded", "Install the driver's libraries."},
    {"cuda.toolkit", AREA_CUDA, ESSENTIAL, "cuda-gdb: command not found", "No CUDA toolkit is installed or on PATH",
     "Install the toolkit, and add its bin folder to PATH."},
    {"cuda.versions", AREA_CUDA, HEADLINE, "CUDBG_ERROR_INCOMPATIBLE_API", "The toolkit is newer than the driver",
     "Use the toolkit that came with the release, or a cuda-compat package."},
    {"debugger.server", AREA_DEBUGGER, ESSENTIAL | HEADLINE, "cuda-gdbserver: command not found",
     "NVIDIA's debugger is missing or does not start", "Install cuda-gdb-X-Y, and use its cuda-gdbserver."},
    {"debugger.backend", AREA_DEBUGGER, 0, "Could not find CUDA Debugger back-end", "libcudadebugger.so.1 is missing",
     "Install the driver package that has libcudadebugger.so.1."},
    {"debugger.host-version", AREA_DEBUGGER, HEADLINE, "cuda-gdb version is not compatible with cuda-gdbserver version",
     "The host's cuda-gdb and the board's server are from different releases",
     "Install the server's release of cuda-gdb on the host; 'jetson-debug run' picks it."},
    {"debugger.tmpdir", AREA_DEBUGGER, 0, "CUDBG_ERROR_COMMUNICATION_FAILURE",
     "The debugger cannot use its temporary folder", "Run 'jetson-debug fix', or set TMPDIR to a folder of your own."},
    {"kernel.ptrace", AREA_SYSTEM, HEADLINE, "ptrace: Operation not permitted", "The kernel forbids attaching",
     "Attach as root, or set kernel.yama.ptrace_scope to 0."},
    {"cpu.offline", AREA_SYSTEM, HEADLINE, "core = 4 >= num_cores = 4!", "The power mode keeps some cores offline",
     "Nothing needs doing: the messages are harmless."},
    {"program.arch", AREA_PROGRAM, HEADLINE, "cannot execute binary file: Exec format error",
     "The file is not a program for this board", "Build it for the board's processor."},
    {"program.libraries", AREA_PROGRAM, 0, "error while loading shared libraries",
     "A library that the program needs is missing or too old",
     "Install it, or send it with 'jetson-debug run --send'."},
    {"program.sm", AREA_PROGRAM, HEADLINE, "no kernel image is available for execution on the device",
     "The program has no code for this GPU", "Run 'jetson-debug inspect' for the -gencode flag to add."},
    {"program.cuda-runtime", AREA_PROGRAM, 0, "CUDA driver version is insufficient for CUDA runtime version",
     "The program was built with a CUDA that the driver cannot run", "Build it with the board's CUDA release."},
    {"program.host-debug", AREA_PROGRAM, HEADLINE, "No debugging symbols found", "The program was built without -g",
     "Build it with -g, and do not strip it."},
    {"program.device-debug", AREA_PROGRAM, HEADLINE,
     "Breakpoints in kernels are passed, and variables are optimized out", "The kernels were built without -G",
     "Build them with nvcc -G."},
    {"program.stale", AREA_PROGRAM, 0, "Build ID mismatch", "The board's copy is not the file that the debugger reads",
     "Copy the new build over; 'jetson-debug run' always does."},
    {"proof.driver", AREA_PROOF, ESSENTIAL | HEADLINE, NULL, "The driver cannot run a kernel",
     "Cure the checks that fail."},
    {"proof.breakpoint", AREA_PROOF, ESSENTIAL | HEADLINE, NULL, "cuda-gdb cannot stop in a kernel",
     "Cure the checks that fail."},
    /* Settings of the host's debugger. No probe can see them, so only `explain` names them. */
    {"host.sysroot", AREA_HOST, 0, "Reading ... from remote target",
     "The debugger has no local copy of the board's libraries, so it downloads them at every start",
     "Start with 'jetson-debug run' or 'jetson-debug ide', which keep a sysroot for you."},
    {"host.break-on-launch", AREA_HOST, 0, "A start that takes up to an hour",
     "Break on launch is on, so the debugger loads every kernel of every library",
     "Use 'set cuda break_on_launch none', or untick 'break on kernel launches' in the IDE."},
    {"host.software-preemption", AREA_HOST, 0, "CUDBG_ERROR_ATTACH_NOT_POSSIBLE",
     "Software preemption is on, which rules out attaching",
     "Launch the program under the debugger, or switch software preemption off."},
    {0},
};

const struct check *catalogue_find(const char *id) {
    for (const struct check *check = catalogue; check->id; check++)
        if (streq(check->id, id))
            return check;
    return NULL;
}

const char *area_name(enum area area) {
    static const char *const names[] = {"Board",  "GPU",     "Display", "CUDA", "Debugger",
                                        "System", "Program", "Proof",   "Host"};
    return names[area];
}
