/* gdb opens a library as soon as it sees it in the list. So the relay reads the whole list first, in as few trips as
 * the server allows, has the sysroot updated, and only then lets gdb read it. */
#pragma once

#include "cli/transfer/sysroot.h"
#include "ends.h"

struct libraries {
    enum { LIST_IDLE, LIST_READING, LIST_FETCHING } state;
    const char *cwd; /* the program's at its start */
    char *annex;
    size_t wanted;        /* of it, by gdb's first request */
    struct buffer theirs; /* as the server gave it */
    struct buffer ours;   /* as gdb reads it, in pieces */
    json_t *located;      /* by address in hex, the files of those with relative names */
    struct strv paths;    /* of those in this list; empty for one that is no file */
    struct strv loaded;   /* those that gdb has had, and that the program has not closed since */
    struct strv fresh;    /* to fetch */
};

/* These take a packet, and are false when it is to be passed on. */
bool libraries_from_gdb(struct libraries *list, struct ends *ends, const struct rsp_item *item);
bool libraries_from_board(struct libraries *list, struct ends *ends, const struct rsp_item *item);
/* Takes the worker's notice of that name. */
void libraries_locate(struct libraries *list, const char *notice);
/* Ends LIST_FETCHING: the sysroot has what it could get of `fresh`. */
void libraries_fetched(struct libraries *list, struct ends *ends, const struct sysroot *sysroot);
void libraries_free(struct libraries *list);
