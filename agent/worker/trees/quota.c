#include "quota.h"

#include <sys/file.h>
#include <time.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "label.h"
#include "mirror.h"
#include "store.h"

void quota_evict(const char *tree) {
    AUTO_JSON json_t *label = label_read(tree);
    if (json_get_text(label, "report") || mirror_empty(tree) < 0)
        return;
    json_object_del(label, "size");
    label_write(tree, label);
    if (rmdir(BRIEF(record_path(tree, ""))) == 0 && !store_content_size(tree))
        folder_remove(tree);
}

struct idle_holding {
    char *path;
    int lock;
    json_int_t used, size;
};

static int compare_use(const void *left, const void *right) {
    const struct idle_holding *a = left;
    const struct idle_holding *b = right;
    return (a->used > b->used) - (a->used < b->used);
}

static bool make_room(const struct worker *worker, const char *holding, json_int_t room) {
    AUTO_VEC VEC(struct idle_holding) idle = {0};
    AUTO_STRV struct strv paths = store_holdings(worker);
    json_int_t spare = 0;
    STRV_FOREACH(path, paths) {
        AUTO_JSON json_t *label = streq(*path, holding) ? NULL : store_label(*path);
        json_int_t size = json_get_number(label, "size");
        int lock = size && !json_object_get(label, "job") ? store_lock_idle(*path) : -1;
        room -= size;
        if (lock >= 0) {
            *VEC_ADD(idle) = (struct idle_holding){*path, lock, json_get_number(label, "used"), size};
            spare += size;
        }
    }
    bool fits = room + spare >= 0;
    if (idle.count)
        qsort(idle.items, idle.count, sizeof *idle.items, compare_use);
    VEC_FOREACH(each, idle) {
        if (fits && (room < 0 || each->used < time(NULL) - KEEP_SECONDS)) {
            (store_is_upload(each->path) ? folder_remove : quota_evict)(each->path);
            room += each->size;
        }
        close(each->lock);
    }
    return fits;
}

bool quota_reserve(const struct worker *worker, const char *holding, uint64_t size) {
    uint64_t quota = (uint64_t)worker->config.upload_quota_mb << 20;
    AUTO_JSON json_t *label = store_label(holding);
    if (size > quota || (json_int_t)size == json_get_number(label, "size"))
        return size <= quota;
    AUTO_CLOSE int turn = folder_lock(FOLDER_OF(holding), LOCK_EX);
    if ((json_int_t)size > json_get_number(label, "size") && !make_room(worker, holding, (json_int_t)(quota - size)))
        return false;
    json_object_set_new(label, "size", json_integer((json_int_t)size));
    if (!store_is_upload(holding))
        label_write(holding, label);
    return true;
}
