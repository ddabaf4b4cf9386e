#include "cli/relay/shortcuts.h"
#include "base/strv.h"
#include "base/text.h"
#include "unit.h"

#define MAPS \
    "1000-2000 r--p 0 8:1 5 /app\n2000-3000 r-xp 0 8:1 5 /app\n3000-4000 rw-p 0 8:1 5 /app\n4000-5000 r--s 0 8:1 6 " \
    "/shared\n" \
    "5000-6000 r--p 0 0:5 7 /dev/nvmap\n6000-7000 rw-p 0 0:0 0 [heap]\n7000-8000 ---p 0 0:0 0\n8000-9000 rw-p 0 0:0 " \
    "0\n" \
    "a000-b000 rw-p 0 0:0 0\nb000-c000 rw-p 0 0:0 0 [stack]\n"

/* A server whose every answer changes with whatever could change it, and the relay before it. */
struct bench {
    struct shortcuts shortcuts;
    struct ends ends;
    struct rsp_reader server;
    unsigned runs, writes, moment, thread, trips;
    struct buffer effects;
};

static char *serve(struct bench *bench, const char *request) {
    char *rest = NULL;
    uint64_t address = strtoull(request + 1, &rest, 16);
    if (request[0] == 'm') {
        AUTO_BUFFER struct buffer hex = {0};
        for (uint64_t at = address; at < address + strtoull(rest + 1, NULL, 16); at++)
            buffer_format(
                &hex, "%02x",
                (unsigned char)(at + bench->runs + bench->writes + (at >= 0x3000 && at < 0x8000 ? bench->moment : 0)));
        return xstrdup(hex.data);
    }
    if (strchr("gq", request[0]) && !after_prefix(request, "qnv."))
        return xformat("%x;%x;%x", bench->runs, request[0] == 'g' ? bench->writes : 0,
                       request[0] == 'g' ? bench->thread : 0);
    buffer_format(&bench->effects, "%s ", request);
    bench->writes += strchr("MG", request[0]) != NULL;
    bench->thread = after_prefix(request, "Hg") ? (unsigned)request[strlen(request) - 1] : bench->thread;
    if (after_prefix(request, "vCont;")) {
        bench->runs++;
        return xstrdup("T05thread:p7.7;");
    }
    return after_prefix(request, "vCUDA") ? xformat("OK;%zu", bench->effects.length) : xstrdup("OK");
}

static void cross_link(struct bench *bench) {
    buffer_add(&bench->server.in, bench->shortcuts.to_link.data, bench->shortcuts.to_link.length);
    buffer_clear(&bench->shortcuts.to_link);
    for (struct rsp_item item; rsp_take(&bench->server, &item);) {
        AUTO_FREE char *answer = item.kind == RSP_PACKET ? serve(bench, item.body) : NULL;
        if (answer)
            rsp_add_packet(&bench->shortcuts.from_link.in, "%s", answer);
    }
    shortcuts_receive(&bench->shortcuts, &bench->ends);
}

static char *ask(struct bench *bench, const char *request) {
    struct rsp_item item;
    bench->moment++;
    rsp_add_packet(&bench->ends.to_board, "%s", request);
    if (!shortcuts_send(&bench->shortcuts, &bench->ends)) {
        bench->trips++;
        cross_link(bench);
    }
    assert_true(rsp_take(&bench->ends.from_board, &item));
    assert_int_equal(bench->ends.from_board.in.length, 0);
    return xstrdup(item.body);
}

static struct bench started(bool enabled) {
    struct bench bench = {.shortcuts = {.enabled = enabled, .tracker.no_acks = true}};
    AUTO_FREE char *ranges = ranges_describe(MAPS);
    rsp_add_notice(&bench.shortcuts.from_link.in, RSP_OURS "ranges:%s", ranges);
    return bench;
}

static void bench_free(struct bench *bench) {
    shortcuts_free(&bench->shortcuts);
    rsp_reader_free(&bench->server);
    rsp_reader_free(&bench->ends.from_board);
    buffer_free(&bench->ends.to_board);
    buffer_free(&bench->effects);
}

TEST(only_files_that_nothing_can_write_are_constant) {
    AUTO_FREE char *ranges = ranges_describe(MAPS);
    assert_string_equal(ranges, "c1000-3000,s8000-9000,sb000-c000,");
}

TEST(gdb_sees_the_same_and_the_server_does_the_same) {
    AUTO_STRV struct strv requests = strv_of(
        "vCont;c g g G00 M2000,1:00 Hgp7.7 Hgp7.8 Hgp9.9 m1040,38 m21f0,40 m2fff,2 m3000,40 m4000,8 m5000,8 m6000,40 "
        "m8000,40 mb040,40 Z0,2100,1 z0,2100,1 Z0,6000,1 qnv.30 vCUDA;65 qXfer:threads:read::0,1000",
        " ");
    CLEANUP(bench_free) struct bench quick = started(true);
    CLEANUP(bench_free) struct bench plain = started(false);
    uint64_t seed = 13;
    for (int i = 0; i < 20000; i++) {
        const char *request = requests.items[chance(&seed, (unsigned)requests.count)];
        AUTO_FREE char *seen = ask(&quick, request);
        AUTO_FREE char *wanted = ask(&plain, request);
        assert_string_equal(seen, wanted);
    }
    cross_link(&quick);
    assert_string_equal(quick.effects.data, plain.effects.data);
    assert_true(quick.trips < plain.trips);
}

TEST(a_step_waits_for_three_answers) {
    AUTO_STRV struct strv step =
        strv_of("Z0,2100,1 qnv.30 vCUDA;1 vCont;s vCUDA;2 mb040,40 m2100,1 z0,2100,1 qXfer:threads:read::0,1000", " ");
    CLEANUP(bench_free) struct bench bench = started(true);
    for (int round = 0; round < 3; round++) {
        bench.trips = 0;
        STRV_FOREACH(request, step)
            free(ask(&bench, *request));
    }
    assert_int_equal(bench.trips, 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_files_that_nothing_can_write_are_constant),
        cmocka_unit_test(gdb_sees_the_same_and_the_server_does_the_same),
        cmocka_unit_test(a_step_waits_for_three_answers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
