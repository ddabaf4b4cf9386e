/* A call whose body and answer are both parcels. */
#pragma once

#include "cli/client/client.h"
#include "parcel/parcel.h"

struct exchange {
    const char *method, *path;
    parcel_producer produce;
    bool (*take)(void *context, const struct frame *frame); /* false stops the transfer */
    void *context;
    struct progress *progress;
    const char *expected; /* as in a call */
};

/* 0, or -1 after saying why. */
int exchange_run(struct client *client, const struct exchange *exchange);
