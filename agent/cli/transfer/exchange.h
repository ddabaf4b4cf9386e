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
};

/* 0, or -1. That is after saying why, unless the agent proves too old: then client->without_parcels is set. */
int exchange_run(struct client *client, const struct exchange *exchange);
