#include "desk.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "wire/stdio.h"

int desk_open(struct desk *desk, const char *folder) {
    AUTO_FREE char *path = path_under(folder, "desk");
    desk->folder = folder;
    desk->asked = json_object();
    desk->listener = listen_at(path, SOCK_SEQPACKET);
    return desk->listener < 0 ? desk->listener : 0;
}

int desk_fd(const struct desk *desk) {
    return desk->request ? -1 : desk->visitor >= 0 ? desk->visitor : desk->listener;
}

void desk_dismiss(struct desk *desk) {
    closep(&desk->visitor);
    replace(&desk->request, NULL);
    buffer_free(&desk->file);
}

void desk_serve(struct desk *desk, struct buffer *to_host) {
    char request[PATH_MAX] = "";
    if (desk->visitor < 0) {
        desk->visitor = accept4(desk->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        return;
    }
    recv(desk->visitor, request, sizeof request - 1, 0);
    desk->request = xstrdup(request);
    if (streq(request, DESK_HELLO) && !desk->greeted) {
        desk->greeted = true;
    } else if (streq(request, DESK_BUILD) && to_host) {
        /* A new build has new sources. */
        AUTO_FREE char *sources = path_under(desk->folder, "sources");
        folder_remove(sources);
        json_object_clear(desk->asked);
        frame_add(to_host, STDIO_WANT_BUILD, NULL, 0);
    } else if (request[0] == '/' && path_is_plain(request + 1) && !json_object_get(desk->asked, request) && to_host) {
        json_object_set_new_nocheck(desk->asked, request, json_true());
        frame_add(to_host, STDIO_WANT_FILE, request, strlen(request));
    } else {
        desk_dismiss(desk);
    }
}

/* With the host's time, so that gdb warns of a source that is newer than the program just when it would there. */
static void store(const struct desk *desk, const char *time) {
    AUTO_FREE char *path = xformat("%s/sources%s", desk->folder, desk->request);
    AUTO_FREE char *folder = path_folder(path);
    AUTO_DRAFT struct draft draft = DRAFT_NONE;
    if (folder_make(folder, 0700) == 0 && draft_open(&draft, path, 0600) == 0 &&
        write_all(draft.fd, desk->file.data, desk->file.length) == 0 &&
        futimens(draft.fd, (struct timespec[]){{.tv_nsec = UTIME_NOW}, {.tv_sec = strtoll(time, NULL, 10)}}) == 0)
        draft_commit(&draft);
}

void desk_take(struct desk *desk, const struct frame *frame) {
    AUTO_FREE char *answer = frame->type == STDIO_ANSWER ? xstrndup(frame->data, frame->length) : NULL;
    if (!desk->request)
        return;
    if (frame->type == STDIO_FILE && desk->file.length <= STDIO_MAX_FILE)
        buffer_add(&desk->file, frame->data, frame->length);
    if (answer && *answer && desk->request[0] == '/')
        store(desk, answer);
    if (answer && *answer)
        send(desk->visitor, "", 1, MSG_NOSIGNAL);
    if (answer)
        desk_dismiss(desk);
}

void desk_close(struct desk *desk) {
    desk_dismiss(desk);
    closep(&desk->listener);
    json_decref(desk->asked);
}

int desk_ask(const char *request) {
    AUTO_FREE char *path = getenv(DESK_VARIABLE) ? path_under(getenv(DESK_VARIABLE), "desk") : NULL;
    AUTO_CLOSE int fd = path ? connect_to(path, SOCK_SEQPACKET) : -1;
    char yes = 0;
    bool granted = fd >= 0 && write_all(fd, request, strlen(request)) == 0 && read(fd, &yes, 1) == 1;
    if (granted || streq(request, DESK_HELLO))
        return 0;
    /* An error in the hook is the one way to keep gdb from running the old build. */
    AUTO_FREE char *verdict = path ? xformat("%s/refusal", getenv(DESK_VARIABLE)) : NULL;
    return verdict && file_write(verdict, 0600, "not-run-because-the-new-build-was-not-sent\n") < 0;
}
