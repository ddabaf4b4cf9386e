/* The files that go to the board with a program. Functions that return int
 * give 0, or -1 after saying why. */
#pragma once

#include "ctest.h"
#include "manifest.h"
#include "tree.h"

struct upload {
    const struct options *options;
    const char *program; /* as it was typed */
    bool remote;
    FILE *spool;              /* a nameless copy of input that came from a pipe */
    char *input, *input_name; /* the file, and its name in the tree */
    struct ctest ctest;
    struct tree tree;
    struct manifest manifest;
    entry_list sorted;
    char *sent_program;       /* its path in the tree */
    struct strv code;         /* its physical path and those of its libraries */
    struct strv library_path; /* in the tree */
    bool takes_debug_files;
    struct strv debug_files; /* those that the board's gdb has asked for */
};

/* The program may be null. With `hold`, the tree is kept for the session that follows. */
int upload_prepare(struct upload *upload, const struct options *options, const char *program, bool hold);
/* Brings the board up to date. It may be called again. */
int upload_send(struct upload *upload, struct client *client);
/* Whether the run starts in the board's copy of the project. */
bool upload_sends_files(const struct options *options);
/* Whether the program or one of its libraries has changed since. */
bool upload_is_outdated(const struct upload *upload);

/* Puts the program, its tree, folder, library path and input into a request. */
void upload_describe(const struct upload *upload, json_t *request);
/* The board's path for an absolute one of the host, whether or not it was sent. Null if nothing was. */
char *upload_locate(const struct upload *upload, const char *path);
/* The reverse, for the program and its libraries alone; else null. The upload may be null. */
const char *upload_original(const struct upload *upload, const char *board_path);
/* An argument in which each absolute path into what was sent, alone, after a = or in a list with colons, has become the
 * board's. */
char *upload_translate(const struct upload *upload, const char *argument);

void upload_free(struct upload *upload);
#define AUTO_UPLOAD CLEANUP(upload_free)
