#include "local.h"

#include <errno.h>

#include "base/log.h"
#include "base/text.h"
#include "probe/tree.h"

int local_probe(const struct options *options, bool execute, struct local *local) {
    if (options->root) {
        local->root = realpath(options->root, NULL);
        AUTO_DIR DIR *tree = local->root ? opendir(local->root) : NULL;
        if (!tree)
            return fail("--root %s: %s", options->root, strerror(errno));
    }
    if (streq(local->root, "/"))
        replace(&local->root, NULL);

    /* Another tree has its own configuration, or none. */
    AUTO_CONFIG struct config config = {0};
    AUTO_FREE char *path = xstrdup(options->config);
    if (!path && local->root)
        tree_locate(local->root, CONFIG_FILE, &path);
    AUTO_FREE char *fault = path || !local->root ? config_load(&config, path) : config_parse(&config, "");
    if (fault)
        return fail("%s", fault);

    struct version toolkit = version_parse(options->toolkit, NULL);
    if (options->toolkit && toolkit.parts < 2)
        return fail("--toolkit takes a CUDA release, such as 12.6");
    struct subject subject;
    if (!subject_by_hand(local->root, options->user, &subject))
        return fail("there is no user '%s'%s", options->user, local->root ? " in that tree's etc/passwd" : "");
    local->facts = facts_probe(
        &(struct facts_query){
            .root = local->root, .config = &config, .toolkit = toolkit, .execute = execute && !local->root},
        subject);
    return 0;
}

void local_free(struct local *local) {
    facts_free(TAKE(local->facts));
    replace(&local->root, NULL);
}
