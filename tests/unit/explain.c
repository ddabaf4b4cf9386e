/* From a log's lines to their causes. */
#include "base/text.h"
#include "orin.h"
#include "report/report.h"
#include "unit.h"

static const char *const messages[][2] = {
    {"error code = CUDBG_ERROR_INVALID_DEVICE(0xb)", "gpu.debug-access"},
    {"X is running (error code = CUDBG_ERROR_INITIALIZATION_FAILURE(0x14)", "gpu.debug-access"},
    {"========= Error: GPU debugging features are disabled", "gpu.debug-access"},
    {"CUDBG_ERROR_ALL_DEVICES_WATCHDOGGED(0x18)", "display.watchdog"},
    {"CUDBG_ERROR_SOME_DEVICES_WATCHDOGGED(0x17)", "display.watchdog"},
    {"the launch timed out and was terminated", "display.watchdog"},
    {"CUDBG_ERROR_INCOMPATIBLE_API(0x13)", "cuda.versions"},
    {"CUDBG_ERROR_INCOMPATIBLE_DISPLAY_DRIVER(0x20)", "cuda.versions"},
    {"CUDBG_ERROR_COMMUNICATION_FAILURE(0x1c)", "debugger.tmpdir"},
    {"Error creating temporary directory /tmp/cuda-dbg", "debugger.tmpdir"},
    {"CUDBG_ERROR_ATTACH_NOT_POSSIBLE(0x28)", "host.software-preemption"},
    {"NvRmMemInitNvmap failed with Permission denied", "gpu.access"},
    {"Could not find CUDA Debugger back-end", "debugger.backend"},
    {"cuda-gdb version (12.9.156) is not compatible with cuda-gdbserver version (12.2.134).", "debugger.host-version"},
    {"Can't kill process", "debugger.host-version"},
    {"no kernel image is available for execution on the device", "program.sm"},
    {"warning: Build ID mismatch between current exec-file", "program.stale"},
    {"./app: error while loading shared libraries: libx.so: cannot open", "program.libraries"},
    {"cuda-gdb: error while loading shared libraries: libncurses.so.5", "debugger.server"},
    {"warning: Target description specified unknown architecture \"aarch64\"", "host.architecture"},
    {"Reading /lib/libm.so.6 from remote target...", "host.sysroot"},
    {"12-gdb-set cuda break_on_launch application", "host.break-on-launch"},
    {"cudaGetDeviceCount returned 35", "cuda.versions"},
    {"cudaSetDevice err: 100", "gpu.access"},
    {"Error 34: CUDA driver is a stub library", "cuda.driver"},
    {"ImportError: libfoo.so.10: cannot open shared object file", "program.libraries"},
    {"ImportError: libcuda.so.1: cannot open shared object file", "cuda.driver"},
    {"libgomp.so.1: cannot allocate memory in static TLS block", "program.static-tls"},
    {"==ERROR== ERR_NVGPUCTRPERM", "tool.profiler"},
    {"CUPTI call failed with error 35", "tool.profiler"},
    {"invoking the NVIDIA Container Runtime Hook directly is not supported", "container.runtime"},
    {"[802] Call to cuInit results in something", "gpu.access"},
    {"CUDA initialization failure with error 222", "program.sm"},
    {"RuntimeError: CUDA error: out of memory", "gpu.memory"},
    {"error: (-217:Gpu API call) invalid argument in function 'upload'", "program.call"},
    {"code=98(cudaErrorInvalidDeviceFunction)", "program.sm"},
    {"(No debugging symbols found in ./app)", "program.host-debug"},
    {"W camera.cc:12] No usable GPUs were detected, so the CPU does the work", "gpu.access"},
    {"fatal: couldn't initialise the CUDA backend", "gpu.access"},
    {"this wheel was built without CUDA", "program.no-cuda"},
    {"Serialization assertion failed.Version tag does not match.", "program.engine"},
    {"Thread 1 received signal CUDA_EXCEPTION_15, Invalid Managed Memory Access.", "program.managed-memory"},
    {"Fatal UVM CPU fault due to invalid operation", "program.managed-memory"},
    {"calls cudaMallocManaged(&x, 4)\nSegmentation fault (core dumped)", "program.managed-memory"},
    {"CUDA Exception: Warp Illegal Instruction", "program.fault"},
    {">>> import numpy\nIllegal instruction (core dumped)", "program.cpu"},
    {"cpuid_info warning: Unknown CPU vendor.\nstl_vector.h:1130: Assertion '__n < this->size()' failed.",
     "program.cpu"},
    {"it ends with ERROR_JIT_COMPILER_NOT_FOUND", "cuda.driver"},
    {"CUDA says: ERROR_NO_DEVICE", "gpu.access"},
    {"Failed to dlopen libcuda.so.", "cuda.driver"},
    {"libnvrm_gpu.so: NvRmGpuLibOpen failed, error=4\nno CUDA-capable device is detected", "gpu.driver"},
    {"ImportError: libnvdla_compiler.so: cannot open shared object file", "program.libraries"},
    {"OSError: /usr/lib/libnvinfer.so.8: file too short", "container.runtime"},
    {"UserWarning: libmine.so.2: cannot open shared object file\n  warn(reason)", "program.libraries"},
    {"WARNING: plugin 'libx.so': liby.so: cannot open shared object file\nstart\ngo\nno element \"x\"",
     "program.libraries"},
    {"WARNING: liby.so: cannot open shared object file\nRuntimeError: CUDA error: out of memory", "gpu.memory"},
    {"Loading the model\nKilled\n", "gpu.memory"},
    {"nvgpu: 57000000.gpu f:1 [ERR]  fake mmu fault on engine 0, engine subid 0 (gpc)", "program.fault"},
    {"nvgpu: 17000000.gpu f:294  [ERR]  [MMU FAULT] mmu engine id:  18, ch id:  479, fault addr: 0x0,",
     "program.fault"},
    {"nvgpu: 17000000.gv11b f:2 [ERR]  sm hww global 0x00000000 warp 0x0000000e", "program.fault"},
    {"nvgpu: 17000000.gpu f:143  [ERR]  error notifier set to 13 for ch 3 owned by app", "program.fault"},
    {"NVRM: Xid (PCI:0000:01:00): 31, pid=7, name=app, Ch 00000030. MMU Fault: ENGINE GRAPHICS", "program.fault"},
    {"nvgpu: 17000000.gp10b f:5 [ERR]  Job on channel 507 timed out", "gpu.timeouts"},
    {"nvgpu: 17000000.gv11b f:6 [ERR]  error notifier set to 8 for ch 507", "gpu.timeouts"},
};

#define HEALTHY_LOG \
    "(No debugging symbols found in /home/dev/.cache/sysroot/lib/ld-linux-aarch64.so.1)\n" \
    "cudaGetDeviceCount returned 2\n" \
    "Loaded 35 kernels with CUDA 12\n" \
    "the server returned 100\n" \
    "make: *** [cuda_kernel.o] Error 2\n" \
    "apt-get install cuda returned a non-zero code: 100\n" \
    "force_mmq: no my_cuda_init: found 1 CUDA devices\n" \
    "GPU available: True, used: True\n" \
    "TPU available: False\n" \
    "Num GPUs Available: 1\n" \
    "Detected 1 CUDA Capable device(s)\n" \
    "mount: invalid argument\n" \
    "CreateFile gave ERROR_INVALID_HANDLE\n" \
    "Assertion '__n < this->size()' failed\n" \
    "the old worker was killed\n" \
    "========= ERROR SUMMARY: 0 errors\n" \
    "[Inferior 1 (process 700) exited normally]\n"

/* The log comes in pieces of that size. The board is a healthy one, or none. */
static json_t *causes_of(const char *log, size_t piece, bool has_board) {
    BENCH(bench);
    AUTO_SCANNER struct sign_scanner scanner = {0};
    for (const char *at = log; *at; at += strnlen(at, piece))
        signs_scan(&scanner, at, strnlen(at, piece));
    signs_scan(&scanner, NULL, 0);
    rules_board(&bench.facts, &bench.findings);
    AUTO_JSON json_t *report = has_board ? report_make(&bench.facts, &bench.findings) : NULL;
    AUTO_JSON json_t *explanation = explanation_make(&scanner, report);
    return json_incref(json_object_get(explanation, "causes"));
}

TEST(the_usual_cause_comes_first_however_the_log_is_cut) {
    uint64_t seed = 24;
    for (size_t i = 0; i < COUNT(messages); i++)
        for (int has_board = 0; has_board < 2; has_board++) {
            AUTO_JSON json_t *causes = causes_of(messages[i][0], 1 + chance(&seed, 90), has_board);
            const char *first = json_get_text_or(json_array_get(causes, 0), "check", "nothing");
            if (!streq(first, messages[i][1]))
                fail_msg("'%s' gives %s, not %s", messages[i][0], first, messages[i][1]);
        }
}

TEST(a_healthy_log_names_nothing) {
    AUTO_JSON json_t *causes = causes_of(HEALTHY_LOG, 4096, true);
    assert_int_equal(json_array_size(causes), 0);
}

TEST(a_warning_that_the_program_got_past_is_no_cause) {
    static const char *const logs[] = {
        ("GStreamer-WARNING **: Failed to load plugin '/a/libnvdsgst_udp.so': librivermax.so.0: cannot open shared "
         "object file\n"
         "ERROR: Deserialize engine failed because file path: /a/b.engine open error\nbuilding\nApp run failed"),
        "WARNING: plugin 'libx.so': liby.so.1: cannot open shared object file\nframe 1\nframe 2\nframe 3",
        "ERROR: Version tag does not match\nERROR: Deserialize engine failed from file\nbuilding\nApp run successful",
        "[W] [TRT] Tactic Device request: 4229MB Available: 2658MB\n[E] Error[2]: x\n&&&& PASSED TensorRT.trtexec",
        "W0101 bfc.cc:1] Allocator ran out of memory trying to allocate 1GiB\nepoch 1\nepoch 2\nepoch 3"};
    for (size_t i = 0; i < COUNT(logs); i++) {
        AUTO_JSON json_t *causes = causes_of(logs[i], 7, false);
        if (json_array_size(causes))
            fail_msg("'%s' gives %s", logs[i], json_get_text(json_array_get(causes, 0), "check"));
    }
}

TEST(a_jetsons_own_cause_goes_before_one_that_the_board_rules_out) {
    for (int has_board = 0; has_board < 2; has_board++) {
        AUTO_JSON json_t *causes = causes_of("CUBLAS_STATUS_ALLOC_FAILED", 99, has_board);
        AUTO_JSON json_t *of_versions = causes_of("The NVIDIA driver on your system is too old", 99, has_board);
        assert_string_equal(json_get_text(json_array_get(causes, 0), "check"), "gpu.memory");
        assert_string_equal(json_get_text(json_array_get(causes, 1), "check"), "program.server-build");
        assert_string_equal(json_get_text(json_array_get(of_versions, 0), "check"),
                            has_board ? "program.server-build" : "cuda.versions");
    }
}

TEST(the_programs_own_bug_is_called_that) {
    AUTO_JSON json_t *causes = causes_of(HEALTHY_LOG "CUDA Exception: Warp Illegal Address", 4096, true);
    const char *check = NULL;
    const char *command = NULL;
    assert_int_equal(json_unpack(causes, "[{sss{s[s!]}}!]", "check", &check, "fix", "commands", &command), 0);
    assert_string_equal(check, "program.fault");
    assert_string_equal(command, "jetson-debug exec --tool memcheck ./PROGRAM");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_usual_cause_comes_first_however_the_log_is_cut),
        cmocka_unit_test(a_healthy_log_names_nothing),
        cmocka_unit_test(a_warning_that_the_program_got_past_is_no_cause),
        cmocka_unit_test(a_jetsons_own_cause_goes_before_one_that_the_board_rules_out),
        cmocka_unit_test(the_programs_own_bug_is_called_that),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
