/* The link between a gdb and cuda-gdbserver, which runs through us: its state, and the ways to speak to gdb's side. */
#pragma once

#include "child.h"
#include "rsp/dial.h"
#include "rsp/packet.h"
#include "rsp/symbols.h"
#include "worker/attach/gate.h"
#include "worker/attach/interrupt.h"
#include "worker/cleanup.h"

/* Our part in the shortcuts of the command line's relay. */
struct relay_state {
    bool present;       /* it has said so */
    bool full;          /* it takes no more output for now */
    bool reads_ahead;   /* it wants to be told the process's ranges of memory */
    bool owed, waiting; /* the server has not answered the last packet; and the next must wait for that */
    char *ranges;       /* as the relay knows them */
    int64_t next_look_for_reader;

    /* For a long answer of the GPU's, which gdb fetches piece by piece. */
    size_t offset;
    bool verified;    /* gdb has once asked for just the piece that we would have */
    bool ends_in_nul; /* as the requests of cuda-gdb 12 do */
    bool fetching;

    /* For a round of the server's questions about symbols. */
    bool in_round;
    struct symbols answers;
    struct strv asked;
};

struct server_link {
    struct loop *loop;
    struct cleanup *cleanup;
    struct rsp_reader from_gdb, from_server;
    struct buffer to_server;
    struct relay_state relay;

    enum { SERVER_ABSENT, SERVER_STARTING, SERVER_ANSWERS } state;
    bool gone;
    int status;               /* once the server was reaped; else -1 */
    int messages;             /* its standard error */
    struct terminal terminal; /* of the program that it has launched */
    struct buffer last_words; /* the end of what it printed */
    char *detail;             /* why it ended */

    /* For a gdb on the board. That of the host is at the other end of the session's stream. */
    struct stdio *board_gdb;
    struct dial dial;
    struct buffer to_board_gdb;

    /* For a process that was started for the session by something else. What that prints is kept until gdb speaks. */
    bool is_held, keeps_output;
    struct buffer early_output;
    enum { DRIVER_ABSENT, DRIVER_LOADED, DRIVER_STARTED } driver;
    char *advice; /* for the user, when the program ends */

    /* For an attached process. */
    bool has_attached, cpu_only;
    struct gate gate;
    struct interrupt interrupt;
    struct backend_fifos fifos;
};

void link_init(struct server_link *link, struct loop *loop, struct cleanup *cleanup);

/* Frees the buffer. */
void link_send_to_gdb(struct server_link *link, struct buffer *packets);
/* Takes the text, which may be null. */
void link_tell_relay(struct server_link *link, const char *name, char *text);
/* Passes text on to the user. */
void link_add_output(struct server_link *link, const char *data, size_t length, bool from_server);
/* These pass on a piece of what the program, or the server, has printed. False when there was none. */
bool link_read_terminal(struct server_link *link);
bool link_read_messages(struct server_link *link);
/* False while so much is kept that the terminal must wait. */
bool link_has_room(const struct server_link *link);
/* Passes on what was kept, and keeps no more. */
void link_release_output(struct server_link *link);
/* Says it, if there is any. */
void link_give_advice(struct server_link *link);
/* Passes on all that both have printed so far. */
void link_drain(struct server_link *link);
