#include "base/text.h"
#include "report/report.h"

static const char head[] =
    "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<link rel=\"icon\" href=\"data:,\">\n<style>\n"
    ":root{color-scheme:light dark;--back:#fff;--text:#1b1f23;--soft:#57606a;--box:#f3f5f7;--line:#d8dee4;"
    "--pass:#1a7f37;--warn:#8a5a00;--fail:#c0202c;--unknown:#0b66c2}\n"
    "@media(prefers-color-scheme:dark){:root{--back:#14171a;--text:#e6e9ec;--soft:#9da7b1;--box:#22272c;--line:#363d44;"
    "--pass:#56d364;--warn:#e3b341;--fail:#ff7b72;--unknown:#79c0ff}}\n"
    "body{background:var(--back);color:var(--text);font:16px/1.5 system-ui,sans-serif;max-width:46rem;margin:auto;"
    "padding:1rem;overflow-wrap:anywhere}\n"
    "h1{margin:.5rem 0 0}h2{font-size:1.1rem;margin:1.5rem 0 .5rem}p{margin:.3rem 0}a{color:var(--unknown)}\n"
    "section{border-top:1px solid var(--line);padding:.5rem 0}small{color:var(--soft);display:block}\n"
    "pre{background:var(--box);padding:.6rem;border-radius:6px;white-space:pre-wrap;margin:.4rem 0;"
    "-webkit-user-select:all;user-select:all}\n"
    ".pass,.ready{color:var(--pass)}.warn{color:var(--warn)}.fail,.blocked{color:var(--fail)}"
    ".unknown{color:var(--unknown)}.skip{color:var(--soft)}\n</style>\n";

static void add(struct buffer *out, const char *before, const char *text, const char *after) {
    AUTO_FREE char *safe = SWAPPED(text, "<", "&#60;", ">", "&#62;", "&", "&#38;", "\"", "&#34;", "'", "&#39;");
    if (text)
        buffer_format(out, "%s%s%s", before, safe, after);
}

static void add_each(struct buffer *out, const char *before, const json_t *texts, const char *after) {
    JSON_FOREACH(text, texts)
        add(out, before, json_string_value(text), after);
}

static void add_checks(const json_t *report, enum state wanted, struct buffer *out) {
    JSON_FOREACH(check, json_object_get(report, "checks")) {
        if (state_from_name(json_get_text(check, "state")) != wanted)
            continue;
        const json_t *fix = json_object_get(check, "fix");
        buffer_format(out, "<section><p><b class=\"%s\">%s</b> ", state_name(wanted), state_name(wanted));
        add(out, "", json_get_text_or(check, "summary", ""), "</p>");
        add(out, "<small>", json_get_text(check, "id"), "</small>");
        if (wanted > STATE_PASS)
            add_each(out, "<small>", json_object_get(check, "evidence"), "</small>");
        if (wanted >= STATE_WARN)
            add(out, "<small>You would see: ", json_get_text(check, "symptom"), "</small>");
        add(out, "<p>", json_get_text(fix, "advice"), "</p>");
        add_each(out, "<pre>", json_object_get(fix, "commands"), "</pre>");
        buffer_add_text(out, "</section>\n");
    }
}

void report_html(const json_t *report, struct buffer *out) {
    const char *verdict = json_get_text(report, "verdict");
    if (!streq(verdict, "ready") && !streq(verdict, "blocked"))
        verdict = "unknown";
    const char *model = json_get_text_or(json_object_get(report, "board"), "model", "This board");
    AUTO_FREE char *privilege = report_privilege_phrase(report);
    buffer_format(out, "%s<title>%s: ", head, verdict);
    add(out, "", model, "</title></head><body>\n");
    buffer_format(out, "<h1>CUDA debugging: <span class=\"%s\">%s</span></h1>\n", verdict, verdict);
    add(out, "<p>", model, "</p>");
    add(out, "<p>", privilege, ".</p>\n<h2>Checks</h2>\n");
    for (int state = STATE_FAIL; state >= STATE_SKIP; state--)
        add_checks(report, (enum state)state, out);
    buffer_add_text(out, "<section><a href=\"status\">JSON</a> &middot; <a href=\"metrics\">Metrics</a> &middot; "
                         "<a href=\"openapi.json\">API</a></section>\n</body></html>\n");
}
