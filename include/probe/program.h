/* A program and the libraries that it would load at its start. */
#pragma once

#include "elf/image.h"

struct program_file {
    struct image image;
    bool own;          /* the user's, not the system's or NVIDIA's: only these files' device code is read */
    char *resolved;    /* for one of NVIDIA's, its path without links; else null */
    struct strv rpath; /* its DT_RPATH folders, then those of the files that brought it in */
};

struct program_facts {
    VEC(struct program_file) files; /* the program, then its libraries */
    unsigned board_machine;         /* 0 when unknown */
    struct strv missing;            /* why the loader would give up, a line for each cause */
    bool needs_newer_system;        /* among those is a symbol version */
    bool launching;
    int execute_error; /* a negative errno: this process may not run it */
    enum { COPY_NOT_COMPARED, COPY_SAME, COPY_DIFFERS } copy;
};

struct program_query {
    const char *rootfs; /* where the libraries are; the program itself is always a path of this machine */
    const char *path;
    const char *cwd, *library_path;
    bool jetson;
    bool launching; /* we are about to run it ourselves */
    const char *sha256;
    const char *opens; /* a library to count as one that it needs, or null */
    /* To learn only which libraries the run paths lead to: says whether to go on into one. May be null. */
    bool (*follows)(void *context, const struct image *needer, const char *name, const char *path);
    void *context;
};

struct program_facts program_probe(const struct program_query *query);
void program_free(struct program_facts *program);
#define AUTO_PROGRAM CLEANUP(program_free)
const struct image *program_image(const struct program_facts *program);

bool is_system_path(const char *path);
/* Whether a library is the user's, going by its path and name. */
bool program_file_is_own(const char *path);
/* The same for one that is in the user's project, where only a copy of NVIDIA's driver or toolkit is not. */
bool project_file_is_own(const char *name_in_project);
/* A script's first line after the #!, or without one the usual interpreter for its ending. Null for any other file. */
char *script_interpreter(const char *path);
/* Null, or why a shell would misread the script. */
char *script_fault(const char *path);
