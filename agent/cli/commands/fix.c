#include <unistd.h>

#include "base/log.h"
#include "base/spawn.h"
#include "base/text.h"
#include "cli/local/local.h"
#include "commands.h"
#include "rules/cure.h"
#include "rules/rules.h"

static void print_list(const char *heading, const char *mark, char **items) {
    AUTO_BUFFER struct buffer text = {0};
    for (; items && *items; items++)
        text_add_safely(&text, mark, *items, "\n");
    printf("%s\n%s\n", heading, buffer_text(&text));
    fflush(stdout);
}

static bool confirmed(void) {
    char answer[16] = "";
    fputs("Go ahead? [y/N] ", stdout);
    fflush(stdout);
    return fgets(answer, sizeof answer, stdin) &&
           (strcasecmp(trim(answer), "y") == 0 || strcasecmp(trim(answer), "yes") == 0);
}

/* Runs the very commands that were shown. Returns how many succeeded. */
static size_t apply(const struct strv *commands) {
    char *environment[] = {"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "DEBIAN_FRONTEND=noninteractive", NULL};
    for (size_t done = 0; done < commands->count; done++) {
        /* Root needs no sudo, and an image may have none. */
        AUTO_FREE char *script = xformat("%s%s", geteuid() == 0 ? "sudo() { \"$@\"; }; " : "", commands->items[done]);
        pid_t pid = spawn(&(struct spawn){.argv = (char *[]){"/bin/sh", "-c", script, NULL},
                                          .env = environment,
                                          .fds = {STDIN_FILENO, -1, STDERR_FILENO, -1}});
        if (pid < 0 || spawn_wait(pid) != 0) {
            log_error("this command failed, so the rest were not run: %s", commands->items[done]);
            return done;
        }
    }
    return commands->count;
}

/* A login that is merely stale is no failure of ours. */
static int check_again(const struct options *options) {
    AUTO_LOCAL struct local local = {0};
    AUTO_FINDINGS struct findings findings = {0};
    if (local_probe(options, true, &local) < 0)
        return -1;
    rules_board(local.facts, &findings);
    AUTO_JSON json_t *report = report_make(local.facts, &findings);
    console_report(report, options);
    findings_get(&findings, "user.stale-login")->state = STATE_SKIP;
    json_set_text(report, "verdict", findings_verdict(&findings));
    return verdict_code(report);
}

int command_fix(const struct options *options) {
    AUTO_LOCAL struct local local = {0};
    AUTO_CURE struct cure cure = {0};
    if (local_probe(options, false, &local) < 0)
        return -1;
    cure_nodes(local.facts, NODES_ALL, &cure);
    cure_tmpdir(local.facts, &cure);
    /* The rest may need a network, and debugging works without it. */
    size_t needed = cure.commands.count;
    if (!options->no_crashes)
        cure_crashes(local.facts, &cure);
    if (!cure.commands.count) {
        printf("There is nothing to change for %s.%s\n\n", local.facts->subject.user,
               local.facts->subject.identity.uid == 0 ? " Name another account with --user." : "");
        return check_again(options);
    }

    print_list("This will:", "  - ", cure.changes.items);
    print_list("By running:", "    ", cure.commands.items);
    if (options->dry_run)
        return puts("Nothing was changed (--dry-run).") < 0;
    if (!options->yes && !confirmed())
        return fail("nothing was changed. Answer y, or give --yes");
    size_t done = apply(&cure.commands);
    int code = done < needed ? -1 : check_again(options);
    if (done)
        print_list("\nTo undo:", "    ", cure.undo.items + (cure.undo.count - done));
    return code;
}
