#include "rsp/dial.h"

#include <errno.h>
#include <sys/socket.h>

#include "base/io.h"
#include "base/path.h"

int dial_open(struct dial *dial, bool unix_sockets, const char *folder) {
    AUTO_FREE char *path = folder && unix_sockets ? path_under(folder, "gdb") : NULL;
    int ends[2];
    /* A unix socket is faster than gdb's pipe, which it reads a character at a time. */
    if (path && (dial->listener = listen_at(path, SOCK_STREAM)) >= 0) {
        dial->command = xformat("target extended-remote %s", path);
        return 0;
    }
    dial->listener = -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    dial->ours = ends[0];
    dial->theirs = ends[1];
    /* Each cat ends the other, so that both gdb and we see an end. */
    dial->command = xstrdup("target extended-remote | /bin/sh -c '(cat <&3; kill 0) & cat >&3; kill 0'");
    return 0;
}

void dial_accept(struct dial *dial) {
    dial->ours = accept4(dial->listener, NULL, NULL, SOCK_CLOEXEC);
    closep(&dial->listener);
}

void dial_close(struct dial *dial) {
    closep(&dial->listener);
    closep(&dial->ours);
    closep(&dial->theirs);
    replace(&dial->command, NULL);
}
