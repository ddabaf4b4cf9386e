#include "runner.h"

#include <string.h>

#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"

struct runner_socket {
    struct runner *runner;
    curl_socket_t fd;
    struct watch watch;
    LIST_ENTRY(runner_socket) entry;
};

static void act(struct runner *runner, curl_socket_t fd) {
    int left = 0;
    curl_multi_socket_action(runner->multi, fd, 0, &left);
    const CURLMsg *done = curl_multi_info_read(runner->multi, &left);
    if (done) {
        runner->result = done->data.result;
        runner->busy = false;
    }
}

static void on_ready(void *owner) {
    const struct runner_socket *socket = owner;
    act(socket->runner, socket->fd);
}

static void on_time(void *owner) {
    act(owner, CURL_SOCKET_TIMEOUT);
}

static void drop_socket(struct runner_socket *socket) {
    watch_cancel(&socket->watch);
    LIST_REMOVE(socket, entry);
    free(socket);
}

static int set_socket(UNUSED CURL *curl, curl_socket_t fd, int wanted, void *owner, UNUSED void *known) {
    struct runner *runner = owner;
    struct runner_socket *socket = LIST_FIRST(&runner->sockets);
    while (socket && socket->fd != fd)
        socket = LIST_NEXT(socket, entry);
    if (socket)
        drop_socket(socket);
    if (wanted == CURL_POLL_REMOVE)
        return 0;
    socket = xzalloc(sizeof *socket);
    *socket = (struct runner_socket){.runner = runner, .fd = fd};
    LIST_INSERT_HEAD(&runner->sockets, socket, entry);
    uint32_t events = (wanted & CURL_POLL_IN ? EPOLLIN : 0) | (wanted & CURL_POLL_OUT ? EPOLLOUT : 0);
    return watch_fd(&socket->watch, fd, events, on_ready, socket) < 0 ? -1 : 0;
}

static int set_timer(UNUSED CURLM *multi, long milliseconds, void *owner) {
    struct runner *runner = owner;
    watch_cancel(&runner->timer);
    if (milliseconds >= 0)
        watch_time(&runner->timer, milliseconds, on_time, runner);
    return 0;
}

static int on_socket(UNUSED void *context, curl_socket_t fd, UNUSED curlsocktype purpose) {
    tune_tcp(fd, SILENT_SECONDS);
    return CURL_SOCKOPT_OK;
}

void runner_aim(CURL *curl, const struct board *board, const char *path) {
    size_t bare = strcspn(board->host, "%");
    AUTO_FREE char *host = strchr(board->host, ':')
                               ? xformat("[%.*s%s%s]", (int)bare, board->host, board->host[bare] ? "%25" : "",
                                         board->host + bare + (board->host[bare] != 0))
                               : xstrdup(board->host);
    curl_easy_setopt(curl, CURLOPT_URL, PATH("%s://%s:%u%s", board->pin ? "https" : "http", host, board->port, path));
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_SOCKOPTFUNCTION, on_socket);
    /* The pin is the whole check: no authority signs a board's key, and its clock may be wrong. */
    curl_easy_setopt(curl, CURLOPT_SSL_VERIFYPEER, 0L);
    curl_easy_setopt(curl, CURLOPT_SSL_VERIFYHOST, 0L);
    curl_easy_setopt(curl, CURLOPT_CAINFO, NULL);
    curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    if (board->pin && curl_easy_setopt(curl, CURLOPT_PINNEDPUBLICKEY, board->pin) != CURLE_OK) {
        log_error("this libcurl cannot pin keys, so it cannot tell the board from an impostor");
        exit(2);
    }
}

void runner_start(struct runner *runner, CURL *curl) {
    if (!runner->multi)
        runner->multi = curl_multi_init();
    curl_multi_setopt(runner->multi, CURLMOPT_SOCKETFUNCTION, set_socket);
    curl_multi_setopt(runner->multi, CURLMOPT_SOCKETDATA, runner);
    curl_multi_setopt(runner->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(runner->multi, CURLMOPT_TIMERDATA, runner);
    runner->result = CURLE_FAILED_INIT;
    runner->busy = curl_multi_add_handle(runner->multi, curl) == CURLM_OK;
}

/* Newer releases of libcurl have a socket watched while they close it, even within curl_multi_cleanup(). */
CURLM *runner_give_up(struct runner *runner) {
    curl_multi_setopt(runner->multi, CURLMOPT_SOCKETFUNCTION, NULL);
    curl_multi_setopt(runner->multi, CURLMOPT_TIMERFUNCTION, NULL);
    watch_cancel(&runner->timer);
    for (struct runner_socket *socket = LIST_FIRST(&runner->sockets), *next = NULL; socket; socket = next) {
        next = LIST_NEXT(socket, entry);
        drop_socket(socket);
    }
    return TAKE(runner->multi);
}

void runner_free(struct runner *runner) {
    curl_multi_cleanup(runner_give_up(runner));
}
