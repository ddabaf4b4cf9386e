/* Whether the sanitizers and profilers will work. None of this blocks debugging. */

#include <string.h>

#include "base/text.h"
#include "flags.h"
#include "rules/rules.h"

/* The check that keeps a sanitizer from the GPU, or null. */
static const struct finding *obstacle(const struct findings *findings, const struct tool *tool, enum state state) {
    VEC_FOREACH(finding, *findings) {
        const char *id = finding->check->id;
        bool needed = streq(id, "container.runtime") || streq(id, "gpu.driver") || streq(id, "gpu.access") ||
                      streq(id, "cuda.driver") ||
                      (tool->needs == TOOL_DEBUGS && (after_prefix(id, "gpu.debug-") || streq(id, "user.stale-login")));
        if (needed && finding->state == state)
            return finding;
    }
    return NULL;
}

static bool lacks_root(const struct facts *facts, const struct tool *tool) {
    const struct subject *subject = &facts->subject;
    if (facts->container)
        return tool->needs == TOOL_NEEDS_ROOT && !facts->container->may_profile;
    return tool->needs == TOOL_NEEDS_ROOT && subject->identity.uid != 0 &&
           !(subject->via_agent && subject->ceiling == PRIVILEGE_ROOT);
}

enum state rules_tool_state(const struct facts *facts, const struct findings *findings, const struct tool *tool) {
    return !facts->tools[tool - tools]                                       ? STATE_SKIP
           : lacks_root(facts, tool) || obstacle(findings, tool, STATE_FAIL) ? STATE_WARN
           : obstacle(findings, tool, STATE_UNKNOWN)                         ? STATE_UNKNOWN
                                                                             : STATE_PASS;
}

char *rules_tool_advice(const struct facts *facts, const struct tool *tool) {
    struct version release = facts->cuda.chosen ? facts->cuda.chosen->version : facts->cuda.driver;
    const char *pattern = release.parts && release.major < 11 && tool->old_package ? tool->old_package : tool->package;
    AUTO_FREE char *numbers = release.parts ? xformat("%d-%d", release.major, release.minor) : xstrdup("X-Y");
    AUTO_FREE char *package = pattern ? SWAPPED(pattern, "@", numbers) : NULL;
    return package ? xformat("sudo apt install %s", package) : xstrdup("Only JetPack 4 has it; use nsys or ncu");
}

static void advise(const struct facts *facts, const struct findings *findings, const struct tool *tool,
                   struct finding *finding) {
    const struct finding *cause = obstacle(findings, tool, STATE_FAIL);
    if (finding->advice)
        return;
    if (cause) {
        finding_advise(finding, "Cure this first: %s.", cause->summary);
        strv_extend(&finding->commands, cause->commands.items);
    } else if (facts->container) {
        advise_flag(finding, "--user 0 --cap-add SYS_ADMIN", "user: \"0\" and cap_add: [SYS_ADMIN]");
    } else if (facts->subject.via_agent) {
        finding_advise(finding, "It needs root. Pair with a token that allows that.");
        strv_add(&finding->commands, "jetson-debug pair --allow-root USER@BOARD");
    } else {
        AUTO_FREE char *path = shell_quote(facts->tools[tool - tools]);
        finding_advise(finding, "It needs root. Run it with sudo, or from a host with 'jetson-debug exec --tool %s'.",
                       tool->name);
        strv_format(&finding->commands, "sudo %s ./PROGRAM", path);
    }
}

static void check_family(const struct facts *facts, const char *id, const char *none, struct findings *findings) {
    static const char *const outlooks[] = {
        [STATE_PASS] = "will work", [STATE_UNKNOWN] = "is installed", [STATE_WARN] = "will be refused"};
    AUTO_STRV struct strv sentences = {0};
    struct finding *finding = findings_add(findings, id, STATE_SKIP, "%s", none);
    for (const struct tool *tool = tools; tool < tools + TOOL_COUNT; tool++) {
        if (!streq(tool->check, id))
            continue;
        const char *path = facts->tools[tool - tools];
        enum state state = rules_tool_state(facts, findings, tool);
        AUTO_FREE char *advice = rules_tool_advice(facts, tool);
        AUTO_FREE char *sentence = path ? xformat("%s %s", basename(path), outlooks[state]) : NULL;
        AUTO_FREE char *line =
            path ? xformat("%s is %s", basename(path), path)
                 : xformat("%s is not installed: %s", tool->endings ? tool->name : "The sanitizer", advice);
        strv_add_unique(&finding->evidence, line);
        if (sentence)
            strv_add_unique(&sentences, sentence);
        if (state == STATE_WARN)
            advise(facts, findings, tool, finding);
        finding->state = state > finding->state ? state : finding->state;
    }
    if (sentences.count)
        replace(&finding->summary, strv_join(&sentences, "; "));
}

void rules_tools(const struct facts *facts, struct findings *findings) {
    check_family(facts, "tool.sanitizer", "No sanitizer is installed", findings);
    check_family(facts, "tool.profiler", "No profiler is installed", findings);
}
