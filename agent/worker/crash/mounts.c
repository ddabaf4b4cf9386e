/* A container's files outlast it in its engine's folders, and its table of mounts says where. So this needs neither the
 * container nor the engine. */
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "mapped.h"
#include "probe/process.h"

struct mount {
    struct strv words;
    const char *root, *point, *type, *source, *options;
};

static void mount_free(struct mount *mount) {
    strv_free(&mount->words);
}

static bool mount_read(const char *line, struct mount *mount) {
    mount_free(mount);
    FOREACH_IN(word, strv_of(line, " "))
        strv_take(&mount->words, SWAPPED(word, "\\040", " "));
    char **word = mount->words.items;
    size_t dash = (size_t)strv_find(&mount->words, "-");
    if (dash < 6 || dash >= mount->words.count || dash + 3 >= mount->words.count)
        return false;
    *mount = (struct mount){mount->words, word[3], word[4], word[dash + 1], word[dash + 2], word[dash + 3]};
    return true;
}

/* The upper layer comes first. Docker names the layers of a deep image from its own folder. */
static void add_layers(const char *options, const char *path, struct strv *places) {
    AUTO_STRV struct strv settings = strv_of(options, ",");
    const char *upper = environment_get(&settings, "upperdir");
    if (upper)
        STRV_ADD_ALL(places, UNDER("/var/lib/docker/overlay2", upper), path);
    FOREACH_IN(layer, strv_of(environment_get(&settings, "lowerdir"), ":"))
        STRV_ADD_ALL(places, UNDER("/var/lib/docker/overlay2", layer), path);
}

void mounts_trace(const struct strv *theirs, const struct strv *ours, const char *path, struct strv *places) {
    CLEANUP(mount_free) struct mount holder = {0};
    CLEANUP(mount_free) struct mount each = {0};
    STRV_FOREACH(line, *theirs)
        if (mount_read(*line, &each) && path_below(path, each.point) &&
            (!holder.point || strlen(each.point) >= strlen(holder.point)))
            mount_read(*line, &holder);
    if (!holder.point)
        return;
    const char *rest = path_below(path, holder.point);
    AUTO_FREE char *inside = path_normal(UNDER(holder.root, rest));
    if (streq(holder.type, "overlay"))
        add_layers(holder.options, inside, places);
    STRV_FOREACH(line, *ours) {
        if (!mount_read(*line, &each) || !streq(each.source, holder.source) || !path_below(holder.root, each.root) ||
            (streq(each.type, "overlay") && !streq(each.options, holder.options)))
            continue;
        /* A single file may have been mounted. */
        AUTO_FREE char *top = path_under(each.point, path_below(holder.root, each.root));
        STRV_ADD_ALL(places, *rest ? top : FOLDER_OF(top), *rest ? rest : basename(top));
    }
}
