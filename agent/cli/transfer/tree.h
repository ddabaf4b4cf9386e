/* The project's tree on the board, which all of this host's runs of the project share. Functions that return int give
 * 0, or -1 after saying why. */
#pragma once

#include "cli/client/client.h"
#include "manifest.h"

/* What the tree has that the host has not. */
#define TREE_EXTRAS ".jetson-debug"

struct tree {
    const struct options *options;
    char *run;
    const char *program; /* for people to know the tree by */
    const char *input;   /* the host's file for the entry of this name */
    const char *input_name;
    bool hold;  /* for a session that is about to start */
    char *path; /* on the board, once it is there */
    pid_t pid;  /* of a process that is to see the files, which may be in a container; or 0 */
    int lock;
    enum { TREE_UNLOCKED, TREE_SHARED, TREE_EXCLUSIVE } locked;
};

struct tree tree_make(const struct options *options);
void tree_free(struct tree *tree);

/* This host's commands take turns to move content, so that eight runs at once send a file only once, and none lists a
 * result that another has fetched and not yet reported. */
void tree_lock(struct tree *tree, const struct client *client, bool exclusive);
void tree_unlock(struct tree *tree);

enum {
    TREE_CHANGED = 1, /* a file has changed since it was listed */
    TREE_AGAIN,       /* another run came first, so the files must be listed anew */
};
/* The caller has the lock. Gives 0, -1 or one of those; with the first, also the file's name. */
int tree_send(struct tree *tree, struct client *client, const struct manifest *manifest, const entry_list *sorted,
              char **changed);
/* Sets the path if the board has the tree. */
int tree_look(struct tree *tree, struct client *client);
/* Tells the board which results the host now has. */
int tree_report_fetched(struct tree *tree, struct client *client, const entry_list *sorted);
