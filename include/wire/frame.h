/* What the agent and a job exchange after the job request: a type byte, a 32-bit big-endian length, the payload. */
#pragma once

#include "base/buffer.h"

enum frame_type {
    FRAME_SETTINGS = 'S', /* to the worker, first: agent.conf, as it was when the agent started */
    FRAME_REQUEST = 'Q',  /* to the worker: JSON */
    FRAME_CONNECT = 'C',  /* to the worker: a debugger has connected */
    FRAME_DATA = 'D',     /* either way: the debugger's stream, an upload or a bundle */
    FRAME_DONE = 'Z',     /* either way: the upload or bundle is whole */
    FRAME_DENIED = 'N',   /* from the broker: a problem's code, a space, its detail */
    FRAME_PROBLEM = 'P',  /* from the worker: JSON with "code", "detail" and perhaps "checks" */
    FRAME_REPLY = 'R',    /* from the worker: JSON */
    FRAME_OUTPUT = 'O',   /* from the worker: what the program or the server printed */
    FRAME_END = 'E',      /* from the worker: JSON with "reason", "detail" and "exit_code" */
};
enum { FRAME_HEADER = 5, FRAME_LIMIT = 2 << 20 };

struct frame {
    int type;
    const char *data;
    size_t length;
};

void frame_add(struct buffer *out, enum frame_type type, const void *data, size_t length);
/* Writes a frame to a descriptor, waiting as long as it takes. 0 or a negative errno. */
int frame_write(int fd, enum frame_type type, const void *data, size_t length);
/* Takes a frame from the front: 1, 0 when more must come, or -1 for one past the limit. Its data is good until the
 * buffer next grows. */
int frame_take(struct buffer *in, struct frame *frame);
