#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "journal/answer.h"
#include "unit.h"
#include "worker/crash/mapped.h"

#define CONTAINER "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static void assert_fault(const char *lines, enum fault_kind kind, const char *threads, const char *words) {
    AUTO_GPU_FAULT struct gpu_fault fault = {0};
    AUTO_BUFFER struct buffer blamed = {0};
    FOREACH_IN(line, strv_of(lines, "\n"))
        gpu_fault_take(&fault, line);
    AUTO_VEC channel_list culprits = gpu_fault_culprits(&fault);
    VEC_FOREACH(channel, culprits)
        buffer_format(&blamed, "%d ", channel->thread);
    assert_int_equal(fault.kind, kind);
    assert_string_equal(buffer_text(&blamed), threads);
    assert_string_equal(BRIEF(strv_join(&fault.words, " ")), words);
}

static void assert_replayed(const char *release, enum fault_kind kind, const char *threads, const char *words) {
    AUTO_FREE char *text = file_text(PATH("tests/driver-lines/l4t-%s.txt", release));
    AUTO_FREE char *lines = SWAPPED(text, "{guilty}", "70", "{innocent}", "80", "<6>", "", "<3>", "");
    assert_fault(lines, kind, threads, words);
}

TEST(each_releases_lines_give_the_fault_and_its_thread) {
    assert_replayed("32", FAULT_ADDRESS, "70 70 ", "The GPU tried to use address 0x7f0000, which is not mapped.");
    assert_replayed("35", FAULT_EXCEPTION, "70 ", "A kernel was stopped by a misaligned address (warp error 0xf).");
    assert_replayed("36", FAULT_ADDRESS, "70 ", "The GPU tried to read address 0x20000, which is not mapped.");
    assert_fault(
        "NVRM: Xid (PCI:0000:01:00): 31, pid=70, name=app, Ch 8. MMU Fault: ENGINE GRAPHICS faulted @ 0x7f_0000. "
        "Fault is of type FAULT_PDE ACCESS_TYPE_VIRT_WRITE\nNVRM: Xid (PCI:0000:01:00): 45, pid=80, name=other",
        FAULT_ADDRESS, "70 ",
        "The GPU tried to write to address 0x7f_0000, which is not mapped. The driver reported Xid 45.");
    assert_fault(
        "[ERR]  Job on channel 7 timed out\n[ERR]  fake mmu fault on engine 0, engine subid 0 (gpc), addr 0x0,\n"
        "7-gp10b, pid 70, refs: 2: \n8-gp10b, pid 80, refs: 2: \nerror notifier set to 8 for ch 8",
        FAULT_TIMEOUT, "70 ", "A job ran for longer than the GPU's watchdog allows.");
    assert_fault("sm err state gpc_id(0), tpc_id(1), offset(0), sm_id(0), hww_global_esr 4,hww_warp_esr 196622, "
                 "hww_warp_esr_pc 0x2f0",
                 FAULT_EXCEPTION, "",
                 "A kernel was stopped by an address out of range (warp error 0xe), in its code at 0x2f0.");
}

TEST(nobody_is_blamed_without_proof) {
    const char *both = "error notifier set to 13 for ch 7\nerror notifier set to 13 for ch 8\n";
    assert_fault(PATH("%s7-gv11b, TSG: 1, pid 70, refs: 2\n8-gv11b, TSG: 2, pid 80, refs: 2", both), FAULT_EXCEPTION,
                 "", "");
    assert_fault(PATH("%s7-gv11b, TSG: 1, pid 70, refs: 2", both), FAULT_EXCEPTION, "", "");
    assert_fault(PATH("%s7-gv11b, TSG: 1, pid 70, refs: 2\n8-gv11b, TSG: 1, pid 71, refs: 2", both), FAULT_EXCEPTION,
                 "70 71 ", "");
    assert_fault("7-gm20b, pid 80, refs 2: \nerror notifier set to 13 for ch 7\n7-gm20b, pid 70, refs 2: ",
                 FAULT_EXCEPTION, "", "");
    assert_fault("error notifier set to 31 for ch 7 owned by app\n8-ga10b, TSG: 2, pid 80, thread name app, refs: 2",
                 FAULT_ADDRESS, "", "");
    assert_fault("sm hww global 0x00000010 warp 0x00000000\nsync_unmap_pages failed\n7-gm20b, pid 70, refs 2: ",
                 FAULT_NONE, "", "");
}

/* They are given newest first, with the time in tenths of a second. */
static struct deaths deaths;

static struct moment at(int tenths) {
    return (struct moment){.uptime = SECONDS(tenths) / 10, .real = SECONDS(1000) + SECONDS(tenths) / 10};
}

static void unit_ends(int tenths, char *unit, const char *status, const char *result) {
    AUTO_FREE char *run = xformat("%d", tenths);
    struct record record = {at(tenths), "1", "0", .unit = unit, .unit_run = run};
    AUTO_FREE char *failed = record.message = xformat("%s: Failed with result '%s'.", unit, result);
    deaths_take(&deaths, &record, NULL);
    AUTO_FREE char *exited = record.message = xformat("%s: Main process exited, code=%s", unit, status);
    deaths_take(&deaths, &record, NULL);
}

static void core_comes(int tenths, int crashed, char *cgroup, char *writer, char *writers_cgroup) {
    AUTO_FREE char *time = xformat("%jd", (intmax_t)(at(crashed).real / SECONDS(1) * SECONDS(1)));
    deaths_take(&deaths,
                &(struct record){at(tenths), .uid = writer, .cgroup = writers_cgroup, .core_pid = "7",
                                 .core_uid = "1000", .core_signal = "11", .core_time = time, .core_program = "/app",
                                 .core_cgroup = cgroup},
                "cursor");
}

/* Each as its cause, count, program, and unit or container. It starts the next case. */
static void assert_rows(const char *expected) {
    AUTO_BUFFER struct buffer text = {0};
    deaths_join(&deaths);
    VEC_FOREACH(death, deaths)
        death->uid = death->uid == NO_UID ? 0 : death->uid;
    AUTO_JSON json_t *list = answer_list(&(struct question){.sees_all = true}, NULL, &deaths);
    JSON_FOREACH(row, json_object_get(list, "crashes"))
        buffer_format(&text, "%s %lld %s %s;", json_get_text(row, "cause"), json_get_number(row, "count"),
                      json_get_text_or(row, "program", "-"),
                      json_get_text_or(row, "unit", json_get_text_or(row, "container", "-")));
    deaths_free(&deaths);
    assert_string_equal(buffer_text(&text), expected);
}

TEST(a_core_and_its_units_end_are_one_death_however_fast_it_restarts) {
    uint64_t seed = 7;
    for (int round = 0; round < 50; round++) {
        for (int i = 0, tenths = 9000; i < 100; i++) {
            tenths -= 2 + (int)chance(&seed, 20);
            bool core_is_late = chance(&seed, 2);
            if (core_is_late)
                core_comes(tenths + 1, tenths, "/system.slice/a.service", "0", NULL);
            unit_ends(tenths, "a.service", "dumped, status=11/SEGV", "core-dump");
            if (!core_is_late)
                core_comes(tenths, tenths, "/system.slice/a.service", "0", NULL);
        }
        assert_rows("signal 100 /app a.service;");
    }
}

TEST(other_deaths_stay_apart) {
    unit_ends(90000, "a.service", "exited, status=1/FAILURE", "exit-code");
    unit_ends(300, "a.service", "exited, status=1/FAILURE", "exit-code");
    core_comes(290, 290, "/system.slice/a.service", "0", NULL);
    unit_ends(200, "b.service", "exited, status=139/n/a", "exit-code");
    core_comes(200, 200, "/system.slice/b.service", "0", NULL);
    core_comes(100, 100, "/system.slice/docker-" CONTAINER ".scope", "0", NULL);
    core_comes(50, 50, "/system.slice/system-jetson.slice/jetson-debug-broker@1-2.service", "0", NULL);
    assert_rows("exit 1 - a.service;exit 1 - a.service;signal 1 /app a.service;signal 1 /app b.service;"
                "signal 1 /app 0123456789ab;signal 1 /app -;");
}

TEST(an_old_kernels_memory_kill_finds_its_unit) {
    unit_ends(101, "a.service", "killed, status=9/KILL", "signal");
    deaths_take(&deaths,
                &(struct record){
                    at(100), .transport = "kernel",
                    .message = "Killed process 7 (app) total-vm:9000kB, anon-rss:2048kB, file-rss:0kB, shmem-rss:0kB"},
                NULL);
    unit_ends(50, "b.service", "killed, status=9/KILL", "signal");
    deaths_take(&deaths,
                &(struct record){
                    at(40), .cgroup = "/system.slice/systemd-oomd.service",
                    .message = "Killed /system.slice/b.service due to memory pressure for /system.slice being 70%"},
                NULL);
    assert_rows("out-of-memory 1 app a.service;out-of-memory 1 - b.service;");
}

TEST(an_account_can_forge_no_more_than_a_crash_of_its_own) {
    core_comes(900, 900, "/system.slice/a.service", "1000",
               "/system.slice/system-systemd\\x2dcoredump.slice/systemd-coredump@1.service");
    core_comes(600, 600, "/system.slice/b.service", "1000",
               "/user.slice/user-1000.slice/user@1000.service/systemd-coredump@1.service");
    core_comes(300, 300, "/system.slice/c.service", "1000", NULL);
    core_comes(100, 100, "/system.slice/d.service", "1001", NULL);
    deaths_take(
        &deaths,
        &(struct record){at(5), "9", "1000", .unit = "e.service", .message = "e: Failed with result 'watchdog'."},
        NULL);
    assert_rows("signal 1 /app a.service;signal 1 /app -;");
}

static void assert_places(const char *path, const char *expected) {
    AUTO_STRV struct strv ours = strv_of("20 1 179:1 / / rw shared:1 - ext4 /dev/root rw\n"
                                         "21 20 259:1 /robot /mnt/my\\040disk rw - ext4 /dev/nvme0n1p1 rw",
                                         "\n");
    AUTO_STRV struct strv theirs =
        strv_of("50 40 0:60 / / rw - overlay overlay rw,lowerdir=l/A:/d/l/B,upperdir=/d/c/diff,workdir=/d/w\n"
                "51 50 259:2 /robot/build /ws rw master:3 - ext4 /dev/nvme0n1p1 rw\n"
                "52 50 179:1 /usr/lib/tegra/libcuda.so.1.1 /usr/lib/libcuda.so.1 ro - ext4 /dev/root rw\nnonsense -",
                "\n");
    AUTO_STRV struct strv places = {0};
    mounts_trace(&theirs, &ours, path, &places);
    assert_string_equal(BRIEF(strv_join(&places, "|")), expected);
}

TEST(a_containers_files_are_found_in_its_layers_and_volumes) {
    assert_places("/wsx/app", "/d/c/diff|/wsx/app|/var/lib/docker/overlay2/l/A|/wsx/app|/d/l/B|/wsx/app");
    assert_places("/ws/bin/app", "/mnt/my disk/build|bin/app");
    assert_places("/usr/lib/libcuda.so.1", "/usr/lib/tegra|libcuda.so.1.1");
}

TEST(a_core_unpacks_as_far_as_it_is_sound) {
    enum { SIZE = 600000 };
    static char plain[SIZE], packed[2 * SIZE], out[SIZE + 1];
    uint64_t seed = 3;
    for (size_t i = 0; i < SIZE; i++)
        plain[i] = (char)(i % 5000 < 1000 ? chance(&seed, 256) : 0);
    FOREACH_IN(name, strv_of("core.zst core.lz4", " ")) {
        size_t length = has_suffix(name, "4") ? LZ4F_compressFrame(packed, sizeof packed, plain, SIZE, NULL)
                                              : ZSTD_compress(packed, sizeof packed, plain, SIZE, 1);
        AUTO_CLOSE int fd = memfd_create("core", 0);
        AUTO_UNPACKER struct unpacker unpacker = {fd, name};
        assert_int_equal(write_all(fd, packed, length), 0);
        for (size_t kept = length; kept > length / 3; kept -= 1 + length / 4) {
            size_t done = 0;
            assert_int_equal(ftruncate(fd, (off_t)kept), 0);
            unpacker_rewind(&unpacker);
            for (size_t got = 1; got; done += got)
                got = unpacker_read(&unpacker, out + done, min_size(1 + chance(&seed, 90000), sizeof out - done));
            assert_true(kept == length ? done == SIZE && !unpacker.damaged
                                       : done > 0 && done < SIZE && unpacker.damaged);
            assert_memory_equal(out, plain, done);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_releases_lines_give_the_fault_and_its_thread),
        cmocka_unit_test(nobody_is_blamed_without_proof),
        cmocka_unit_test(a_core_and_its_units_end_are_one_death_however_fast_it_restarts),
        cmocka_unit_test(other_deaths_stay_apart),
        cmocka_unit_test(an_old_kernels_memory_kill_finds_its_unit),
        cmocka_unit_test(an_account_can_forge_no_more_than_a_crash_of_its_own),
        cmocka_unit_test(a_containers_files_are_found_in_its_layers_and_volumes),
        cmocka_unit_test(a_core_unpacks_as_far_as_it_is_sound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
