/* A session's debugger stream, on a connection of its own. */
#pragma once

#include "client.h"

struct tunnel {
    CURL *curl;
    int fd;
};

/* Returns 0, or -1 after saying why. What came behind the reply's header is left in `in`. */
int tunnel_open(struct tunnel *tunnel, const struct board *board, const char *session, struct buffer *in);
void tunnel_close(struct tunnel *tunnel);
/* Both return false once the connection is gone. Neither waits. */
bool tunnel_send(struct tunnel *tunnel, struct buffer *out);
bool tunnel_receive(struct tunnel *tunnel, struct buffer *in);
