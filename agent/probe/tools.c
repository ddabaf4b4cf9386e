#include "probe/tools.h"

#include <string.h>

#include "base/text.h"
#include "probe/rootfs.h"

/* By itself, compute-sanitizer waits 10 s for the first CUDA call and then lets the program run unchecked. Before CUDA
 * 12 it follows no child, and nor does ncu. */
#define SANITIZER(name) \
    { \
        name, "tool.sanitizer", TOOL_DEBUGS, \
            "@/compute-sanitizer/compute-sanitizer|@/bin/compute-sanitizer|@/bin/cuda-memcheck|/usr/bin/" \
            "compute-sanitizer", \
            "--tool|" name, "--error-exitcode|1|--launch-timeout|0|--target-processes|all", NULL, \
            "GPU debugging features are disabled|initialize the mobile debugger interface|Error: Device not " \
            "supported|" \
            "No attachable process found", \
            "cuda-sanitizer-@", "cuda-memcheck-@" \
    }
#define NSYS_IN(folder) \
    folder "/*/bin/nsys|" folder "/*/target-linux-tegra-armv8/nsys|" folder "/*/target-linux-sbsa-armv8/nsys|"

const struct tool tools[TOOL_COUNT] = {
    SANITIZER("memcheck"),
    SANITIZER("racecheck"),
    SANITIZER("initcheck"),
    SANITIZER("synccheck"),
    {"ncu", "tool.profiler", TOOL_NEEDS_ROOT, "/opt/nvidia/nsight-compute/*/ncu|@/bin/ncu|/usr/bin/ncu", "-f|-o|%",
     "--target-processes|all", ".ncu-rep|.ncu-repz", "ERR_NVGPUCTRPERM|==ERROR==", "'nsight-compute-2*'"},
    /* It warns that parts of its work take root, and does the rest. Without its importer it leaves a .qdstrm. */
    {"nsys", "tool.profiler", TOOL_RUNS,
     NSYS_IN("/opt/nvidia/nsight-systems")
         NSYS_IN("/opt/nvidia/nsight-systems-cli") "@/bin/nsys|/usr/local/bin/nsys|/usr/bin/nsys",
     "profile|-f|true|-o|%", NULL, ".nsys-rep|.qdrep|.qdstrm", NULL, "'nsight-systems-2*'"},
    {"nvprof", "tool.profiler", TOOL_NEEDS_ROOT, "@/bin/nvprof", "-f|-o|%.nvprof", NULL, ".nvprof",
     "does not have permission to profile|nvprof is not supported on devices|No profile data collected", NULL,
     "cuda-nvprof-@"},
};

const struct tool *tool_named(const char *name) {
    for (const struct tool *tool = tools; tool < tools + TOOL_COUNT; tool++)
        if (streq(tool->name, name))
            return tool;
    return NULL;
}

static bool is_program(const char *rootfs, const char *path) {
    struct stat status;
    return rootfs_stat(rootfs, path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size &&
           status.st_mode & 0111;
}

static char *find_at(const char *rootfs, const char *place) {
    const char *star = strchr(place, '*');
    AUTO_FREE char *folder = star ? xstrndup(place, (size_t)(star - place)) : NULL;
    AUTO_STRV struct strv names = star ? rootfs_names(rootfs, folder) : (struct strv){0};
    for (size_t i = names.count; i-- > 0;) {
        AUTO_FREE char *path = SWAPPED(place, "*", names.items[i]);
        if (is_program(rootfs, path))
            return TAKE(path);
    }
    return !star && is_program(rootfs, place) ? xstrdup(place) : NULL;
}

char *tool_find(const char *rootfs, const struct tool *tool, const char *toolkit) {
    AUTO_STRV struct strv places = strv_of(tool->places, "|");
    char *found = NULL;
    for (size_t i = 0; i < places.count && !found; i++) {
        AUTO_FREE char *place = SWAPPED(places.items[i], "@", toolkit);
        found = find_at(rootfs, place);
    }
    return found;
}

const char *tool_report_ending(const struct tool *tool, const char *name) {
    const char *dot = strrchr(name, '.');
    AUTO_STRV struct strv endings = strv_of(tool->endings, "|");
    return dot && strv_find(&endings, dot) >= 0 ? dot : NULL;
}
