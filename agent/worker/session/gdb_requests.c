#include "gdb_requests.h"

#include <limits.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "wire/stdio.h"

int gdb_requests_open(struct gdb_requests *requests, const char *folder) {
    requests->folder = folder;
    requests->asked = json_object();
    requests->listener = listen_at(UNDER(folder, "requests"), SOCK_SEQPACKET);
    return requests->listener < 0 ? requests->listener : 0;
}

int gdb_requests_fd(const struct gdb_requests *requests) {
    return requests->request ? -1 : requests->caller >= 0 ? requests->caller : requests->listener;
}

void gdb_requests_dismiss(struct gdb_requests *requests) {
    closep(&requests->caller);
    replace(&requests->request, NULL);
    buffer_free(&requests->file);
}

/* The build id, if the request is for a debug file that the host has. */
static const char *offered_id(const struct gdb_requests *requests) {
    for (char **id = requests->debug_files ? requests->debug_files->items : NULL; id && *id; id++)
        if (is_word(*id, "") && strlen(*id) > 2 &&
            streq(PATH("/%s", requests->request), PATH(DEBUG_FILES_FOLDER "/.build-id/%.2s/%s.debug", *id, *id + 2)))
            return *id;
    return NULL;
}

void gdb_requests_serve(struct gdb_requests *requests, struct buffer *to_host) {
    char request[PATH_MAX] = "";
    if (requests->caller < 0) {
        requests->caller = accept4(requests->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        return;
    }
    recv(requests->caller, request, sizeof request - 1, 0);
    requests->request = xstrdup(request);
    const char *build_id = request[0] == '/' ? NULL : offered_id(requests);
    if (streq(request, ASK_HELLO) && !requests->greeted) {
        requests->greeted = true;
    } else if (build_id && to_host) {
        frame_add(to_host, STDIO_WANT_BUILD, build_id, strlen(build_id));
    } else if (streq(request, ASK_BUILD) && to_host) {
        /* A new build has new sources. */
        folder_remove(UNDER(requests->folder, "sources"));
        json_object_clear(requests->asked);
        frame_add(to_host, STDIO_WANT_BUILD, NULL, 0);
    } else if (request[0] == '/' && path_is_plain(request + 1) && !json_object_get(requests->asked, request) &&
               to_host) {
        json_object_set_new_nocheck(requests->asked, request, json_true());
        frame_add(to_host, STDIO_WANT_FILE, request, strlen(request));
    } else {
        gdb_requests_dismiss(requests);
    }
}

/* With the host's time, so that gdb warns of a source that is newer than the program just when it would there. */
static void store(const struct gdb_requests *requests, const char *time) {
    AUTO_FREE char *path = xformat("%s/sources%s", requests->folder, requests->request);
    AUTO_DRAFT struct draft draft = DRAFT_NONE;
    if (folder_make(FOLDER_OF(path), 0700) == 0 && draft_open(&draft, path, 0600) == 0 &&
        write_all(draft.fd, requests->file.data, requests->file.length) == 0 &&
        futimens(draft.fd, (struct timespec[]){{.tv_nsec = UTIME_NOW}, {.tv_sec = strtoll(time, NULL, 10)}}) == 0)
        draft_commit(&draft);
}

static bool link_debug_file(const struct gdb_requests *requests, const char *path) {
    AUTO_FREE char *link = path_under(requests->folder, requests->request);
    return folder_make(FOLDER_OF(link), 0700) == 0 && symlink(path, link) == 0;
}

void gdb_requests_take(struct gdb_requests *requests, const struct frame *frame) {
    AUTO_FREE char *answer = frame->type == STDIO_ANSWER ? xstrndup(frame->data, frame->length) : NULL;
    if (!requests->request)
        return;
    if (frame->type == STDIO_FILE && requests->file.length <= STDIO_MAX_FILE)
        buffer_add(&requests->file, frame->data, frame->length);
    if (answer && *answer && requests->request[0] == '/')
        store(requests, answer);
    if (answer && *answer == '/' && offered_id(requests) && !link_debug_file(requests, answer))
        *answer = '\0';
    if (answer && *answer)
        send(requests->caller, "", 1, MSG_NOSIGNAL);
    if (answer)
        gdb_requests_dismiss(requests);
}

int gdb_request_make(const char *request) {
    AUTO_FREE char *path = getenv(REQUESTS_VARIABLE) ? path_under(getenv(REQUESTS_VARIABLE), "requests") : NULL;
    AUTO_CLOSE int fd = path ? connect_to(path, SOCK_SEQPACKET) : -1;
    char yes = 0;
    bool granted = fd >= 0 && write_all(fd, request, strlen(request)) == 0 && read(fd, &yes, 1) == 1;
    if (granted || streq(request, ASK_HELLO))
        return 0;
    /* An error in the hook is the one way to keep gdb from running the old build. */
    AUTO_FREE char *verdict = path ? xformat("%s/refusal", getenv(REQUESTS_VARIABLE)) : NULL;
    return verdict && file_write(verdict, 0600, "not-run-because-the-new-build-was-not-sent\n") < 0;
}
