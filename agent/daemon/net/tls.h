/* TLS in front of libmicrohttpd. HTTP Upgrade over the library's own TLS stalls in the releases that JetPack has, so
 * we decrypt each connection ourselves and give the library a socketpair. */
#pragma once

#include "http.h"

/* Takes the listener. */
struct tls_server *tls_server_new(const char *state, struct http *http, int listener);
/* Under systemd, those who call from now on wait for the next agent. */
void tls_server_stop_accepting(struct tls_server *server);
/* After the HTTP side has stopped. */
void tls_server_free(struct tls_server *server);
