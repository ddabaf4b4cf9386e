/* A session's stream, on a connection that it has to itself. */
#pragma once

#include "client.h"

struct tunnel {
    CURL *curl;
    CURLM *multi; /* owns a connection that was a client's */
    int fd;
};

/* Takes over the client's connection if that is still open, which saves a handshake. Returns 0, or -1 after saying why.
 * What came behind the reply's header is left in `in`. */
int tunnel_open(struct tunnel *tunnel, struct client *client, const char *path, const char *protocol,
                struct buffer *in);
void tunnel_close(struct tunnel *tunnel);
/* Both return false once the connection is gone. Neither waits. */
bool tunnel_send(struct tunnel *tunnel, struct buffer *out);
bool tunnel_receive(struct tunnel *tunnel, struct buffer *in);
