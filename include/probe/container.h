/* What a job that has entered a container knows beside what it finds there. */
#pragma once

#include "base/strv.h"
#include "probe/cuda.h"
#include "probe/system.h"

/* Where such a job has the board's toolkits and our own programs, and the files that were sent for the container. */
#define DOOR "/dev/mqueue/jetson-debug"
#define LENT_FOLDER DOOR "/board"
#define STORE_FOLDER DOOR "/files"

struct container_facts {
    char *name, *id, *image;
    pid_t init;          /* its first process, by the board's pid */
    char *cwd, *preload; /* its processes' folder, and their LD_PRELOAD or null */
    char *tmpdir;        /* their TMPDIR, or null */
    bool podman;
    bool nvidia_runtime, asks_for_gpu; /* the second is by NVIDIA_VISIBLE_DEVICES */
    bool own_ids;                      /* it has a user namespace */
    /* The job needs more rights than the container has, so it stays among the lent files and starts nothing of the
     * image's. Then this is the rootfs of the container's files; else null. */
    char *seen_at;
    struct strv servers; /* for each of the board's toolkits, its server as the job reaches it; empty for none */
    char *configured;    /* the same for the `gdbserver` setting, which goes first; or null */
    bool may_trace, may_profile, has_shell;
};

/* From the board: whether a process is one of its own. */
bool container_has(const struct container_facts *container, pid_t pid);
/* Adds the facts that only a trial from inside gives. */
void container_probe_rights(struct container_facts *container);
/* These put what the board showed from outside in place of what a container hides. They take from `outside`. */
void container_mend_board(struct board_facts *board, struct board_facts *outside);
void container_mend_system(struct system_facts *system, struct system_facts *outside);
/* Of the board's toolkits that have a debugger: that of this release, else the newest. Null when there is none. */
const struct toolkit *container_lender(const struct container_facts *container, const struct cuda_facts *outside,
                                       struct version release);
void container_facts_free(struct container_facts *container);
