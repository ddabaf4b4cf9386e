/* The target is a real process. The server is a script, in another. */
#include "worker/attach/detach.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/io.h"
#include "base/spawn.h"
#include "base/text.h"
#include "rsp/registers.h"
#include "unit.h"
#include "worker/attach/gate.h"
#include "worker/attach/interrupt.h"

enum { PAGE = 4096 };

static struct ledger ledger;
static pid_t target;
static char *code; /* shared with the target */
static struct rsp_reader reader;
static struct buffer to_gdb, to_server;

static int set_up(UNUSED void **state) {
    code = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    memset(code, 'x', 16);
    if ((target = fork()) == 0)
        _exit((int)sleep(60));
    ledger = (struct ledger){.target = target, .native = true, .tracker.no_acks = true};
    return target < 0;
}

static int tear_down(UNUSED void **state) {
    rsp_reader_free(&reader);
    buffer_free(&to_gdb);
    buffer_free(&to_server);
    return kill(target, SIGKILL) || spawn_wait(target) != 128 + SIGKILL || munmap(code, PAGE);
}

/* Good until the next. */
static const struct rsp_item *packet(const char *format, ...) {
    static struct rsp_item item;
    AUTO_FREE char *body = FORMATTED(format);
    rsp_add_packet(&reader.in, "%s", body);
    assert_true(rsp_take(&reader, &item));
    return &item;
}

#define GDB_SAYS(...) assert_true(ledger_from_gdb(&ledger, packet(__VA_ARGS__), &to_server))

/* Notes each packet in the shared page, but for the many empty questions. */
static void serve(int fd, const char *registers) {
    struct rsp_reader in = {0};
    while (buffer_read(&in.in, fd) > 0)
        for (struct rsp_item item; rsp_take(&in, &item);) {
            AUTO_BUFFER struct buffer out = {0};
            if (!streq(item.body, "vMustReplyEmpty"))
                snprintf(code + strlen(code), 32, " %.*s", (int)strcspn(item.body, ":"), item.body);
            rsp_add_packet(&out, "%s", streq(item.body, "qC") ? "QC1" : streq(item.body, "g") ? registers : "OK");
            write_all(fd, out.data, out.length);
        }
    _exit(0);
}

/* Gives what the server was told. With null registers it is dead. */
static const char *detach_now(const char *registers) {
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    pid_t server = fork();
    if (server == 0 && registers)
        serve(ends[1], registers);
    if (server == 0)
        _exit(0);
    close(ends[1]);
    detach(&ledger, &(struct lost_session){server, ends[0], NULL, &(struct backend_fifos)NO_FIFOS});
    close(ends[0]);
    assert_int_equal(spawn_wait(server), 0);
    return code + 16;
}

/* A set whose every register has this in its second byte. */
static char *registers_of(const char *byte) {
    AUTO_BUFFER struct buffer text = {0};
    for (int i = 0; i < 70; i++)
        buffer_format(&text, "00%s000000000000", byte);
    return xstrdup(text.data);
}

TEST(breakpoints_are_lifted_before_the_detach) {
    GDB_SAYS("Z0,10,1");
    GDB_SAYS("Z2,20,4");
    GDB_SAYS("Z0,10,1");
    assert_string_equal(detach_now(""), " qC QPassSignals QProgramSignals z0,10,1 z2,20,4 D");
}

TEST(a_dead_servers_traps_are_taken_out_of_the_code) {
    GDB_SAYS("Z0,%jx,%x", (uintmax_t)(uintptr_t)code, TRAP_KIND);
    GDB_SAYS("Z0,%jx,%x", (uintmax_t)(uintptr_t)code + 8, TRAP_KIND);
    memcpy(code, TRAP_CODE, TRAP_KIND);
    /* Code that has changed since is not ours to put back. */
    code[8] = 'y';
    detach_now(NULL);
    assert_string_equal(code, "xxxxxxxxyxxxxxxx");
}

TEST(registers_that_gdb_left_edited_are_put_back) {
    AUTO_FREE char *before = registers_of("77");
    AUTO_FREE char *edited = registers_of("11");
    GDB_SAYS("Hg2");
    GDB_SAYS("G%s", edited);
    assert_string_equal(to_server.data, "$g#67");
    assert_false(ledger_from_server(&ledger, packet("%s", before)));
    assert_non_null(strstr(detach_now(edited), " Hg2 g G00770000000000000077000000000 D"));
}

TEST(after_gdbs_kill_nothing_is_owed) {
    GDB_SAYS("vKill;%x", target + 1);
    ledger_from_server(&ledger, packet("OK"));
    GDB_SAYS("vKill;%x", target);
    ledger_from_server(&ledger, packet("E01"));
    assert_int_equal(ledger.target, target);
    GDB_SAYS("vKill;%x", target);
    ledger_from_server(&ledger, packet("OK"));
    assert_int_equal(ledger.target, 0);
}

TEST(ctrl_c_is_a_sigstop_that_gdb_sees_as_sigint_and_that_never_arrives) {
    struct interrupt interrupt = {0};
    int signal = 0;
    AUTO_FREE char *delivered = interrupt_edit_signals(packet("QProgramSignals:0;10;11;12;"));
    AUTO_FREE char *unreported = interrupt_edit_signals(packet("QPassSignals:11;14;"));
    assert_string_equal(delivered, "QProgramSignals:0;10;12;");
    assert_string_equal(unreported, "QPassSignals:14;");
    assert_false(interrupt_from_server(&interrupt, &ledger, packet("T11thread:1;"), &to_gdb));

    /* Between two steps there is nothing to stop, so it waits for the next. */
    assert_true(interrupt_from_gdb(&interrupt, &ledger, &(struct rsp_item){.kind = RSP_INTERRUPT, .body = ""}, &to_gdb,
                                   &signal));
    assert_int_equal(signal, 0);
    assert_false(interrupt_from_gdb(&interrupt, &ledger, packet("vCont;s"), &to_gdb, &signal));
    assert_int_equal(signal, SIGSTOP);
    assert_true(interrupt_from_server(&interrupt, &ledger, packet("T11thread:1;"), &to_gdb));
    assert_non_null(after_prefix(to_gdb.data, "$T02thread:1;#"));
}

TEST(in_a_call_of_the_driver_gdb_sees_a_signal_that_it_does_not_deliver) {
    static const struct {
        uint64_t function;
        const char *stop;
    } rows[] = {{0x1000, "$T05"}, {0x2000, "$T05"}, {0x3000, "$T02"}};
    ledger.driver[DRIVER_ATTACH] = 0x1000;
    ledger.driver[DRIVER_DETACH] = 0x2000;
    ledger.calls[1].phase = CALL_RUNNING;
    for (size_t i = 0; i < COUNT(rows); i++) {
        struct interrupt interrupt = {.wanted = true, .sent = true};
        ledger.calls[1].pc = rows[i].function;
        buffer_clear(&to_gdb);
        assert_true(interrupt_from_server(&interrupt, &ledger, packet("T11thread:1;"), &to_gdb));
        assert_non_null(after_prefix(to_gdb.data, rows[i].stop));
    }
}

static bool is_refused(struct gate *gate, const char *body) {
    CLEANUP(ruling_free) struct ruling ruling = gate_rule(gate, &ledger, packet("%s", body));
    return ruling.refusal;
}

TEST(what_could_not_be_undone_is_refused) {
    static const char *const harmful[] = {"k", "vKill;1", "vRun;", "R00", "vAttach;1"};
    struct gate gate = {.admitted = target};
    for (size_t i = 0; i < COUNT(harmful); i++)
        assert_true(is_refused(&gate, harmful[i]));
    assert_false(is_refused(&gate, "G00") || is_refused(&gate, "Z0,1000,1") || is_refused(&gate, "vCont;c"));
    ledger.tracker.non_stop = true;
    assert_true(is_refused(&gate, "G00") && is_refused(&gate, "P0=00"));

    assert_false(is_refused(&gate, "qRcmd,616c6c6f772d6b696c6c")); /* allow-kill */
    assert_true(!is_refused(&gate, "vKill;1") && is_refused(&gate, "vRun;"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(breakpoints_are_lifted_before_the_detach, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_dead_servers_traps_are_taken_out_of_the_code, set_up, tear_down),
        cmocka_unit_test_setup_teardown(registers_that_gdb_left_edited_are_put_back, set_up, tear_down),
        cmocka_unit_test_setup_teardown(in_a_call_of_the_driver_gdb_sees_a_signal_that_it_does_not_deliver, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(what_could_not_be_undone_is_refused, set_up, tear_down),
        cmocka_unit_test_setup_teardown(after_gdbs_kill_nothing_is_owed, set_up, tear_down),
        cmocka_unit_test_setup_teardown(ctrl_c_is_a_sigstop_that_gdb_sees_as_sigint_and_that_never_arrives, set_up,
                                        tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
