#include "local.h"

#include <errno.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/client/board.h"
#include "probe/tree.h"

bool local_is_meant(const struct options *options) {
    AUTO_STRV struct strv paired = {0};
    CLEANUP(board_free) struct board_facts here = board_probe(NULL);
    if (!board_is_jetson(&here))
        board_names(&paired);
    return !options->board && !paired.count;
}

int local_probe(const struct options *options, bool execute, struct local *local) {
    if (options->tree) {
        local->tree = realpath(options->tree, NULL);
        AUTO_DIR DIR *readable = local->tree ? opendir(local->tree) : NULL;
        if (!readable)
            return fail("--root %s: %s", options->tree, strerror(errno));
    }
    if (streq(local->tree, "/"))
        replace(&local->tree, NULL);

    /* Another tree has its own configuration, or none. */
    AUTO_CONFIG struct config config = {0};
    AUTO_FREE char *path = xstrdup(options->config);
    if (!path && local->tree)
        tree_locate(local->tree, CONFIG_FILE, &path);
    AUTO_FREE char *fault = path || !local->tree ? config_load(&config, path) : config_parse(&config, "");
    if (fault)
        return fail("%s", fault);

    struct version toolkit = version_parse(options->toolkit, NULL);
    if (options->toolkit && toolkit.parts < 2)
        return fail("--toolkit takes a CUDA release, such as 12.6");
    struct subject subject;
    if (!subject_by_hand(local->tree, options->user, &subject))
        return fail("there is no user '%s'%s", options->user, local->tree ? " in that tree's etc/passwd" : "");
    local->facts = facts_probe(
        &(struct facts_query){
            .tree = local->tree, .config = &config, .toolkit = toolkit, .execute = execute && !local->tree},
        subject);
    return 0;
}

void local_free(struct local *local) {
    facts_free(TAKE(local->facts));
    replace(&local->tree, NULL);
}
