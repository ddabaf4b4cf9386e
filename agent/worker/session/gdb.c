#include "gdb.h"

#include "base/path.h"
#include "preload/names.h"
#include "probe/rootfs.h"
#include "wire/stdio.h"

char *gdb_find(const struct session_job *job) {
    const struct server_facts *server = job->facts->cuda.server;
    AUTO_FREE char *folder = path_folder(server ? server->path : "/usr/local/cuda/bin/");
    AUTO_FREE char *path = path_under(folder, server && server->plain ? "gdb" : "cuda-gdb");
    struct version release = server ? server->release : (struct version){0};
    AUTO_FREE char *package = release.parts ? xformat("cuda-gdb-%d-%d", release.major, release.minor) : xstrdup("gdb");
    AUTO_FREE char *real = NULL;
    if (job->worker->place.target_root)
        worker_refuse("no-debugger", NULL,
                      "This attach takes more rights than a debugger among the image's files may have");
    else if (rootfs_locate(job->worker->rootfs, path, &real) == 0 && access(real, X_OK) == 0)
        return TAKE(real);
    else if (job->facts->container && !job->facts->cuda.lent)
        worker_refuse("no-debugger", NULL, "The image has no %s. Install %s in it", path, package);
    else
        worker_refuse("no-debugger", NULL, "The board has no %s. Run 'sudo apt install %s' there", path, package);
    return NULL;
}

void gdb_add_environment(const struct session_job *job, struct strv *environment) {
    strv_format(environment, "LD_PRELOAD=%s", BRIEF(helper_path(SHIM_NAME)));
    strv_format(environment, REQUESTS_VARIABLE "=%s", job->scratch.path);
}
