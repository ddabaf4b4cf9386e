/* A session's lasting stream, on a connection that it has to itself. */
#pragma once

#include "client.h"
#include "wire/lasting.h"

struct tunnel {
    enum tunnel_state {
        TUNNEL_NEW,
        TUNNEL_OPEN,
        TUNNEL_LOST, /* it may be opened again */
        TUNNEL_OVER,
    } state;
    struct lasting stream;
    CURL *curl;
    CURLM *multi; /* owns the connection */
    int fd;
    struct buffer in, out; /* the frames */
    struct watch watch;
};

/* Makes the call as an upgrade. It takes over the client's connection if that is still open, which saves a handshake.
 * Gives the session's document, or else returns as client_finish() does. The state is TUNNEL_LOST if the board may have
 * got the call. */
json_t *tunnel_open(struct tunnel *tunnel, struct client *client, const struct call *call, const char *protocol,
                    char **error);
/* Tells the board that we have left, if that can be done at once. */
void tunnel_close(struct tunnel *tunnel);
/* None of these waits. The first takes all that it is given, unless too much is still on its way. */
void tunnel_send(struct tunnel *tunnel, struct buffer *out);
void tunnel_receive(struct tunnel *tunnel, struct buffer *in);
/* Has the callback called when there is something to receive, or room to send. Call it after either. */
void tunnel_watch(struct tunnel *tunnel, bool reads, watch_callback notify, void *owner);
