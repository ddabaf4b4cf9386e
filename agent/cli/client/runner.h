/* Runs a libcurl handle's transfers, one at a time, on the event loop. It keeps the connection between them. */
#pragma once

#include <curl/curl.h>
#include <sys/queue.h>

#include "board.h"
#include "loop/watch.h"

enum { CONNECT_SECONDS = 8, SILENT_SECONDS = 30 };

struct runner {
    CURLM *multi;
    struct watch timer;
    LIST_HEAD(, runner_socket) sockets;
    bool busy;
    CURLcode result; /* of the last */
};

/* Points a handle at a board, which it knows by its pin alone. */
void runner_aim(CURL *curl, const struct board *board, const char *path);
/* The runner must not move afterwards. The handle stays in `multi` once it is done, and so knows its connection. */
void runner_start(struct runner *runner, CURL *curl);
/* Hands over `multi`, with the idle connection in it. */
CURLM *runner_give_up(struct runner *runner);
void runner_free(struct runner *runner);
