/* The files that go to the board with a program. Each program of each host has a folder there. Functions that return
 * int give 0, or -1 after saying why. */
#pragma once

#include "base/digest.h"
#include "base/scratch.h"
#include "cli/client/client.h"

struct upload_file {
    char *path; /* on the host */
    char *name; /* in the board's folder */
    off_t size;
    struct digest digest;
};

struct upload {
    const char *remote_program; /* with --remote; else the program is the first file */
    VEC(struct upload_file) files;
    bool has_input;
    struct scratch spool; /* holds standard input that came from a pipe */
    char *folder_name;
    char *folder; /* on the board; null until something was sent */
};

/* Lists the files that the options name. */
int upload_prepare(struct upload *upload, const struct options *options, const char *program);
/* Sends those whose content differs from the board's copy. It may be called again. */
int upload_send(struct upload *upload, struct client *client);
/* Puts the program, its hash, folder, library path and input into a request. */
void upload_describe(const struct upload *upload, json_t *request);
void upload_free(struct upload *upload);
#define AUTO_UPLOAD CLEANUP(upload_free)
