#include <errno.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/spawn.h"
#include "base/text.h"
#include "enter/engine.h"
#include "enter/graft.h"
#include "rules/rules.h"
#include "unit.h"
#include "worker/container/filter.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

/* With ' for ". */
static json_t *parse(const char *text) {
    AUTO_FREE char *proper = SWAPPED(text, "'", "\"");
    json_t *value = json_loads(proper, JSON_DECODE_INT_AS_REAL, NULL);
    assert_non_null(value);
    return value;
}

static char *read_docker(const char *name, const char *state, struct container *container) {
    AUTO_FREE char *text =
        xformat("{'Id': '" ID "', 'Name': '%s', 'State': {%s}, 'Config': {'Image': 'l4t-jetpack:r36.4.0'},"
                " 'HostConfig': {'Runtime': 'nvidia'}}",
                name, state);
    static json_t *answer;
    json_decref(answer);
    return container_read(answer = parse(text), container);
}

TEST(dockers_answer_is_read) {
    struct container container = {0};
    assert_null(read_docker("/robot", "'Running': true, 'Pid': 4211", &container));
    assert_string_equal(container.name, "robot");
    assert_int_equal(container.init, 4211);
    AUTO_JSON json_t *about = json_pack("{sO}", "engine", container.answer);
    struct container_facts facts = container_probe(about, NULL);
    AUTO_FREE char *image = (char *)facts.image;
    assert_string_equal(image, "l4t-jetpack:r36.4.0");
    assert_true(facts.nvidia_runtime && !facts.podman);
}

TEST(only_a_container_that_runs_is_entered) {
    static const char *const rows[][3] = {
        {"/robot", "'Running': true, 'Paused': true, 'Pid': 7", "docker unpause robot"},
        {"/robot", "'Running': true, 'Restarting': true, 'Pid': 0", "docker logs robot"},
        {"/robot", "'Running': false, 'Pid': 0", "docker start robot"},
        {"/../robot", "'Running': true, 'Pid': 7", "makes no sense"}};
    for (size_t i = 0; i < COUNT(rows); i++) {
        struct container container = {0};
        AUTO_FREE char *fault = read_docker(rows[i][0], rows[i][1], &container);
        assert_true(fault && strstr(fault, rows[i][2]));
    }
}

TEST(the_cure_for_a_missing_runtime_goes_by_what_was_given) {
    static const struct {
        struct container_facts container;
        const char *advice;
    } rows[] = {
        {{.asks_for_gpu = true}, "with --runtime nvidia. In a compose file: runtime: nvidia"},
        {{0},
         "with --runtime nvidia -e NVIDIA_VISIBLE_DEVICES=all. In a compose file: runtime: nvidia and environment: "},
        {{.nvidia_runtime = true}, "with -e NVIDIA_VISIBLE_DEVICES=all. In a compose file: environment: "},
        {{.nvidia_runtime = true, .asks_for_gpu = true}, "NVIDIA's runtime did not pass it"},
        {{.podman = true}, "with --runtime /usr/bin/nvidia-container-runtime"},
    };
    for (size_t i = 0; i < COUNT(rows); i++) {
        struct container_facts container = rows[i].container;
        container.id = ID;
        AUTO_JSON json_t *board = parse("{'has_gpu': true, 'podman': '3.4'}");
        container.board = board;
        struct facts facts = {.container = &container, .board.container = true};
        AUTO_FINDINGS struct findings findings = {0};
        rules_container(&facts, &findings);
        assert_int_equal(findings.items[0].state, STATE_FAIL);
        assert_non_null(strstr(findings.items[0].advice, rows[i].advice));
        STRV_FOREACH(command, findings.items[0].commands)
            assert_null(strstr(*command, " install "));
    }
}

TEST(the_board_lends_the_images_release_else_its_newest) {
    AUTO_JSON json_t *board =
        parse("{'servers': [{'version': '11.4', 'path': '/a', 'chosen': true}, {'version': '12.2', "
              "'path': '/b'}, {'version': '12.6', 'path': '/c'}, {'version': '12.9', 'path': null}]}");
    static const char *const rows[][2] = {{"12.2", "/b"}, {"12.4", "/c"}, {"12.9", "/c"}, {NULL, "/a"}};
    for (size_t i = 0; i < COUNT(rows); i++) {
        const json_t *lender =
            container_lender(&(struct container_facts){.board = board}, version_parse(rows[i][0], NULL));
        assert_string_equal(json_get_text(lender, "path"), rows[i][1]);
    }
}

TEST(a_path_is_found_on_its_disk) {
    static const char mounts[] = "20 1 179:1 / / rw shared:1 - ext4 /dev/mmcblk0p1 rw\n"
                                 "31 20 0:9 / /var/cache rw - tmpfs tmpfs rw\n"
                                 "32 31 259:1 /moved/cache /var/cache rw shared:7 master:2 - xfs /dev/nvme0n1p1 rw\n"
                                 "33 20 0:5 / /var rw - tmpfs\n";
    static const char *const rows[][3] = {{"/usr/lib/x", "ext4", "/usr/lib/x"},
                                          {"/var/cache/x/y", "xfs", "/moved/cache/x/y"},
                                          {"/var/cache", "xfs", "/moved/cache"},
                                          {"/varied", "ext4", "/varied"}};
    for (size_t i = 0; i < COUNT(rows); i++) {
        struct graft graft = {0};
        assert_true(graft_locate(&graft, mounts, rows[i][0]));
        assert_string_equal(graft.type, rows[i][1]);
        assert_string_equal(graft.path_on_disk, rows[i][2]);
        FREE_ALL(graft.type, graft.path_on_disk);
    }
}

static int filter_load(const json_t *profile) {
    static struct entry_plan plan;
    return filter_compile(profile, &plan) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0
               ? -1
               : prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){plan.filter_length, plan.filter});
}

/* The errno of getpgid() under a profile with these rules, and leave to exit; or 255 if it was refused. */
static int error_under(const char *rules, long argument) {
    AUTO_FREE char *text =
        xformat("{'defaultAction': 'SCMP_ACT_ERRNO', 'syscalls': [{'names': ['exit_group', 'mmap', 'munmap', "
                "'madvise', 'brk', 'sigaltstack', 'no_such_call'], 'action': 'SCMP_ACT_ALLOW'}%s]}",
                rules);
    AUTO_JSON json_t *profile = parse(text);
    pid_t child = fork();
    if (child == 0)
        syscall(SYS_exit_group, filter_load(profile) < 0 ? 255 : syscall(SYS_getpgid, argument) < 0 ? errno : 0);
    return spawn_wait(child);
}

TEST(a_seccomp_profile_means_what_it_does_to_runc) {
#define RULE(action, conditions) ", {'names': ['getpgid'], 'action': 'SCMP_ACT_" action "', 'args': [" conditions "]}"
#define IS(op, value) "{'index': 0, 'value': " #value ", 'op': 'SCMP_CMP_" op "'}"
    if (prctl(PR_GET_SECCOMP) < 0)
        skip(); /* as under an emulator */
    assert_int_equal(error_under("", 0), ENOSYS);
    assert_int_equal(error_under(RULE("ALLOW", ""), 0), 0);
    assert_int_equal(error_under(RULE("NOTIFY", ""), 0), EPERM);
    assert_int_equal(error_under(RULE("ALLOW", IS("EQ", 5) "," IS("EQ", 0)), 0), 0);
    assert_int_equal(error_under(RULE("ALLOW", IS("EQ", 5) "," IS("EQ", 0)), 1), ENOSYS);
    assert_int_equal(error_under(RULE("ALLOW", IS("MASKED_EQ", 2)), 1), 0);
    assert_int_equal(error_under(RULE("ALLOW", IS("MASKED_EQ", 2)), 3), ENOSYS);
    assert_int_equal(error_under(RULE("ALLOW", IS("NE", 18446744073709551615)), -1), ENOSYS);
    assert_int_equal(error_under(RULE("ALLOW", IS("NEAR", 0)), 0), 255);
}

/* The filter sees a call of x32 even where the kernel has none. */
TEST(a_seccomp_profiles_other_processors_get_its_rules) {
#if defined(__x86_64__)
    AUTO_JSON json_t *profile =
        parse("{'defaultAction': 'SCMP_ACT_ALLOW', 'architectures': ['SCMP_ARCH_X86_64', 'SCMP_ARCH_X32'], "
              "'syscalls': [{'names': ['getpgid'], 'action': 'SCMP_ACT_ERRNO', 'errnoRet': 31}]}");
    pid_t child = fork();
    if (child == 0)
        syscall(SYS_exit_group, filter_load(profile) == 0 && syscall(SYS_getpgid | 1 << 30, 0) < 0 ? errno : 0);
    assert_int_equal(spawn_wait(child), 31);
#else
    skip();
#endif
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dockers_answer_is_read),
        cmocka_unit_test(only_a_container_that_runs_is_entered),
        cmocka_unit_test(the_cure_for_a_missing_runtime_goes_by_what_was_given),
        cmocka_unit_test(the_board_lends_the_images_release_else_its_newest),
        cmocka_unit_test(a_path_is_found_on_its_disk),
        cmocka_unit_test(a_seccomp_profile_means_what_it_does_to_runc),
        cmocka_unit_test(a_seccomp_profiles_other_processors_get_its_rules),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
