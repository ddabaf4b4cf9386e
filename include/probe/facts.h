/* Everything that a verdict is made from. The probes do all the I/O; the rules see only this. */
#pragma once

#include "auth/privilege.h"
#include "base/config.h"
#include "probe/account.h"
#include "probe/container.h"
#include "probe/cuda.h"
#include "probe/gpu.h"
#include "probe/system.h"
#include "probe/tools.h"

/* Whom the report is about. */
struct subject {
    char *user; /* null for the anonymous account of a public report, which then names nobody */
    struct identity identity;
    bool via_agent;
    bool is_service;        /* an account that nobody logs in to */
    enum privilege ceiling; /* the most that the agent may add */
    bool has_login;
    struct identity login; /* what the subject's present login really holds */
    pid_t process;         /* not 0 when the subject is a running process, the target of an attach */
    char *tmpdir, *library_path;
    char *view; /* the rootfs in which its TMPDIR lies, if not in the board's: a service can have a /tmp of its own */
};

/* The user who starts cuda-gdb by hand: the named one, else whoever called sudo, else this process. False when the
 * named one does not exist. */
bool subject_by_hand(const char *rootfs, const char *user, struct subject *subject);
struct subject subject_of_session(const struct account *account, enum privilege ceiling);
struct subject subject_anonymous(void);
void subject_free(struct subject *subject);

struct id_name {
    bool group;
    unsigned id;
    char *name;
};

struct facts {
    bool simulated;                          /* read from a rootfs other than "/" */
    const struct container_facts *container; /* null unless that was entered from the board */
    struct subject subject;
    struct board_facts board;
    struct gpu_facts gpu;
    struct cuda_facts cuda;
    struct path_facts libcuda_file, server_file; /* zeroed when there is none */
    struct system_facts system;
    char *tools[TOOL_COUNT];        /* the path of each, or null */
    VEC(struct id_name) names;      /* of the owners of the files above */
    gid_t debug_group, video_group; /* or NO_GROUP */
};

struct facts_query {
    const char *rootfs;
    const struct config *config;
    struct version toolkit;
    bool execute;
    const struct container_facts *container; /* from inside one; it must outlive the facts */
};

/* Takes over the subject. */
struct facts *facts_probe(const struct facts_query *query, struct subject subject);
/* Looks at the nodes again. */
void facts_probe_gpu(const char *rootfs, struct facts *facts);
void facts_free(struct facts *facts);
DEFINE_CLEANUP(struct facts *, facts_free)
#define AUTO_FACTS CLEANUP(facts_freep)

/* Null when the id has no name, or none that this report may show. */
const char *facts_name(const struct facts *facts, bool group, unsigned id);
/* The name, else the number. */
char *facts_label(const struct facts *facts, bool group, unsigned id);
