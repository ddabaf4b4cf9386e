/* Lists what the board holds of an account's, and deletes what one owner asks to. */

#include <sys/xattr.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "wire/detached.h"
#include "worker/container/stores.h"
#include "worker/crash/autopsy.h"
#include "worker/trees/label.h"
#include "worker/trees/migrate.h"
#include "worker/trees/store.h"

static json_t *describe(const struct worker *worker, const char *path, bool in_use) {
    AUTO_JSON json_t *label = store_label(path);
    json_t *crash = NULL;
    json_int_t held = (json_int_t)store_content_size(path);
    json_int_t sent = json_get_number(label, "size");
    bool own = streq(json_get_text(label, "owner"), worker->asked->owner) ||
               (label_is_old(label) && migrate_is_of_host(path, worker->asked->host));
    json_t *row = json_pack("{sososososIsIsbsb}", "path", json_text(path), "program",
                            json_text(json_get_text(label, "program")), "project",
                            json_text(json_get_text(label, "project")), "host", json_text(json_get_text(label, "host")),
                            "sent", sent, "written", held > sent ? held - sent : 0, "in_use", in_use, "own", own);
    json_object_set(row, "job", json_object_get(label, "job"));
    if (json_get_text(label, "report")) {
        json_object_set(row, "report", json_object_get(label, "report"));
        json_object_set(row, "used", json_object_get(label, "used"));
    }
    if (!store_is_upload(path) && json_read_file(UNDER(path, AUTOPSY_NOTE), AUTOPSY_NOTE_LIMIT, &crash) == 0)
        json_object_set_new(row, "crash", crash);
    return row;
}

/* The label goes last, so that what cannot be deleted still has its owner. */
static bool remove_tree(const char *path) {
    bool emptied = true;
    FOREACH_IN(name, folder_names(path)) {
        AUTO_FREE char *part = path_under(path, name);
        if (streq(name, LABEL_NAME))
            continue;
        folder_remove(part);
        emptied &= lstat(part, &(struct stat){0}) < 0;
    }
    if (emptied)
        folder_remove(path);
    return access(path, F_OK) < 0;
}

static json_t *survey_store(struct worker *worker, const void *clears) {
    json_t *survey = json_pack("{s[]s[]}", "trees", "removed");
    FOREACH_IN(path, store_holdings(worker)) {
        if ((worker->asked->name && !streq(worker->asked->name, basename(path))) ||
            (worker->asked->jobs && !after_prefix(basename(path), PATH(JOB_FOLDER, ""))))
            continue;
        AUTO_CLOSE int lock = store_lock_idle(path);
        json_t *row = describe(worker, path, lock < 0);
        bool goes = *(const bool *)clears && lock >= 0 && (json_get_flag(row, "own") || worker->asked->all);
        bool removed = goes && remove_tree(path);
        if (goes && !removed)
            json_object_set_new(row, "stuck", json_true());
        json_array_append_new(json_object_get(survey, removed ? "removed" : "trees"), row);
    }
    return survey;
}

static int answer(struct worker *worker, bool clears) {
    bool of_containers = worker->asked->container || worker->asked->containers;
    json_t *found = of_containers ? stores_survey(worker, survey_store, &clears) : survey_store(worker, &clears);
    if (!found)
        return 0;
    json_object_set_new(found, "quota", json_integer((json_int_t)worker->config.upload_quota_mb << 20));
    json_object_set_new(found, "containers",
                        json_boolean(!of_containers && worker->ceiling == PRIVILEGE_ROOT && access(STORES, F_OK) == 0));
    return worker_send(FRAME_REPLY, found);
}

int job_list_trees(struct worker *worker) {
    return answer(worker, false);
}

int job_clear_trees(struct worker *worker) {
    return answer(worker, true);
}
