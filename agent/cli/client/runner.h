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

/* The runner must not move afterwards. */
void runner_start(struct runner *runner, CURL *curl);
void runner_free(struct runner *runner);
