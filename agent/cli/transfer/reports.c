#include "reports.h"

#include "base/path.h"
#include "base/text.h"
#include "download.h"

/* A core has all of the program's secrets. */
int report_fetch(struct client *client, const char *board_path, const char *name, bool is_core) {
    struct download download = {.client = client, .label = name, .limit = UINT64_MAX / 4};
    *VEC_ADD(download.files) = (struct download_file){.path = board_path, .copy = xstrdup(name)};
    return download_all(download, is_core ? 0600 : 0666);
}

void report_release(struct client *client, const char *board_path) {
    AUTO_FREE char *folder = path_folder(board_path);
    AUTO_FREE char *path = xformat("/trees?owner=%s&name=%s", BRIEF(board_owner(&client->board)), basename(folder));
    if (after_prefix(basename(folder), "report-") && is_word(basename(folder), "-"))
        json_decref(client_call(client, &(struct call){.method = "DELETE", .path = path}));
}
