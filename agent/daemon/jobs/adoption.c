/* Finds the detached jobs that an earlier agent has started, as wire/detached.h tells. */
#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/io.h"
#include "base/text.h"
#include "session.h"
#include "wire/detached.h"

/* Anyone can take such a name, but the kernel says who has. */
static void adopt(struct sessions *sessions, struct jobs *jobs, const char *name, const char *rest) {
    AUTO_CLOSE int fd = connect_to(name, SOCK_STREAM | SOCK_NONBLOCK);
    AUTO_FREE char *token_id = xstrndup(rest, TOKEN_ID_LENGTH);
    struct ucred maker;
    struct token token;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &maker, &(socklen_t){sizeof maker}) < 0 ||
        (maker.uid != 0 && maker.uid != geteuid()))
        return;
    if (token_load(jobs->setup->state, token_id, &token) == 0)
        session_adopt(sessions, jobs, &token, take_fd(&fd));
    else
        frame_write(fd, FRAME_STOP, "revoked", strlen("revoked"));
}

static bool any_is_starting(const struct sessions *sessions) {
    const struct session *session = NULL;
    TAILQ_FOREACH(session, &sessions->all, entry)
        if (session->state == SESSION_STARTING)
            return true;
    return false;
}

void sessions_adopt(struct sessions *sessions, struct jobs *jobs) {
    enum { PATIENCE_MS = 2000 };
    AUTO_FREE char *prefix = detached_prefix(jobs->setup->state);
    AUTO_FREE char *table = file_text("/proc/net/unix");
    AUTO_STRV struct strv names = {0};
    FOREACH_IN(word, strv_of(table, " \n"))
        if (after_prefix(word, prefix))
            strv_add_unique(&names, word);
    STRV_FOREACH(name, names)
        adopt(sessions, jobs, *name, *name + strlen(prefix));
    for (int64_t deadline = now_ms() + PATIENCE_MS; any_is_starting(sessions) && now_ms() < deadline;)
        loop_await(-1, now_ms() + 1);
}
