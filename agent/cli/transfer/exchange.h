/* A call whose body and answer are both archives. */
#pragma once

#include "archive/archive.h"
#include "cli/client/client.h"

struct exchange {
    const char *method, *path;
    archive_producer produce;
    bool (*take)(void *context, const struct frame *frame); /* false stops the transfer */
    void *context;
    struct progress *progress;
    const char *expected; /* as in a call */
};

/* 0, or -1 after saying why. Nothing is said where the client's `must_repeat` is then set. */
int exchange_run(struct client *client, const struct exchange *exchange);
