/* The rules, on facts that are written out. */
#include "rules/rules.h"
#include "base/text.h"
#include "orin.h"
#include "probe/debugger.h"
#include "report/report.h"
#include "unit.h"

static void expect(struct bench *bench, const char *id, const char *wanted, const char *verdict) {
    findings_free(&bench->findings);
    rules_board(&bench->facts, &bench->findings);
    assert_string_equal(state_name(findings_get(&bench->findings, id)->state), wanted);
    assert_string_equal(findings_verdict(&bench->findings), verdict);
}

TEST(a_healthy_board_needs_no_attention) {
    BENCH(bench);
    expect(&bench, "gpu.debug-access", "pass", "ready");
    VEC_FOREACH(finding, bench.findings)
        assert_true(finding->state <= STATE_PASS);
}

TEST(a_gap_fails_unless_the_agent_can_close_it) {
    BENCH(bench);
    bench.facts.subject.identity.groups.count = 1;
    expect(&bench, "gpu.debug-access", "fail", "blocked");
    bench.facts.subject.via_agent = true;
    expect(&bench, "gpu.debug-access", "fail", "blocked");
    bench.facts.subject.ceiling = PRIVILEGE_GROUPS;
    expect(&bench, "gpu.debug-access", "pass", "ready");
    bench.inodes[1].gid = 0;
    expect(&bench, "gpu.debug-access", "fail", "blocked");
    bench.facts.subject.ceiling = PRIVILEGE_ROOT;
    expect(&bench, "gpu.debug-access", "warn", "ready");
}

TEST(what_was_not_seen_is_unknown) {
    BENCH(bench);
    bench.nodes[1].file.error = -EACCES;
    bench.nodes[1].file.steps.count = 0;
    expect(&bench, "gpu.debug-access", "unknown", "unknown");
    bench.nodes[1].file.error = -ENOENT;
    expect(&bench, "gpu.debug-node", "fail", "blocked");
    bench.facts.gpu.asleep = true;
    expect(&bench, "gpu.debug-node", "unknown", "unknown");
}

TEST(a_desktop_matters_only_without_preemption) {
    BENCH(bench);
    bench.facts.system.display_server = "Xorg";
    expect(&bench, "display.watchdog", "pass", "ready");
    bench.facts.board.sm = 53;
    expect(&bench, "display.watchdog", "warn", "ready");
    bench.facts.system.display_server = NULL;
    expect(&bench, "display.watchdog", "pass", "ready");
    bench.facts.board.container = true;
    expect(&bench, "display.watchdog", "unknown", "ready");
    bench.facts.board.l4t.major = 24;
    expect(&bench, "display.watchdog", "warn", "ready");
    bench.facts.system.timeouts_error = -EACCES;
    expect(&bench, "gpu.timeouts", "unknown", "ready");
}

TEST(a_full_disk_is_not_blamed_on_the_image) {
    BENCH(bench);
    struct container_facts container = {.name = "robot", .may_trace = true};
    bench.facts.container = &container;
    bench.facts.cuda.lent = true;
    bench.toolkit.server = (struct server_facts){"server", SERVER_BROKEN, NO_TMPDIR " (No space left on device)"};
    expect(&bench, "debugger.server", "fail", "blocked");
    assert_non_null(after_prefix(findings_get(&bench.findings, "debugger.server")->advice, "Make room"));
}

TEST(toolkit_against_driver) {
    BENCH(bench);
    bench.toolkit.version = V(12, 10);
    expect(&bench, "cuda.versions", "warn", "ready");
    bench.facts.cuda.driver = V(11, 4);
    expect(&bench, "cuda.versions", "fail", "blocked");
    bench.toolkit.compat = "compat";
    expect(&bench, "cuda.versions", "warn", "ready");
    bench.facts.cuda.compat_in_use = true;
    expect(&bench, "cuda.versions", "pass", "ready");
    bench.toolkit.version = V(13, 0);
    bench.facts.cuda.libraries.backend = NULL;
    expect(&bench, "debugger.backend", "fail", "blocked");
}

TEST(two_numbers_compare_the_release_and_three_the_protocol) {
    static const char *const rows[][2] = {
        {"12.1", "pass"}, {"12.0", "fail"}, {"12.0.133", "pass"}, {"12.0.134", "fail"}, {"12.1.133", "fail"}};
    for (size_t i = 0; i < COUNT(rows); i++) {
        AUTO_FINDINGS struct findings findings = {0};
        rules_host_version(version_parse(rows[i][0], NULL), V(12, 1), (struct version){3, 12, 0, 133}, &findings);
        assert_string_equal(state_name(findings.items[0].state), rows[i][1]);
    }
}

TEST(only_a_stop_in_a_kernel_overrules_a_prediction) {
    BENCH(bench);
    struct proof_facts proof = {.driver = V(12, 6), .debugger = "cuda-gdb", .breakpoint_failure = "it did not stop"};
    bench.facts.subject.identity.groups.count = 1;
    expect(&bench, "gpu.debug-access", "fail", "blocked");
    rules_proof(&bench.facts, &proof, &bench.findings);
    assert_int_equal(findings_get(&bench.findings, "gpu.debug-access")->state, STATE_FAIL);
    expect(&bench, "gpu.debug-access", "fail", "blocked");
    proof.ran_past = true;
    rules_proof(&bench.facts, &proof, &bench.findings);
    assert_non_null(
        strstr(findings_get(&bench.findings, "proof.breakpoint")->summary, "The cause: nvidia cannot open"));
    expect(&bench, "gpu.debug-access", "fail", "blocked");
    proof.breakpoint_failure = NULL;
    rules_proof(&bench.facts, &proof, &bench.findings);
    assert_string_equal(findings_verdict(&bench.findings), "ready");
}

TEST(a_boards_text_stays_text_in_every_form) {
    BENCH(bench);
    bench.facts.board.model = "<script>\"\\\n\033[2J\xff";
    expect(&bench, "board.identity", "pass", "ready");
    AUTO_JSON json_t *report = report_make(&bench.facts, &bench.findings);
    json_set_text(json_object_get(report, "board"), "model", "<script>\"\\\n");
    AUTO_BUFFER struct buffer text = {0};
    AUTO_BUFFER struct buffer html = {0};
    AUTO_BUFFER struct buffer metrics = {0};
    report_text(report, (struct text_style){0}, &text);
    report_html(report, &html);
    report_metrics(report, &metrics);
    assert_true(is_utf8(text.data) && !strchr(text.data, '\033'));
    assert_null(strstr(html.data, "<script"));
    assert_non_null(strstr(metrics.data, "model=\"<script>\\\"\\\\\\n\""));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_healthy_board_needs_no_attention),
        cmocka_unit_test(a_gap_fails_unless_the_agent_can_close_it),
        cmocka_unit_test(what_was_not_seen_is_unknown),
        cmocka_unit_test(a_desktop_matters_only_without_preemption),
        cmocka_unit_test(a_full_disk_is_not_blamed_on_the_image),
        cmocka_unit_test(toolkit_against_driver),
        cmocka_unit_test(two_numbers_compare_the_release_and_three_the_protocol),
        cmocka_unit_test(only_a_stop_in_a_kernel_overrules_a_prediction),
        cmocka_unit_test(a_boards_text_stays_text_in_every_form),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
