/* Has the board mirror a list of entries. */
#pragma once

#include "cli/client/client.h"
#include "parcel/entry.h"

/* What the tree has that the host has not. */
#define TREE_EXTRAS ".jetson-debug"
#define TREE_INPUT TREE_EXTRAS "/stdin"

struct tree {
    char *name, *run;    /* of the program's tree, and of this run of it */
    const char *program; /* for people to know the tree by */
    const char *input;   /* the host's file for TREE_INPUT */
    bool hold;           /* for a session that is about to start */
    char *path;          /* on the board, once it is there */
    pid_t pid;           /* of a process that is to see the files, which may be in a container; or 0 */
};

/* 0; 1 when a file has changed since it was listed, whose name is then given; or -1 as exchange_run() does. */
int tree_send(struct tree *tree, struct client *client, const entry_list *sorted, char **changed);
void tree_free(struct tree *tree);
