/* The identity that a job gets: the least that works, and never more than the token allows. */
#pragma once

#include "probe/facts.h"
#include "wire/job.h"

struct grant {
    enum privilege privilege;
    enum privilege ceiling; /* the most that this request could have had */
    struct identity identity;
    bool enters;    /* the worker starts as root, to go into a container */
    char *why_root; /* set when root is needed, whether or not it was granted */
};

/* `rootfs` is the simulated board, or null. */
struct grant grant_decide(const char *rootfs, const struct job_request *request, const struct token *token,
                          const struct account *account);
/* Takes on the identity for good. False, with errno set, when that failed: the caller must then exit. */
bool grant_assume(const struct grant *grant);
