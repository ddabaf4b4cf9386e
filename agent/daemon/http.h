/* libmicrohttpd on sd-event. */
#pragma once

#include "agent.h"

struct peer;

/* Takes the plain listener. */
struct http *http_new(struct agent *agent, int listener);
void http_free(struct http *http);
/* Serves a peer whose bytes come through this socket, which is taken in any case. */
bool http_adopt(struct peer *peer, int fd);
/* Runs the library soon. Anything done to it outside its own callbacks needs this. */
void http_wake(struct http *http);
