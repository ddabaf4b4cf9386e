#include "driver.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "elf/exports.h"

static const char *const names[DRIVER_SYMBOLS] = {[DRIVER_ATTACH] = "cudbgApiAttach",
                                                  [DRIVER_DETACH] = "cudbgApiDetach",
                                                  [DRIVER_CALLS_DEBUGGER] = "cudbgIpcFlag",
                                                  [DRIVER_INITIALIZED] = "cudbgDebuggerInitialized",
                                                  [DRIVER_NEEDS_CLEANUP] = "cudbgResumeForAttachDetach",
                                                  [DRIVER_CAPABILITIES] = "cudbgDebuggerCapabilities",
                                                  [DRIVER_SUSPENDED_DEVICES] = "cudbgDetachSuspendedDevicesMask",
                                                  [DRIVER_SESSION] = "cudbgSessionId"};

/* Its path, or null. A file's first line in the map is where it starts. */
static char *find_library(pid_t pid, uint64_t *start) {
    AUTO_BUFFER struct buffer map = {0};
    file_read(PATH("/proc/%d/maps", pid), 64 << 20, &map);
    FOREACH_IN(line, strv_of(map.data, "\n")) {
        const char *file = strchr(line, '/');
        if (file && after_prefix(basename(file), "libcuda.so")) {
            *start = strtoull(line, NULL, 16);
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

/* -1 if it is not loaded, or no longer there. */
static int open_library(pid_t pid, uint64_t *start) {
    AUTO_FREE char *library = find_library(pid, start);
    AUTO_CLOSE int memory = library ? open(PATH("/proc/%d/mem", pid), O_RDONLY | O_CLOEXEC) : -1;
    if (memory < 0)
        return -1;
    /* The map has the path as the process sees it if it has mounts of its own, and as we see it in a mere chroot. A
     * package that was installed again has put the same file there. */
    AUTO_FREE char *ours = SWAPPED(library, " (deleted)", "");
    int fd = open_if_loaded(PATH("/proc/%d/root%s", pid, ours), memory, *start);
    return fd >= 0 ? fd : open_if_loaded(ours, memory, *start);
}

bool driver_is_replaced(pid_t pid) {
    uint64_t start = 0;
    AUTO_CLOSE int fd = open_library(pid, &start);
    return start && fd < 0;
}

static void find_addresses(pid_t pid, uint64_t addresses[DRIVER_SYMBOLS]) {
    uint64_t start = 0;
    uint64_t offsets[DRIVER_SYMBOLS] = {0};
    AUTO_CLOSE int fd = open_library(pid, &start);
    if (fd < 0)
        return;
    exports_find(fd, names, DRIVER_SYMBOLS, offsets);
    for (size_t i = 0; i < DRIVER_SYMBOLS; i++)
        addresses[i] = offsets[i] ? start + offsets[i] : 0;
}

void driver_locate(struct ledger *ledger) {
    find_addresses(ledger->target, ledger->driver);
}

bool driver_finish_start(pid_t pid) {
    CLEANUP(driver_close) struct driver driver = {.memory = open(PATH("/proc/%d/mem", pid), O_RDWR | O_CLOEXEC)};
    find_addresses(pid, driver.addresses);
    return driver_get(&driver, DRIVER_SESSION) && driver.addresses[DRIVER_CALLS_DEBUGGER] &&
           pwrite(driver.memory, "\1", 1, (off_t)driver.addresses[DRIVER_CALLS_DEBUGGER]) == 1;
}

struct driver driver_open(struct ledger *ledger) {
    struct driver driver = {.memory = ledger_open_memory(ledger)};
    driver_locate(ledger);
    if (driver_is_loaded(ledger->target))
        memcpy(driver.addresses, ledger->driver, sizeof driver.addresses);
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
