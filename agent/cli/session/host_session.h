/* A session as the host has it: what run, attach, pipe and exec share. Functions that return int give 0, or -1 after
 * saying why. */
#pragma once

#include "cli/client/tunnel.h"
#include "cli/transfer/debug_files.h"
#include "cli/transfer/results.h"
#include "cli/transfer/sysroot.h"
#include "cli/transfer/upload.h"
#include "lifeline.h"

struct host_session {
    const struct options *options;
    bool attaches;
    struct client client;
    struct upload upload;
    struct sysroot sysroot;
    struct debug_files debug_files;
    struct results results;
    char *id;
    struct lifeline lifeline;
    json_t *document; /* the board's answer */
    bool holds;       /* the board keeps the session until we let go */
    bool ended;
    bool is_over; /* the board has not been asked, is known to have ended it, or is to keep it */
    bool cut_off; /* the results cannot be fetched now */
};

/* Chooses the board. */
int host_session_open(struct host_session *session, const struct options *options, bool attaches);
/* Sends the files, or finds the process, and gives the request that all kinds of session start from. Null after saying
 * why. It may be called again. */
json_t *host_session_prepare(struct host_session *session, bool sends_symbols);
/* Through either of the session's clients. A refusal with the expected code is not reported. A tunnel, which may be
 * null, is opened by the same call if nothing has to be done in between. */
int host_session_start(struct host_session *session, struct client *client, json_t *request, const char *expected,
                       struct tunnel *tunnel);
/* Whether what is debugged is the interpreter of a script that was sent. */
bool host_session_runs_script(const struct host_session *session);
/* The name of the container that the started session is in, or null. */
const char *host_session_container(const struct host_session *session);
/* Turns that client's connection into the session's stream. */
int host_session_connect(struct host_session *session, struct client *client, struct tunnel *tunnel);
/* For a tunnel that was lost: as lifeline_mend(). */
void host_session_mend(struct host_session *session, struct tunnel *tunnel, struct own_terminal *terminal);
/* Brings back what --fetch names. Returns as results_fetch() does. */
int host_session_fetch(struct host_session *session);
/* Says why the session was ended. The detail may be null. */
void host_session_tell_end(const struct host_session *session, const char *reason, const char *detail);
/* Returns once the board has cleared up. If the end was unexpected, says why it came. */
void host_session_end(struct host_session *session, bool unexpected);
void host_session_close(struct host_session *session);
#define AUTO_SESSION CLEANUP(host_session_close)
