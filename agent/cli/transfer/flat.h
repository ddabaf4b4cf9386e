/* Uploads to an agent of release 1.0, which has no trees: whole files, one at a time, in one folder with the program at
 * its top. */
#pragma once

#include "base/digest.h"
#include "cli/client/client.h"

struct flat_file {
    char *path; /* on the host */
    char *name; /* in the board's folder */
    off_t size;
    struct digest digest;
};

struct flat {
    bool remote; /* else the program is the first file */
    VEC(struct flat_file) files;
    const char *folder_name;
    char *folder; /* on the board; null until something was sent */
};

/* Sends the files that differ from the board's. It may be called again. 0, or -1 after saying why. */
int flat_send(struct flat *flat, struct client *client, const struct options *options, const char *program,
              const char *input, const char *folder_name);
/* Puts the program, its hash, folder, library path and input into a request. */
void flat_describe(const struct flat *flat, json_t *request);
void flat_free(struct flat *flat);
