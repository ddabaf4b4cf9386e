#include "board.h"

#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

#include "base/memory.h"

static bool file_holds(const char *path, const char *word) {
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    char text[1024] = "";
    return fd >= 0 && read(fd, text, sizeof text - 1) > 0 && strstr(text, word);
}

int board_sm(void) {
    return file_holds("/etc/nv_boot_control.conf", "TEGRA_CHIPID 0x21") ? 53 : 87;
}

bool board_may_open(const char *node) {
    char path[64];
    snprintf(path, sizeof path, board_sm() == 53 ? "/dev/nvhost-%s-gpu" : "/dev/nvgpu/igpu0/%s", node);
    AUTO_CLOSE int fd = open(path, O_RDWR | O_CLOEXEC);
    return fd >= 0;
}

bool board_has_watchdog(void) {
    glob_t names;
    bool found = false;
    if (board_sm() != 53 || glob("/proc/[0-9]*/comm", 0, NULL, &names) != 0)
        return false;
    for (size_t i = 0; i < names.gl_pathc; i++)
        found |= file_holds(names.gl_pathv[i], "Xorg");
    globfree(&names);
    return found;
}

bool board_has_quirk(const char *word) {
    return file_holds("/etc/simulated-gpu", word);
}
