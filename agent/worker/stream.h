/* A running session: moves packets between the agent and the server, and collects what is printed. */
#pragma once

#include "job.h"
#include "rsp/packet.h"
#include "rsp/symbols.h"
#include "terminal.h"

struct stream {
    struct job *job;
    int signals;
    int messages; /* the server's standard error */
    struct terminal terminal;
    struct rsp_reader from_gdb, from_server;
    struct buffer to_agent, to_server;
    struct buffer last_words; /* the end of what was printed, to say why a start failed */
    const char *end_reason;
    bool connected;
    enum { SERVER_ABSENT, SERVER_STARTING, SERVER_ANSWERS } server;

    /* For our own relay. */
    bool relayed;
    int64_t next_look_for_reader;
    bool in_round;
    struct symbols answers;
    struct strv asked;
};

void stream_open(struct stream *stream, struct job *job);
void stream_close(struct stream *stream);
/* Starts the server with these arguments, and waits until it answers. Null, or an allocated reason why it did not. */
char *stream_start_server(struct stream *stream, char *const *argv, char *const *environment, const char *folder,
                          pid_t target);
/* Waits for something to happen, and deals with it. False once the session is over. */
bool stream_turn(struct stream *stream, int64_t deadline);
void stream_add_output(struct stream *stream, const char *data, size_t length);
/* Clears up, and tells the agent how the session ended. */
void stream_finish(struct stream *stream);
