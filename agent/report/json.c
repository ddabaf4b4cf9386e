#include "base/text.h"
#include "report/report.h"
#include "rules/access.h"
#include "rules/rules.h"

static json_t *check_json(const struct finding *finding) {
    json_t *fix = finding->advice ? json_pack("{soso}", "advice", json_text(finding->advice), "commands",
                                              json_texts(&finding->commands))
                                  : json_null();
    return json_pack("{sssssosososo}", "id", finding->check->id, "state", state_name(finding->state), "summary",
                     json_text(finding->summary), "evidence", json_texts(&finding->evidence), "symptom",
                     json_text(finding->symptom), "fix", fix);
}

json_t *report_checks(const struct findings *findings) {
    json_t *checks = json_array();
    VEC_FOREACH(finding, *findings)
        json_array_append_new(checks, check_json(finding));
    return checks;
}

static json_t *board_json(const struct board_facts *board) {
    struct version capability = {board->sm ? 2 : 0, board->sm / 10, board->sm % 10, 0};
    return json_pack("{sososososo}", "model", json_text(board->model), "soc", json_text(board->soc),
                     "compute_capability", json_version(capability, 2), "l4t", json_version(board->l4t, 3), "jetpack",
                     json_text(board->jetpack));
}

static json_t *server_json(const struct server_facts *server) {
    if (!server || server->state == SERVER_MISSING)
        return json_null();
    const char *architecture = server->traits.arm64 ? "aarch64" : server->traits.x86_64 ? "x86-64" : NULL;
    return json_pack("{sososbsoso}", "version", json_version(server->release, 2), "protocol",
                     json_version(server->protocol, 3), "plain", server->plain, "gdb",
                     json_version(server->traits.gdb, 2), "architecture", json_text(architecture));
}

static json_t *cuda_json(const struct cuda_facts *cuda) {
    json_t *toolkits = json_array();
    VEC_FOREACH(toolkit, cuda->toolkits)
        json_array_append_new(toolkits,
                              json_pack("{sososo}", "version", json_version(toolkit->version, 2), "path",
                                        json_text(toolkit->path), "gdbserver", server_json(&toolkit->server)));
    return json_pack("{sososo}", "driver", json_version(cuda->driver, 2), "toolkits", toolkits, "gdbserver",
                     server_json(cuda->server));
}

static json_t *privilege_json(const struct facts *facts) {
    static const char *const levels[] = {"none", "groups", "root"};
    AUTO_NEED struct need need = need_for_gpu(&facts->gpu, NODES_ALL, &facts->subject.identity);
    AUTO_STRV struct strv groups = {0};
    if (facts->system.yama == 2 && facts->subject.identity.uid != 0)
        return json_pack("{sss[]}", "needs", "root", "groups");
    VEC_FOREACH(gid, need.groups)
        strv_take(&groups, facts_label(facts, true, *gid));
    return json_pack("{ssso}", "needs", need.certain || need.level == NEED_ROOT ? levels[need.level] : "unknown",
                     "groups", json_texts(&groups));
}

static json_t *tools_json(const struct facts *facts, const struct findings *findings) {
    json_t *list = json_array();
    for (size_t i = 0; i < TOOL_COUNT && findings_get(findings, "gpu.driver"); i++)
        json_array_append_new(list, json_pack("{sssossss}", "name", tools[i].name, "path", json_text(facts->tools[i]),
                                              "state", state_name(rules_tool_state(facts, findings, &tools[i])),
                                              "check", tools[i].check));
    return list;
}

json_t *report_container(const struct container_facts *container) {
    return json_pack("{sssssoss}", "name", container->name, "id", container->id, "image", json_text(container->image),
                     "engine", container->podman ? "podman" : "docker");
}

json_t *report_make(const struct facts *facts, const struct findings *findings) {
    int watchdog = rules_watchdog(facts);
    json_t *report = json_pack("{siss}", "schema", 1, "verdict", findings_verdict(findings));
    json_object_set_new(report, "subject",
                        json_pack("{soss}", "user", json_text(facts->subject.user), "via",
                                  facts->subject.via_agent || facts->subject.process ? "agent" : "hand"));
    json_object_set_new(report, "board", board_json(&facts->board));
    if (facts->container)
        json_object_set_new(report, "container", report_container(facts->container));
    json_object_set_new(report, "cuda", cuda_json(&facts->cuda));
    json_object_set_new(report, "display",
                        json_pack("{sososo}", "server", json_text(facts->system.display_server), "manager",
                                  json_text(facts->system.display_manager), "watchdog",
                                  watchdog < 0 ? json_null() : json_boolean(watchdog)));
    json_object_set_new(report, "privilege", privilege_json(facts));
    json_object_set_new(report, "tools", tools_json(facts, findings));
    json_object_set_new(report, "checks", report_checks(findings));
    return report;
}

void report_add_host_version(json_t *report, struct version host) {
    const json_t *server = json_object_get(json_object_get(report, "cuda"), "gdbserver");
    AUTO_FINDINGS struct findings findings = {0};
    rules_host_version(host, json_get_version(server, "version"), json_get_version(server, "protocol"), &findings);
    json_array_append_new(json_object_get(report, "checks"), check_json(&findings.items[0]));
    if (findings.items[0].state == STATE_FAIL)
        json_set_text(report, "verdict", "blocked");
}

json_t *report_check(const json_t *report, const char *id) {
    JSON_FOREACH(check, json_object_get(report, "checks"))
        if (streq(json_get_text(check, "id"), id))
            return check;
    return NULL;
}
