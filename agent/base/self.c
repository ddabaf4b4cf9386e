#include "base/self.h"

#include <unistd.h>

static struct strv command;

void self_add_command(struct strv *argv) {
    if (command.count)
        strv_extend(argv, command.items);
    else
        strv_format(argv, "/proc/%d/exe", getpid());
}

char *self_command(void) {
    AUTO_STRV struct strv words = {0};
    self_add_command(&words);
    return strv_join(&words, " ");
}

void self_starts_as(struct strv words) {
    command = words;
}
