#include "reports.h"

#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "download.h"

struct arrival {
    bool is_core, arrived, failed;
};

/* A core has all of the program's secrets. */
static int prepare(void *context, UNUSED const struct download_file *file, struct entry *entry) {
    entry->mode &= ((const struct arrival *)context)->is_core ? 0600 : 0666;
    return 0;
}

static void finish(void *context, const struct download_file *file, const struct entry *entry, int error,
                   const struct digest *digest) {
    struct arrival *arrival = context;
    arrival->arrived = digest;
    arrival->failed = !digest && fail("cannot fetch %s: %s", file->copy, error ? file_error(error) : entry->detail);
}

int report_fetch(struct client *client, const char *board_path, const char *name, bool is_core) {
    struct arrival arrival = {.is_core = is_core};
    struct download download = {.client = client,
                                .label = name,
                                .limit = UINT64_MAX / 4,
                                .context = &arrival,
                                .prepare = prepare,
                                .finish = finish};
    *VEC_ADD(download.files) = (struct download_file){.path = board_path, .copy = xstrdup(name)};
    if (download_run(&download) < 0 || arrival.failed)
        return -1;
    return arrival.arrived ? 0 : fail("%s did not send %s", client->board.name, name);
}

void report_release(struct client *client, const char *board_path) {
    AUTO_FREE char *folder = path_folder(board_path);
    AUTO_FREE char *owner = board_owner(&client->board);
    AUTO_FREE char *path = xformat("/trees?owner=%s&name=%s", owner, basename(folder));
    if (after_prefix(basename(folder), "report-") && is_word(basename(folder), "-"))
        json_decref(client_call(client, &(struct call){.method = "DELETE", .path = path}));
}
