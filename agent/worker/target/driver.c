#include "driver.h"

#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "elf/exports.h"

static const char *const names[DRIVER_SYMBOLS] = {[DRIVER_ATTACH] = "cudbgApiAttach",
                                                  [DRIVER_DETACH] = "cudbgApiDetach",
                                                  [DRIVER_CALLS_DEBUGGER] = "cudbgIpcFlag",
                                                  [DRIVER_INITIALIZED] = "cudbgDebuggerInitialized",
                                                  [DRIVER_NEEDS_CLEANUP] = "cudbgResumeForAttachDetach",
                                                  [DRIVER_CAPABILITIES] = "cudbgDebuggerCapabilities",
                                                  [DRIVER_SUSPENDED_DEVICES] = "cudbgDetachSuspendedDevicesMask"};

/* Its path, or null. A file's first line in the map is where it starts. */
static char *find_library(pid_t pid, uint64_t *start) {
    AUTO_FREE char *path = xformat("/proc/%d/maps", pid);
    AUTO_BUFFER struct buffer map = {0};
    file_read(path, 64 << 20, &map);
    AUTO_STRV struct strv lines = strv_of(map.data, "\n");
    STRV_FOREACH(line, lines) {
        const char *file = strchr(*line, '/');
        if (file && after_prefix(basename(file), "libcuda.so")) {
            *start = strtoull(*line, NULL, 16);
            return xstrdup(file);
        }
    }
    return NULL;
}

bool driver_is_loaded(pid_t pid) {
    uint64_t start = 0;
    AUTO_FREE char *library = find_library(pid, &start);
    return library != NULL;
}

/* The addresses of another build would wreck the process. The first page has the layout and the build id. */
static int open_if_loaded(const char *path, int memory, uint64_t start) {
    char stored[4096];
    char loaded[sizeof stored];
    AUTO_CLOSE int fd = file_open(path, NULL);
    return fd >= 0 && pread(fd, stored, sizeof stored, 0) == sizeof stored &&
                   pread(memory, loaded, sizeof loaded, (off_t)start) == sizeof loaded &&
                   memcmp(stored, loaded, sizeof stored) == 0
               ? take_fd(&fd)
               : -1;
}

struct driver driver_open(const struct ledger *ledger) {
    struct driver driver = {.memory = ledger_open_memory(ledger)};
    uint64_t start = 0;
    AUTO_FREE char *library = find_library(ledger->target, &start);
    if (!library)
        return driver;
    /* The map has the path as the process sees it if it has mounts of its own, and as we see it in a mere chroot. */
    AUTO_FREE char *theirs = xformat("/proc/%d/root%s", ledger->target, library);
    AUTO_CLOSE int fd = open_if_loaded(theirs, driver.memory, start);
    if (fd >= 0 || (fd = open_if_loaded(library, driver.memory, start)) >= 0)
        exports_find(fd, names, DRIVER_SYMBOLS, driver.addresses);
    for (size_t i = 0; i < DRIVER_SYMBOLS; i++)
        driver.addresses[i] += driver.addresses[i] ? start : 0;
    return driver;
}

void driver_close(struct driver *driver) {
    closep(&driver->memory);
}

uint32_t driver_get(const struct driver *driver, enum driver_symbol variable) {
    uint32_t value = 0;
    off_t address = (off_t)driver->addresses[variable];
    return address && pread(driver->memory, &value, sizeof value, address) == sizeof value ? value : 0;
}

bool driver_clear(const struct driver *driver, enum driver_symbol variable) {
    uint32_t zero = 0;
    off_t address = (off_t)driver->addresses[variable];
    return address && pwrite(driver->memory, &zero, sizeof zero, address) == sizeof zero;
}
