#include "base/text.h"
#include "report/report.h"

static void add_label(struct buffer *out, const char *before, const char *name, const char *value) {
    AUTO_FREE char *safe = SWAPPED(value, "\\", "\\\\", "\"", "\\\"", "\n", "\\n");
    buffer_format(out, "%s%s=\"%s\"", before, name, safe);
}

static void add_header(struct buffer *out, const char *name, const char *type, const char *help) {
    buffer_format(out, "# HELP jetson_debug_%s %s\n# TYPE jetson_debug_%s %s\n", name, help, name, type);
}

void metrics_add_number(struct buffer *out, const char *name, const char *type, const char *help, uint64_t number) {
    add_header(out, name, type, help);
    buffer_format(out, "jetson_debug_%s %ju\n", name, (uintmax_t)number);
}

/* One series for each possible value, so that a change does not make a series vanish. */
static void add_choice(struct buffer *out, const char *start, const char *label, const char *values,
                       const char *actual) {
    FOREACH_IN(value, strv_of(values, " ")) {
        add_label(out, start, label, value);
        buffer_format(out, "} %d\n", streq(value, actual));
    }
}

void report_metrics(const json_t *report, struct buffer *out) {
    static const char *const board_labels[] = {"model", "soc", "l4t", "jetpack"};
    const char *verdict = json_get_text(report, "verdict");
    add_header(out, "info", "gauge", "The agent's release, and the board.");
    add_label(out, "jetson_debug_info{", "version", PROJECT_VERSION);
    for (size_t i = 0; i < COUNT(board_labels); i++)
        add_label(out, ",", board_labels[i], json_get_text(json_object_get(report, "board"), board_labels[i]));
    add_label(out, ",", "cuda_driver", json_get_text(json_object_get(report, "cuda"), "driver"));
    buffer_add_text(out, "} 1\n");

    metrics_add_number(out, "ready", "gauge", "1 when a debug session will work.", streq(verdict, "ready"));
    add_header(out, "verdict", "gauge", "1 for the present verdict.");
    add_choice(out, "jetson_debug_verdict{", "verdict", "ready blocked unknown", verdict);
    add_header(out, "privilege", "gauge", "1 for what a session needs beyond an ordinary account.");
    add_choice(out, "jetson_debug_privilege{", "needs", "none groups root unknown",
               json_get_text(json_object_get(report, "privilege"), "needs"));

    add_header(out, "crashes", "gauge", "Crashes that the journal has, by cause.");
    JSON_MEMBERS(cause, count, json_object_get(report, "crashes")) {
        add_label(out, "jetson_debug_crashes{", "cause", cause);
        buffer_format(out, "} %lld\n", json_integer_value(count));
    }
    add_header(out, "check", "gauge", "1 for the present state of each check.");
    JSON_FOREACH(check, json_object_get(report, "checks")) {
        AUTO_BUFFER struct buffer start = {0};
        add_label(&start, "jetson_debug_check{", "check", json_get_text(check, "id"));
        buffer_add_char(&start, ',');
        add_choice(out, start.data, "state", "pass warn fail unknown skip", json_get_text(check, "state"));
    }
}
