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
    long seconds;         /* of silence to bear; 0 for the usual */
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
    bool can_wait, must_wait; /* the caller bears a full board; the last call met one, and said nothing */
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

/* A new handle for the board, without its headers. */
CURL *client_handle(const struct board *board, const char *path);
/* What a failed transfer means, and what to do about it. */
char *client_trouble(const struct board *board, CURL *curl, CURLcode result);
