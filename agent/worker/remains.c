#include "remains.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "worker/attach/detach.h"
#include "worker/trees/handover.h"

struct remains *remains_new(void) {
    int ends[2];
    struct remains *remains = mmap(NULL, sizeof *remains, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (remains == MAP_FAILED || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return NULL;
    remains->our_end = ends[0];
    remains->server_end = ends[1];
    return remains;
}

static void remove_litter(struct remains *remains) {
    AUTO_FREE char *parent = path_folder(remains->litter);
    struct stat status;
    /* The target's owner could have made cuda-dbg a link to anywhere. */
    AUTO_CLOSE int folder = open(parent, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    AUTO_FREE char *by_handle = xformat("/proc/self/fd/%d/%s", folder, basename(remains->litter));
    if (folder >= 0 && lstat(by_handle, &status) == 0 && status.st_uid == remains->litter_owner) {
        ACTING acting = act_as_owner(&status);
        folder_remove(by_handle);
    }
    if (remains->own_litter_parent)
        rmdir(parent);
    remains->litter[0] = '\0';
}

void remains_hand_over(struct remains *remains, const struct worker *worker, const char *tree) {
    if (!tree || geteuid() != 0 || worker->container || worker->account.identity.uid == 0)
        return;
    remains->heir = worker->account.identity.uid;
    remains->heir_group = worker->account.identity.gid;
    snprintf(remains->trees[remains->trees[0][0] != 0], PATH_MAX, "%s", tree);
}

void remains_clear(struct remains *remains, const struct backend_fifos *fifos, const struct pastime *pastime) {
    if (remains->ledger.target)
        detach(&remains->ledger,
               &(struct lost_session){remains->server, remains->our_end, remains->server_path, fifos});
    remains->ledger.target = 0;
    descendants_kill_debuggers(remains->watchdog, 0);
    descendants_kill_debuggers(remains->server, remains->child_debugs ? remains->child : 0);
    descendants_end(pastime);
    for (size_t i = 0; i < COUNT(remains->trees); i++) {
        if (remains->trees[i][0])
            handover(remains->trees[i], remains->heir, remains->heir_group);
        remains->trees[i][0] = '\0';
    }
    if (remains->litter[0])
        remove_litter(remains);
}
