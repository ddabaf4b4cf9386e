/* The table of routes, and the three stages of a request. */
#pragma once

#include "request.h"
#include "wire/job.h"

struct route {
    const char *method;
    const char *path;                        /* a * stands for one part; at the end, ** for all that is left */
    void (*handle)(struct request *request); /* once the body has come */
    enum job_kind job;
    bool needs_token, streams_body;
};

/* When the headers have come. */
void routes_begin(struct request *request);
/* For each piece of the body. False to drop the connection. */
bool routes_take_body(struct request *request, const char *data, size_t length);
void routes_handle(struct request *request);
