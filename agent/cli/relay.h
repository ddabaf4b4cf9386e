/* Stands between gdb and the board. It prints the program's output, keeps the sysroot ahead of gdb, and saves the
 * round trips of repeated symbol rounds. It caches no memory, and passes on untouched whatever else it sees. */
#pragma once

#include "rsp/symbols.h"
#include "rsp/tracker.h"
#include "sysroot.h"
#include "tunnel.h"
#include "upload.h"

struct relay {
    int gdb_in, gdb_out;
    int output;       /* where the program's output goes */
    bool interactive; /* our terminal's lines may go to the program */
    bool passive;     /* --no-relay */
    struct tunnel tunnel;
    struct sysroot *sysroot;
    struct upload *upload; /* sent again before each further run; may be null */
    const char *cwd;       /* the program's, for libraries with relative names */

    struct rsp_reader from_gdb, from_board;
    struct tracker tracker;
    bool gdb_gone, board_gone, program_reads;

    struct buffer library_list; /* the whole document, which gdb reads in pieces */

    struct strv known_names; /* all that this board's server has ever asked for */
    struct strv asked;       /* in the round under way */
    struct symbols last_round;
    bool settled; /* a round with the last one's answers would teach the server nothing */
};

/* Until either side is gone. */
void relay_run(struct relay *relay);
void relay_free(struct relay *relay);

/* Tells gdb each second that we are alive, until stopped. Nothing else may write to it meanwhile. */
pid_t keepalive_start(int gdb_out);
void keepalive_stop(pid_t pid);

/* For the relay's parts. The senders free the buffer. The others wait for a packet, and are false if none will come. */
void relay_send_to_gdb(struct relay *relay, struct buffer *packets);
void relay_send_to_board(struct relay *relay, struct buffer *packets);
void relay_pass_to_gdb(struct relay *relay, const struct rsp_item *item);
void relay_pass_to_board(struct relay *relay, const struct rsp_item *item);
bool relay_await_gdb(struct relay *relay, struct rsp_item *item);
bool relay_await_board(struct relay *relay, struct rsp_item *item);

/* gdb has sent "qXfer:libraries-svr4:read:" and then this. False when it is to be passed on. */
bool relay_library_list(struct relay *relay, const char *request);
/* gdb has sent "qSymbol::". */
void relay_symbol_round(struct relay *relay);
/* gdb has sent any other packet. */
void relay_symbols_note(struct relay *relay, const struct rsp_item *item);
void relay_symbols_load(struct relay *relay);
