#include "cli/relay/relay.h"
#include "base/path.h"
#include "base/scratch.h"
#include "base/text.h"
#include "loop/channel.h"
#include "unit.h"

#define AUTO_RELAY CLEANUP(relay_free) struct relay
#define LIST "qXfer:libraries-svr4:read:"

static void gdb_says(struct relay *relay, const char *body) {
    rsp_add_packet(&relay->ends.from_gdb.in, "%s", body);
    relay_step(relay);
}

static void board_says(struct relay *relay, const char *body) {
    (after_prefix(body, RSP_OURS) ? rsp_add_notice : rsp_add_packet)(&relay->ends.from_board.in, "%s", body);
    relay_step(relay);
}

/* Empties a queue, which must hold these bodies and acknowledgements, with a space between. */
static void expect(struct buffer *queue, const char *wanted) {
    CLEANUP(rsp_reader_free) struct rsp_reader reader = {.in = *queue};
    AUTO_STRV struct strv bodies = {0};
    *queue = (struct buffer){0};
    for (struct rsp_item item; rsp_take(&reader, &item);)
        strv_take(&bodies, item.body_length ? xstrdup(item.body) : xstrndup(item.raw, item.raw_length));
    AUTO_FREE char *seen = strv_join(&bodies, " ");
    assert_string_equal(seen, wanted);
}

static struct relay started(void) {
    return (struct relay){.ends.tracker.no_acks = true, .libraries.cwd = "/work"};
}

TEST(it_acknowledges_each_side_itself_until_that_is_turned_off) {
    AUTO_RELAY relay = {0};
    buffer_add_char(&relay.ends.from_gdb.in, '+');
    gdb_says(&relay, "QStartNoAckMode");
    buffer_add_char(&relay.ends.from_board.in, '+');
    board_says(&relay, "OK");
    gdb_says(&relay, "m10,1");
    expect(&relay.ends.to_board, "QStartNoAckMode + m10,1");
    expect(&relay.ends.to_gdb, "+ OK");
}

TEST(a_passive_relay_changes_nothing) {
    AUTO_RELAY relay = {.passive = true};
    buffer_add_char(&relay.ends.from_gdb.in, '+');
    gdb_says(&relay, "qSymbol::");
    gdb_says(&relay, LIST ":0,10");
    expect(&relay.ends.to_board, "+ qSymbol:: " LIST ":0,10");
    expect(&relay.ends.to_gdb, "");
}

TEST(output_that_waits_holds_the_program_and_not_ctrl_c) {
    AUTO_RELAY relay = started();
    gdb_says(&relay, "c");
    while (relay.output.length <= BACKLOG) {
        relay_pace(&relay);
        board_says(&relay, RSP_OURS "output:68656c6c6f20776f726c640a68656c6c6f20776f726c640a");
    }
    assert_memory_equal(relay.output.data, "hello world\n", 12);
    relay_pace(&relay);
    buffer_add_char(&relay.ends.from_gdb.in, '\003');
    relay_step(&relay);
    buffer_drop(&relay.output, BACKLOG);
    relay_pace(&relay);
    expect(&relay.ends.to_board, "c jd.hold \003");
    buffer_clear(&relay.output);
    relay_pace(&relay);
    expect(&relay.ends.to_board, "jd.flow");
    expect(&relay.ends.to_gdb, "");
}

TEST(the_keyboard_is_the_programs_only_while_it_runs_and_reads) {
    AUTO_RELAY relay = started();
    relay.interactive = true;
    board_says(&relay, RSP_OURS "reading");
    assert_false(relay.program_reads);
    gdb_says(&relay, "c");
    board_says(&relay, RSP_OURS "reading");
    assert_true(relay.program_reads);
    board_says(&relay, "T05thread:1;");
    assert_false(relay.program_reads);
}

TEST(another_run_waits_for_the_new_build) {
    AUTO_RELAY relay = started();
    gdb_says(&relay, "vRun;");
    relay_run_again(&relay, false);
    expect(&relay.ends.to_gdb, "E01");
    relay.ends.tracker.exited = true;
    gdb_says(&relay, "vRun;61");
    expect(&relay.ends.to_board, "");
    relay_run_again(&relay, true);
    expect(&relay.ends.to_board, "vRun;61");
    assert_false(relay.ends.tracker.exited);
}

TEST(gdb_sees_the_libraries_only_once_they_are_fetched) {
    AUTO_RELAY relay = started();
    AUTO_JSON json_t *seen = json_pack("{sb}", "/work/a&b.so", true);
    gdb_says(&relay, LIST ":0,10");
    board_says(&relay, "m<library name=\"./a&amp;b.so\"/>");
    board_says(&relay, "l<library name=\"vdso\"/><library name=\"/gone.so\"/>");
    expect(&relay.ends.to_board, LIST ":0,1ff00 " LIST ":1e,1ff00");
    expect(&relay.ends.to_gdb, "");
    AUTO_FREE char *paths = strv_join(&relay.libraries.fresh, " ");
    assert_string_equal(paths, "/work/./a&b.so /gone.so");

    libraries_fetched(&relay.libraries, &relay.ends, &(struct sysroot){.seen = seen});
    gdb_says(&relay, LIST ":10,100");
    expect(&relay.ends.to_gdb, "m<library name=\"/ "
                               "lwork/a&amp;b.so\"/><library name=\"vdso\"/><library name=\"target:/gone.so\"/>");
    gdb_says(&relay, LIST ":0,10");
    board_says(&relay, "E01");
    expect(&relay.ends.to_gdb, "E01");
    assert_int_equal(relay.libraries.state, LIST_IDLE);
}

/* A round in which gdb has this address for the one name, and the worker answers the server. */
static void round_with(struct relay *relay, const char *answer, const char *to_board) {
    gdb_says(relay, "qSymbol::");
    gdb_says(relay, answer);
    expect(&relay->ends.to_board, to_board);
    if (*to_board) {
        board_says(relay, RSP_OURS "asked:61");
        board_says(relay, "OK");
    }
    expect(&relay->ends.to_gdb, "qSymbol:61 OK");
}

TEST(a_symbol_round_is_left_out_only_at_a_fixed_point) {
    AUTO_SCRATCH struct scratch scratch = {0};
    AUTO_RELAY relay = started();
    AUTO_RELAY later = started();
    assert_int_equal(scratch_make(&scratch), 0);
    rounds_open(&relay.rounds, path_under(scratch.path, "names"));
    gdb_says(&relay, "qSymbol::");
    board_says(&relay, "qSymbol:61");
    gdb_says(&relay, "m10,8");
    board_says(&relay, "00");
    gdb_says(&relay, "qSymbol:10:61");
    board_says(&relay, RSP_OURS "asked:61");
    board_says(&relay, "OK");
    expect(&relay.ends.to_board, "jd.symbols: qSymbol:: m10,8 qSymbol:10:61");
    expect(&relay.ends.to_gdb, "qSymbol:61 00 OK");

    round_with(&relay, "qSymbol:10:61", "jd.symbols:10:61 qSymbol::");
    round_with(&relay, "qSymbol:10:61", "");
    round_with(&relay, "qSymbol:20:61", "jd.symbols:20:61 qSymbol::");
    round_with(&relay, "qSymbol:20:61", "jd.symbols:20:61 qSymbol::");
    gdb_says(&relay, "Z0,10,1");
    round_with(&relay, "qSymbol:20:61", "Z0,10,1 jd.symbols:20:61 qSymbol::");

    rounds_open(&later.rounds, path_under(scratch.path, "names"));
    round_with(&later, "qSymbol::61", "jd.symbols::61 qSymbol::");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_acknowledges_each_side_itself_until_that_is_turned_off),
        cmocka_unit_test(a_passive_relay_changes_nothing),
        cmocka_unit_test(output_that_waits_holds_the_program_and_not_ctrl_c),
        cmocka_unit_test(the_keyboard_is_the_programs_only_while_it_runs_and_reads),
        cmocka_unit_test(another_run_waits_for_the_new_build),
        cmocka_unit_test(gdb_sees_the_libraries_only_once_they_are_fetched),
        cmocka_unit_test(a_symbol_round_is_left_out_only_at_a_fixed_point),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
