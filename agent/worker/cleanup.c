#include "cleanup.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "worker/attach/detach.h"
#include "worker/trees/handover.h"

struct cleanup *cleanup_new(void) {
    int ends[2];
    struct cleanup *cleanup = mmap(NULL, sizeof *cleanup, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (cleanup == MAP_FAILED || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return NULL;
    cleanup->our_end = ends[0];
    cleanup->server_end = ends[1];
    return cleanup;
}

static void remove_server_folder(struct cleanup *cleanup) {
    AUTO_FREE char *parent = path_folder(cleanup->server_folder);
    struct stat status;
    /* The target's owner could have made cuda-dbg a link to anywhere. */
    AUTO_CLOSE int folder = open(parent, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    AUTO_FREE char *by_handle = xformat("/proc/self/fd/%d/%s", folder, basename(cleanup->server_folder));
    if (folder >= 0 && lstat(by_handle, &status) == 0 && status.st_uid == geteuid())
        folder_remove(by_handle);
    if (cleanup->made_its_parent)
        rmdir(parent);
    cleanup->server_folder[0] = '\0';
}

void cleanup_hand_over(struct cleanup *cleanup, const struct worker *worker, const char *tree) {
    if (!tree || worker->privilege != PRIVILEGE_ROOT || worker->account.identity.uid == 0)
        return;
    cleanup->heir = worker->account.identity.uid;
    cleanup->heir_group = worker->account.identity.gid;
    snprintf(cleanup->trees[cleanup->trees[0][0] != 0], PATH_MAX, "%s", tree);
}

void cleanup_run(struct cleanup *cleanup, const struct backend_fifos *fifos, const struct pastime *pastime) {
    if (cleanup->ledger.target)
        detach(&cleanup->ledger,
               &(struct lost_session){cleanup->server, cleanup->our_end, cleanup->server_path, fifos});
    cleanup->ledger.target = 0;
    /* It must not outlive the server and run into a trap. */
    if (detach_holder(cleanup->held, cleanup->server))
        kill(cleanup->held, SIGKILL);
    descendants_kill_debuggers(cleanup->watchdog, 0);
    descendants_kill_debuggers(cleanup->server, cleanup->child_debugs ? cleanup->child : 0);
    descendants_end(pastime);
    for (size_t i = 0; i < COUNT(cleanup->trees); i++) {
        if (cleanup->trees[i][0])
            handover(cleanup->trees[i], cleanup->heir, cleanup->heir_group);
        cleanup->trees[i][0] = '\0';
    }
    if (cleanup->server_folder[0])
        remove_server_folder(cleanup);
}
