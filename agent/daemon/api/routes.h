/* The table of routes, and the stages of a request: its headers, its body, its answer. */
#pragma once

#include "request.h"

struct route {
    const char *method;
    const char *path;                        /* a * stands for one part; at the end, ** for all that is left */
    void (*handle)(struct request *request); /* once the body has come */
    enum { ANYONE, TOKEN_HOLDER } access;
    enum job_kind kind;
    void (*begin)(struct request *request); /* before a body of any size, which goes straight to the job */
};
/* Ends with a null method. */
extern const struct route routes[];

/* api->jobs.setup must be set. Takes the plain listener. False, with errno set, on failure; it must then be closed. */
bool api_open(struct api *api, struct peers *peers, int listener);
void api_close(struct api *api);
