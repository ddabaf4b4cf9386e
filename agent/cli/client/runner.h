/* Runs a libcurl handle's transfers, one at a time, on the event loop. It keeps the connection between them. */
#pragma once

#include <curl/curl.h>

#include "loop/watch.h"

struct runner {
    CURLM *multi;
    struct watch timer;
    bool busy;
    CURLcode result; /* of the last */
};

/* The runner must not move afterwards. The handle stays in `multi` once it is done, and so knows its connection. */
void runner_start(struct runner *runner, CURL *curl);
/* Hands over `multi`, with the idle connection in it. */
CURLM *runner_give_up(struct runner *runner);
void runner_free(struct runner *runner);
