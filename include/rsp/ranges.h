/* The parts of a process's memory that the relay may read ahead of gdb. As text: a letter, start, -, end, in hex. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum range_kind {
    RANGE_OTHER,
    RANGE_CONSTANT = 'c', /* a private, read-only mapping of a file: no device and no other process writes there */
    RANGE_STACK = 's',
};

struct range {
    uint64_t start, end;
    enum range_kind kind;
};

struct ranges {
    struct range *items;
    size_t count;
};

/* From the text of /proc/PID/maps. */
char *ranges_describe(const char *maps);
void ranges_parse(struct ranges *ranges, const char *text);
/* Of the one that holds all of this. */
enum range_kind ranges_kind(const struct ranges *ranges, struct range wanted);
