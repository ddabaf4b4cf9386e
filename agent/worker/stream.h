/* A running session: moves packets between the agent and the server, and collects what is printed. With a
 * child on the board, the agent's stream is that child's input and output, and the packets, if any, are from it. */
#pragma once

#include "ahead.h"
#include "base/spawn.h"
#include "rsp/dial.h"
#include "rsp/packet.h"
#include "rsp/symbols.h"
#include "worker.h"
#include "worker/stdio/child.h"
#include "worker/target/gate.h"
#include "worker/target/interrupt.h"
#include "worker/target/remains.h"
#include "worker/target/terminal.h"

#define CHILD_EXITED "child-exited"

struct stream {
    struct worker *worker;
    int signals;
    int messages; /* the server's standard error */
    struct terminal terminal;
    struct rsp_reader from_gdb, from_server;
    struct buffer to_agent, to_server;
    struct buffer last_words; /* the end of what the server printed, to say why it ended */
    int server_status;        /* once it was reaped; else -1 */
    char *detail;             /* why it ended */
    const char *end_reason;
    char *stop_reason; /* the agent's, if it gave one */
    bool connected, agent_gone, server_gone, told_to_end;
    enum { SERVER_ABSENT, SERVER_STARTING, SERVER_ANSWERS } server;

    /* For a child on the board. */
    struct stdio *stdio;
    struct dial dial;
    struct buffer to_board_gdb;

    /* For an attached process. */
    bool has_attached, cpu_only;
    struct gate gate;
    struct interrupt interrupt;
    struct backend_fifos fifos;

    /* For our own relay. */
    bool relayed, held;
    struct ahead ahead;
    int64_t next_look_for_reader;
    bool in_round;
    struct symbols answers;
    struct strv asked;
};

void stream_init(struct stream *stream, struct worker *worker);
/* From now on the signals that end a job end the session in good order. */
void stream_open(struct stream *stream);
void stream_close(struct stream *stream);
/* Starts the server with that command and those surroundings, and waits until it answers. If not, `detail` says why. */
bool stream_start_server(struct stream *stream, struct spawn how, pid_t target);
/* Waits for something to happen, and deals with it. It goes on carrying output after the session is over. */
void stream_pump(struct stream *stream, int64_t deadline);
/* The same while the session lasts. False once it is over. */
bool stream_turn(struct stream *stream, int64_t deadline);
/* Reads what the program and the server have printed so far. */
void stream_drain(struct stream *stream);
/* Ends the session, as if the server had given this reason. */
void stream_give_up(struct stream *stream, const char *detail);
/* Sets `detail` from the last words of a server that has ended. */
void stream_explain_server(struct stream *stream);
