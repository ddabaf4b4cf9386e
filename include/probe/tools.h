/* NVIDIA's sanitizers and profilers. */
#pragma once

#define TOOL_NAMES "memcheck, racecheck, initcheck, synccheck, ncu, nsys or nvprof"
enum { TOOL_COUNT = 7 };

/* Each list has a | between its items. */
struct tool {
    const char *name, *check;
    enum { TOOL_RUNS, TOOL_DEBUGS, TOOL_NEEDS_ROOT } needs;
    const char *places;                /* @ stands for the toolkit, and * for the newest folder */
    const char *arguments;             /* % stands for the report's path without its ending */
    const char *defaults;              /* options and their values, each of which the user may give instead */
    const char *endings;               /* that its report may have; null when the report is the tool's output */
    const char *refusals;              /* what it prints when it could not do its work, after which it may exit 0 */
    const char *package, *old_package; /* the second is JetPack 4's, if that differs; @ stands for CUDA's release */
};

extern const struct tool tools[TOOL_COUNT];

/* Takes null. */
const struct tool *tool_named(const char *name);
/* Its path inside the rootfs, or null. */
char *tool_find(const char *rootfs, const struct tool *tool, const char *toolkit);
/* Where the ending of one of its reports starts in a file's name, or null. */
const char *tool_report_ending(const struct tool *tool, const char *name);
