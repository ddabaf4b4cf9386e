/* Calls to a board's agent: over TLS with the pinned key when it is paired, else in clear and without a token. */
#pragma once

#include "base/buffer.h"
#include "board.h"
#include "cli/console.h"
#include "runner.h"
#include "wire/job.h"

/* For a board that may work for minutes before it answers. */
enum { PATIENT_SECONDS = 150 };
/* For one that is ending a session. */
enum { ENDING_SECONDS = 2 * ENDING_MS / 1000 + 5 };

struct call {
    const char *method; /* null: GET */
    const char *path;
    const json_t *json;
    struct progress *progress; /* is ended with the call */
    curl_read_callback source; /* of a body whose size is not known; it gets the context */
    /* Takes a successful answer's body in place of the JSON reader. False stops the transfer. */
    bool (*sink)(void *context, const char *data, size_t length);
    void *context;
    const char *expected; /* the code of a refusal that the caller deals with, so that nothing is said */
    bool connects_only;
    bool repeats; /* the caller makes it again if the link breaks, so that nothing is said */
    long seconds; /* of silence to bear; 0 for the usual */
};

struct client {
    struct board board;
    const char *container; /* in which every call is to take place, or null */
    CURL *curl;
    struct runner runner;
    struct curl_slist *headers;
    struct call call;
    struct buffer body;
    bool refused_as_expected; /* at the last call */
    bool must_repeat;
    bool can_wait, must_wait; /* the caller bears a full board; the last call met one, and said nothing */
    long status;              /* of the last answer; 0 if none came */
    unsigned breaks;          /* of the link, in calls that were then made again */
    long api;                 /* of the agent that answered last; 0 if it did not say */
};

/* A paired board of that name, else the host; board_choose() takes only the first. 0, or -1 after saying why. */
int client_open_any(struct client *client, const char *name);
/* The paired board that the options mean, and their container. */
int client_open(struct client *client, const struct options *options);
void client_close(struct client *client);
#define AUTO_CLIENT CLEANUP(client_close)

/* Returns the answer, an empty object if it has no JSON; or null after saying why, and what to do. */
json_t *client_call(struct client *client, const struct call *call);

/* The "code" or "detail" of the last refusal; null if the board gave none. */
char *client_refusal(const struct client *client, const char *member);

/* The two halves of client_call(), for calls in parallel. On failure *error is set in place of a message. */
void client_begin(struct client *client, const struct call *call);
json_t *client_finish(struct client *client, char **error);

/* Says why a call has failed, unless that was expected. */
void client_complain(struct client *client, const char *error);
/* The next call takes a new connection. */
void client_disconnect(struct client *client);

/* For a call that is made without libcurl. The first gives its body, if it has one. */
char *client_prepare(struct client *client, const struct call *call);
void client_take_header(struct client *client, const char *line);
