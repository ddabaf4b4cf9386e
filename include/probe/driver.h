/* The driver's libraries, as the loader would find them; and any other library that a log says is missing. */
#pragma once

#include "elf/image.h"
#include "probe/board.h"

struct driver_facts {
    char *libcuda; /* null if there is none */
    enum {
        LIBCUDA_SOUND,
        LIBCUDA_UNLISTED,
        LIBCUDA_NOT_ELF,
        LIBCUDA_GARBLED,
        LIBCUDA_EMPTY,
        LIBCUDA_STUB,
        LIBCUDA_MISFIT
    } state;
    const char *misfit; /* what it was built for instead */
    char *entry;        /* for a stub or a misfit, the variable or file that makes the loader look there; or null */
    char *unlinked;     /* with no libcuda, the file to which that name should lead; or null */
    bool packaged;      /* with no libcuda, its package is installed all the same */
    struct strv lacks;  /* of the libraries that it loads */
    char *backend;
};

struct driver_facts driver_probe(const char *rootfs, const char *library_path, const struct board_facts *board);
void driver_free(struct driver_facts *driver);
/* An image that is run without NVIDIA's runtime has empty files where the driver would be mounted. They do not count.
 */
bool driver_has_file(const char *rootfs, const char *folder, const char *name);
/* What a libcuda is for, if not for this board's GPU; else null. The path has no links in it. */
const char *driver_misfit(const char *resolved, const struct image *image, const struct board_facts *board);
const char *driver_file_misfit(const char *rootfs, const char *path, const struct board_facts *board);

struct library_facts {
    const char *name;
    char *path; /* of a file of that name, or null */
    bool found; /* by the loader */
    bool empty;
    struct strv others; /* the paths of its other versions */
};

struct library_facts library_probe(const char *rootfs, const char *library_path, const char *name);
void library_free(struct library_facts *library);
