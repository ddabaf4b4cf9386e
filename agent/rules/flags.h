/* Cures for a container. Each gives the flags for `docker run`, and the lines for a compose file. */
#pragma once

#include "probe/facts.h"
#include "rules/finding.h"

void advise_flag(struct finding *finding, const char *flag, const char *compose_line);
/* For a container that lacks what NVIDIA's runtime brings. */
void advise_runtime(const struct facts *facts, struct finding *finding);
/* Passes the nodes, with any groups that they take. Either list may be null. */
void advise_nodes(const struct facts *facts, struct finding *finding, const struct strv *paths, const gid_list *groups);
/* Passes a library of the board's driver. */
void advise_mount(const struct facts *facts, struct finding *finding, const char *name, const char *on_board);
