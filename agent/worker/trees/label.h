/* A tree's slot.json. It has the "owner", which stands for one host, that "host" by name, the "project", the first
 * "program", the "size" of what was sent, and when it was "used". The folder of a report or core has a label too, with
 * that file's name as "report". Version 1 has no owner. */
#pragma once

#include "base/json.h"

#define LABEL_NAME "slot.json"

/* Never null. Without a label, or with one that is damaged, it is empty. */
json_t *label_read(const char *tree);
/* 0 or a negative errno. */
int label_write(const char *tree, const json_t *label);
/* Makes it the owner's, in today's version, and used now. */
void label_renew(json_t *label, const char *owner);
/* Whether release 1.1 wrote it. */
bool label_is_old(const json_t *label);
