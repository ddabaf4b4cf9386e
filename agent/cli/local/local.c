#include "local.h"

#include <errno.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/client/board.h"
#include "probe/rootfs.h"

bool local_is_meant(const struct options *options) {
    AUTO_STRV struct strv paired = {0};
    CLEANUP(board_free) struct board_facts here = board_probe(NULL);
    if (!board_is_jetson(&here))
        board_names(&paired);
    return !options->board && !paired.count;
}

int local_probe(const struct options *options, bool execute, struct local *local) {
    if (options->rootfs) {
        local->rootfs = realpath(options->rootfs, NULL);
        AUTO_DIR DIR *readable = local->rootfs ? opendir(local->rootfs) : NULL;
        if (!readable)
            return fail("--root %s: %s", options->rootfs, strerror(errno));
    }
    if (streq(local->rootfs, "/"))
        replace(&local->rootfs, NULL);

    /* Another rootfs has its own configuration, or none. */
    AUTO_CONFIG struct config config = {0};
    AUTO_FREE char *path = xstrdup(options->config);
    if (!path && local->rootfs)
        rootfs_locate(local->rootfs, CONFIG_FILE, &path);
    AUTO_FREE char *fault = path || !local->rootfs ? config_load(&config, path) : config_parse(&config, "");
    if (fault)
        return fail("%s", fault);

    struct version toolkit = version_parse(options->toolkit, NULL);
    if (options->toolkit && toolkit.parts < 2)
        return fail("--toolkit takes a CUDA release, such as 12.6");
    struct subject subject;
    if (!subject_by_hand(local->rootfs, options->user, &subject))
        return fail("there is no user '%s'%s", options->user, local->rootfs ? " in that tree's etc/passwd" : "");
    local->facts = facts_probe(
        &(struct facts_query){
            .rootfs = local->rootfs, .config = &config, .toolkit = toolkit, .execute = execute && !local->rootfs},
        subject);
    return 0;
}

void local_free(struct local *local) {
    facts_free(TAKE(local->facts));
    replace(&local->rootfs, NULL);
}
