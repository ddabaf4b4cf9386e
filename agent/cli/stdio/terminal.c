#include "terminal.h"

#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

static struct winsize window(void) {
    struct winsize size = {0};
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0)
        ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    return size;
}

char *terminal_size(void) {
    return xformat("%u %u", window().ws_row, window().ws_col);
}

/* Only then does the order between the two show, and one descriptor on the board keeps it. */
static bool outputs_are_one(void) {
    struct stat out;
    struct stat error;
    return fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &error) == 0 && out.st_dev == error.st_dev &&
           out.st_ino == error.st_ino;
}

void terminal_describe(struct own_terminal *terminal, bool takes_input, bool of_debugger, json_t *request) {
    json_t *terminals = json_array();
    /* A job in the background must leave the terminal alone. */
    terminal->whole = takes_input && isatty(STDOUT_FILENO) && tcgetattr(STDIN_FILENO, &terminal->saved) == 0 &&
                      (tcgetpgrp(STDIN_FILENO) < 0 || tcgetpgrp(STDIN_FILENO) == getpgrp());
    bool are_terminals[] = {terminal->whole, isatty(STDOUT_FILENO) || (of_debugger && !json_get_flag(request, "mi")),
                            isatty(STDERR_FILENO) && (!of_debugger || isatty(STDOUT_FILENO))};
    for (int fd = 0; fd < 3; fd++)
        if (are_terminals[fd])
            json_array_append_new(terminals, json_integer(fd));
    json_object_set_new(request, "terminals", terminals);
    json_object_set_new(request, "merge_stderr", json_boolean(outputs_are_one()));
    bool shown = isatty(STDOUT_FILENO) || (!of_debugger && isatty(STDERR_FILENO));
    json_set_text(request, "term", shown && is_word(getenv("TERM"), "-_.+") ? getenv("TERM") : "dumb");
    if (shown && (terminal->whole || !of_debugger)) {
        json_object_set_new(request, "rows", json_integer(window().ws_row));
        json_object_set_new(request, "columns", json_integer(window().ws_col));
    }
}

void terminal_set_raw(struct own_terminal *terminal, bool raw) {
    struct termios modes = terminal->saved;
    if (!terminal->whole || raw == terminal->is_raw)
        return;
    if (raw)
        cfmakeraw(&modes);
    tcsetattr(STDIN_FILENO, TCSANOW, &modes);
    terminal->is_raw = raw;
}
