/* libmicrohttpd on our loop. */
#pragma once

#include <microhttpd.h>

#include "peer.h"

#if MHD_VERSION >= 0x00097002
typedef enum MHD_Result mhd_result;
#else
typedef int mhd_result;
#endif

struct http {
    struct peers *peers;
    /* The library's own callback, which sets the peer's request; and what ends such a request. */
    MHD_AccessHandlerCallback serve;
    watch_callback abandon;
    void (*finish)(struct request *request);
    void *owner;

    struct MHD_Daemon *daemon;
    struct watch ready, soon, timeout;
};

/* Takes the plain listener. */
bool http_start(struct http *http, int listener);
void http_stop(struct http *http);
/* Serves a peer whose bytes come through this socket, which is taken in any case. */
bool http_adopt(struct peer *peer, struct http *http, int fd);
/* Runs the library soon. Anything done to it outside its own callbacks needs this. */
void http_wake(struct http *http);
/* Null when the client has left. */
struct peer *http_peer(struct MHD_Connection *connection);
