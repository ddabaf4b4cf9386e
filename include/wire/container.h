/* How a job gets into a container. Three programs take part.
 *
 * jetson-debug-enter is root. It asks the engine, and starts a worker that stays outside. To that it sends a
 * FRAME_CONTAINER with the "engine"'s answer, the OCI "config", and the flags "own_ids" and "beside". That worker
 * answers with a plan, by which the job's worker is started inside. It then sends the job the same frame, with the
 * "board"'s facts and the job's own "command" added, and from there on passes frames between job and agent. */
#pragma once

#include <linux/filter.h>

/* Where a job has the board's toolkits and our own programs, and the files that were sent for the container. */
#define DOOR "/dev/mqueue/jetson-debug"
#define LENT_FOLDER DOOR "/board"
#define STORE_FOLDER DOOR "/files"

/* The containers' stores on the board. Only root may enter it, so that what a container's root makes there is of no use
 * to an account of the board. Each has a folder for each account, a link "config" to its OCI config, and this file with
 * the "version", the container's "name", and the "uid" of its first process. */
#define STORES "/var/cache/jetson-debug"
#define STORE_ABOUT "container.json"
enum { STORE_VERSION = 2 };

struct entry_plan {
    /* Each of these holds strings with a NUL after each, and ends with an empty one. */
    char lent[65536]; /* in pairs: a path of the board, and its place below LENT_FOLDER */
    char command[8192];
    unsigned short filter_length; /* 0 without a seccomp profile */
    struct sock_filter filter[BPF_MAXINSNS];
};
