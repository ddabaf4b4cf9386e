/* Brings files of the board to the host: only those that have changed, and of those only the changed parts. The answer
 * goes by the order of the request, so the board cannot steer where a file is written. */
#pragma once

#include "archive/entry.h"
#include "base/digest.h"
#include "cli/client/client.h"

struct download_file {
    const char *path;   /* on the board */
    const char *stamp;  /* the board's, of the copy that we have; or null */
    char *copy;         /* where that is, and the file goes */
    const char *basis;  /* a file that is likely to have the same content; null for the copy */
    void *context;      /* the caller's */
    bool changed, done; /* for download.c */
};

struct download {
    struct client *client;
    pid_t pid; /* of a process whose view of the files counts, or 0 */
    bool as_root;
    const char *label;
    VEC(struct download_file) files;
    uint64_t limit; /* of the bytes of content */
    void *context;
    /* Before a file's content. It may change the mode and time. Returns 0, or a negative errno to pass it over. */
    int (*prepare)(void *context, const struct download_file *file, struct entry *entry);
    /* May be null. Once the content has come, gives the path at which it is to be, or null to drop it. */
    char *(*place)(void *context, const struct download_file *file, const struct entry *entry, const char *sha256);
    /* Once for each file that the board answered for. The digest is null unless a new copy is there. */
    void (*finish)(void *context, const struct download_file *file, const struct entry *entry, int error,
                   const struct digest *digest);
};

/* Frees the files. 0, or -1 after saying why. */
int download_run(struct download *download);
/* The same where each file is simply wanted, with no more rights than the mask has. It sets the callbacks. */
int download_all(struct download download, mode_t mask);

struct listing {
    char *name_in_tree; /* empty outside a tree */
    entry_list entries; /* sorted, by names below the path. The first is the path's own, whose name is empty */
};

/* As wire/tree.h describes. 0, or -1 after saying why. */
int download_list(struct client *client, const char *path, bool as_root, struct listing *listing);
void listing_free(struct listing *listing);
#define AUTO_LISTING CLEANUP(listing_free)
