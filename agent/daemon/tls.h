/* TLS in front of libmicrohttpd. HTTP Upgrade over the library's own TLS stalls in the releases that JetPack has, so
 * we decrypt each connection ourselves and give the library a socketpair. */
#pragma once

#include "agent.h"

struct tls_front;

/* Takes the listener. */
struct tls_server *tls_server_new(struct agent *agent, int listener);
void tls_server_free(struct tls_server *server);
/* Closes the connection, and releases its peer. */
void tls_front_free(struct tls_front *front);
