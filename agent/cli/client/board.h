/* Paired boards: one file each, $XDG_CONFIG_HOME/jetson-debug/boards/NAME.json. A board is its key, not its address.
 * Functions that return int give 0, or -1 after saying why. */
#pragma once

#include "base/json.h"

struct board {
    char *name, *host;
    unsigned port;
    char *token, *token_id, *pin, *user; /* all null for a host that is not paired */
    char *paired_host, *own_name;        /* where else to look for it; the second may be null */
    char *mark; /* tells this pairing's files on the board from those of other hosts; it outlasts the token */
};

void board_clear(struct board *board);
#define AUTO_BOARD CLEANUP(board_clear)

bool board_name_is_valid(const char *name);
/* Reads HOST, HOST:PORT, an IPv6 address, or [ADDRESS]:PORT. Without a port, the board's stays as it is. */
int board_set_address(struct board *board, const char *text);
/* Takes the token, pin and port from the JSON of `token create`, or of a board's file. False when they are wrong. */
bool board_set_credentials(struct board *board, const json_t *json);

bool board_exists(const char *name);
void board_names(struct strv *names);
int board_load(const char *name, struct board *board);
/* The one that JETSON_DEBUG_BOARD names, or null. */
const char *board_default(void);
/* The named board; with null the default one, or else the only one. */
int board_choose(const char *name, struct board *board);
/* What the board knows this host by. */
char *board_owner(const struct board *board);
int board_save(const struct board *board);
/* The same for one that is paired, and in silence: what it has learnt is not needed for the command at hand. */
void board_update(const struct board *board);
bool board_is_own_name(const char *name);
int board_forget(const char *name);
/* Adds the names of the other boards that were paired at this one's address. */
void board_neighbours(const struct board *board, struct strv *names);

/* Our folder under an XDG variable, or under its default in the home folder. */
char *xdg_folder(const char *variable, const char *fallback);
