/* What the agent and a job exchange after the job request: a type byte, a 32-bit big-endian length, the payload. */
#pragma once

#include "base/buffer.h"
#include "base/json.h"

enum frame_type {
    FRAME_CONTAINER = 'I', /* to a worker in a container, before all else: JSON, as in wire/container.h */
    FRAME_SETTINGS = 'S',  /* to the worker: agent.conf, as it was when the agent started */
    FRAME_REQUEST = 'Q',   /* to the worker: JSON */
    FRAME_CONNECT = 'C',   /* to the worker: a debugger has connected */
    FRAME_STOP = 'T',      /* to the worker, last: the session's reason for ending */
    FRAME_DATA = 'D',      /* either way: the debugger's stream, an upload or a bundle */
    FRAME_DONE = 'Z',      /* either way: the upload or bundle is whole */
    FRAME_DENIED = 'N',    /* from the broker: a problem's code, a space, its detail */
    FRAME_PROBLEM = 'P',   /* from the worker: JSON with "code", "detail" and perhaps "checks" */
    FRAME_REPLY = 'R',     /* from the worker: JSON */
    FRAME_OUTPUT = 'O',    /* from the worker: what the program or the server printed */
    FRAME_END = 'E',       /* from the worker: JSON with "reason", "detail" and "exit_code" */

    /* An archive's blocks, and what is in them (see archive/archive.h). */
    BLOCK_RAW = 'r',
    BLOCK_ZSTD = 'z',
    ARCHIVE_ENTRY = 'e',
    ARCHIVE_SIGNATURE = 's',
    ARCHIVE_BYTES = 'b',
    ARCHIVE_REUSE = 'u', /* a 64-bit offset and length */
    ARCHIVE_SEAL = 'h',  /* SHA-256 in hex */
    ARCHIVE_LOOSE = 'o', /* the same, of a file that could now change and keep its stamp */
    ARCHIVE_VOID = 'v',
    ARCHIVE_NOTE = 'n', /* JSON; it ends a list of entries */

    /* A lasting stream (see wire/lasting.h). All but the first start with a place in it, in 64 bits, big-endian. */
    LASTING_DOCUMENT = 'J', /* from the board, first on each connection: the session, as JSON */
    LASTING_DATA = 'd',
    LASTING_ACK = 'A', /* all before that place has come */
    LASTING_END = 'X',

    /* The stream of a session's input and output (see wire/stdio.h). Numbers are decimal text. To the board: */
    STDIO_INPUT = '0',  /* empty at the end */
    STDIO_RESIZE = 'w', /* rows, a space, columns */
    STDIO_SIGNAL = 'k',
    STDIO_CLOSE = 'c',  /* nobody reads this descriptor any more */
    STDIO_FILE = 'f',   /* a piece of the file that was wanted */
    STDIO_ANSWER = 'y', /* that file's time, or 1 for a build; empty for no */
    STDIO_ACK = 'a',    /* either way: so many bytes were taken */
    /* From the board: */
    STDIO_OUTPUT = '1',
    STDIO_ERROR = '2',
    STDIO_ASIDE = '3', /* the program's output, when gdb's is MI */
    STDIO_WANT_FILE = '?',
    STDIO_WANT_BUILD = '!',
    STDIO_EXIT = 'x', /* JSON with "exit_code", and with the "reason" if the session was ended */
};
enum { FRAME_HEADER = 5, FRAME_LIMIT = 2 << 20 };

struct frame {
    int type;
    const char *data;
    size_t length;
};

void frame_add(struct buffer *out, enum frame_type type, const void *data, size_t length);
void frame_add_json(struct buffer *out, enum frame_type type, const json_t *value);
/* Writes a frame to a descriptor, waiting as long as it takes. 0 or a negative errno. */
int frame_write(int fd, enum frame_type type, const void *data, size_t length);
/* Takes a frame from the front: 1, 0 when more must come, or -1 for one past the limit. Its data is good until the
 * buffer next grows. */
int frame_take(struct buffer *in, struct frame *frame);
