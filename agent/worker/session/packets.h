/* What becomes of each packet between gdb and the server: it is noted, passed on, rewritten, answered or refused. */
#pragma once

#include "link.h"

/* Takes all that gdb has sent, as far as the server is ready for it. */
void packets_from_gdb(struct server_link *link);
void packets_from_server(struct server_link *link, const struct rsp_item *item);
