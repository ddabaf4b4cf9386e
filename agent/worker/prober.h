/* A report starts the toolkits' servers, which must not get at the key or the tokens. So under systemd the reports
 * are made by a service with an account of its own. */
#pragma once

/* Serves the socket that systemd gave as standard input. It returns only in a child, for each connection, with that as
 * its standard input. */
void prober_serve(void);
