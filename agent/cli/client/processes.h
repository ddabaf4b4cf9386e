/* The board's processes. */
#pragma once

#include "client.h"

/* The one that goes by a name, a script's name or a unit's. 0, or -1 after saying why and listing the candidates. */
int processes_find(struct client *client, const char *name, uint64_t *pid);
void processes_print(FILE *to, const json_t *processes);
/* If the board has a unit of that name with no process, a sentence about it; else null. */
char *processes_unit_news(struct client *client, const char *name);
