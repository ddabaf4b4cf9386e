/* The memory in a core, read without unpacking it to the board's disk. A read backwards starts from the top again. */
#pragma once

#include <elf.h>

#include "archive/unpack.h"
#include "worker/stack/snapshot.h"

enum { DUMP_BLOCK = 256 * 1024, DUMP_BLOCKS_KEPT = 16 };

struct dump {
    struct unpacker stream;
    struct dump_block {
        uint64_t number;
        size_t length;
        char data[DUMP_BLOCK];
    } * blocks;
    uint64_t blocks_read, next_block;
    unsigned rewinds;
    VEC(Elf64_Phdr) segments;
    uint64_t size;             /* that it ought to have */
    struct thread_copy thread; /* the one that crashed */
};

/* The stream must be set. False unless it is a core of this processor with a thread in it. */
bool dump_open(struct dump *dump);
void dump_close(struct dump *dump);
/* Whether the process had memory there that went into the core. */
bool dump_has(const struct dump *dump, uint64_t address);
bool dump_read(void *dump, uint64_t address, void *data, size_t length);
bool dump_is_whole(struct dump *dump);
