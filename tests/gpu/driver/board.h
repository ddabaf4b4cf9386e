/* The board that the driver finds itself on, and what it may do there. Only the search for a display server
 * allocates memory. */
#pragma once

#include <stdbool.h>

/* 53 on a TX1 or Nano, else 87. */
int board_sm(void);
/* Opens a node, "ctrl" or "dbg", with the program's own rights. */
bool board_may_open(const char *node);
/* A display server runs on a GPU that cannot preempt. */
bool board_has_watchdog(void);
/* Whether /etc/simulated-gpu has this word. */
bool board_has_quirk(const char *word);
