#include "lend.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"
#include "probe/program.h"
#include "probe/rootfs.h"
#include "stores.h"

void lend_store(struct view *view, const struct container *container, uid_t account) {
    AUTO_FREE char *store = stores_open(container, account);
    if (store)
        view_add_store(view, store);
    else if (!view->fault)
        view->fault = xformat("its folder on the board cannot be made: %s", strerror(errno));
}

/* Returns the path of its loader, or null. */
static char *lend_libraries(struct view *view, const char *path, struct strv *folders) {
    AUTO_PROGRAM struct program_facts program = program_probe(&(struct program_query){.path = path, .cwd = "/"});
    for (size_t i = 1; i < program.files.count; i++) {
        const char *library = program.files.items[i].image.path;
        AUTO_FREE char *normal = path_normal(library);
        AUTO_FREE char *folder = path_folder(normal);
        AUTO_FREE char *lent = xformat(LENT_FOLDER "%s", folder);
        view_lend(view, library, normal);
        if (folders)
            strv_add_unique(folders, lent);
    }
    return xstrdup(program_image(&program)->interpreter);
}

struct strv lend_helpers(struct view *view) {
    static const char *const names[] = {"jetson-debug-worker", "server-guard", "source-shim"};
    AUTO_STRV struct strv folders = {0};
    struct strv command = {0};
    for (size_t i = 0; i < COUNT(names); i++) {
        AUTO_FREE char *source = helper_path(names[i]);
        AUTO_FREE char *as = path_under(HELPER_DIR, names[i]);
        view_lend(view, source, as);
    }
    AUTO_FREE char *worker = helper_path(names[0]);
    AUTO_FREE char *loader = lend_libraries(view, worker, &folders);
    strv_format(&command, LENT_FOLDER "%s", loader ? loader : "");
    strv_add(&command, "--library-path");
    strv_take(&command, strv_join(&folders, ":"));
    strv_format(&command, LENT_FOLDER HELPER_DIR "/%s", names[0]);
    return command;
}

/* Returns the path by which the job reaches it, or null. */
static char *lend_server(struct view *view, const char *rootfs, const struct server_facts *facts) {
    AUTO_FREE char *located = NULL;
    AUTO_FREE char *server = facts->state != SERVER_MISSING && rootfs_locate(rootfs, facts->path, &located) == 0
                                 ? realpath(located, NULL)
                                 : NULL;
    if (!server)
        return NULL;
    /* With what lies around it, unless that is the whole system. */
    AUTO_FREE char *folder = path_folder(server);
    AUTO_FREE char *prefix = path_folder(folder);
    bool is_system =
        streq(prefix, "/") || streq(prefix, "/usr") || streq(prefix, "/usr/local") || !streq(basename(folder), "bin");
    view_lend(view, is_system ? server : prefix, is_system ? server : prefix);
    if (view->beside)
        free(lend_libraries(view, server, NULL));
    return xformat("%s%s", view->beside ? "" : LENT_FOLDER, server);
}

void lend_debuggers(struct view *view, const char *rootfs, const struct facts *board,
                    struct container_facts *container) {
    if (view->beside && access("/etc/ld.so.cache", F_OK) == 0)
        view_lend(view, "/etc/ld.so.cache", "/etc/ld.so.cache");
    VEC_FOREACH(toolkit, board->cuda.toolkits) {
        AUTO_FREE char *server = lend_server(view, rootfs, &toolkit->server);
        strv_add(&container->servers, server ? server : "");
    }
    container->configured = lend_server(view, rootfs, &board->cuda.configured);
}
