#include "lifeline.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/io.h"
#include "base/log.h"
#include "base/spawn.h"
#include "base/text.h"
#include "wire/stdio.h"

enum { ATTEMPT_SECONDS = 4, PAUSE_MS = 500 };

/* It is no child of ours, and has another name and process group, so that what kills us spares it. */
void lifeline_guard(void *owner) {
    struct lifeline *lifeline = owner;
    int ends[2];
    char dismissed = 0;
    if (lifeline->guard || pipe2(ends, O_CLOEXEC) < 0)
        return;
    pid_t pid = fork();
    if (pid == 0 && setsid() >= 0 && fork() == 0) {
        int nothing = open("/dev/null", O_RDWR);
        prctl(PR_SET_NAME, "hang-up");
        dup2(ends[0], STDIN_FILENO);
        dup2(nothing, STDOUT_FILENO);
        dup2(nothing, STDERR_FILENO);
        close_from(STDERR_FILENO + 1);
        reset_signals();
        if (chdir("/") == 0 && read(STDIN_FILENO, &dismissed, 1) == 0)
            execl("/proc/self/exe", "jetson-debug", HANG_UP_COMMAND, lifeline->board, lifeline->id, NULL);
    }
    if (pid == 0)
        _exit(0);
    if (pid > 0)
        spawn_wait(pid);
    close(ends[0]);
    lifeline->guard = ends[1];
}

void lifeline_release(struct lifeline *lifeline, bool is_over) {
    watch_cancel(&lifeline->idle);
    if (lifeline->guard && is_over)
        write_all(lifeline->guard, "", 1);
    if (lifeline->guard)
        close(lifeline->guard);
    lifeline->guard = 0;
}

int lifeline_hang_up(const char *board, const char *id) {
    AUTO_CLIENT struct client client = {0};
    AUTO_FREE char *path = xformat("/sessions/%s?hang_up=1", id);
    AUTO_JSON json_t *done =
        board_load(board, &client.board) < 0 ? NULL : client_call(&client, &(struct call){"DELETE", path});
    return done ? 0 : -1;
}

json_t *lifeline_connect(const struct lifeline *lifeline, struct tunnel *tunnel, struct client *client, char **error) {
    AUTO_FREE char *path = xformat("/sessions/%s/%s", lifeline->id, lifeline->of_gdb ? "gdb" : "stdio");
    return tunnel_open(tunnel, client, &(struct call){.path = path, .seconds = ATTEMPT_SECONDS},
                       lifeline->of_gdb ? "gdb-remote" : STDIO_PROTOCOL, error);
}

static void say(const struct lifeline *lifeline, struct own_terminal *terminal, char *text) {
    if (terminal)
        terminal_set_raw(terminal, false);
    if (lifeline->speaks)
        log_warning("%s", text);
    if (terminal)
        terminal_set_raw(terminal, true);
    free(text);
}

/* The client's own connection is as dead as ours was. Any answer but the stream is a refusal for good. */
void lifeline_mend(struct lifeline *lifeline, struct tunnel *tunnel, struct client *client,
                   struct own_terminal *terminal) {
    AUTO_FREE char *error = NULL;
    int64_t start = now_ms();
    if (!lifeline->lost_at)
        say(lifeline, terminal,
            xformat("the link to %s is lost. Connecting again, for up to %u s; %s", lifeline->board, lifeline->seconds,
                    terminal && terminal->whole ? "~. at the start of a line gives up"
                    : lifeline->of_gdb          ? "while gdb waits, Ctrl-C twice gives up"
                                                : "Ctrl-C three times gives up"));
    lifeline->lost_at = lifeline->lost_at ? lifeline->lost_at : start;
    client_disconnect(client);
    json_decref(lifeline_connect(lifeline, tunnel, client, &error));
    if (tunnel->state == TUNNEL_OPEN) {
        say(lifeline, terminal, xformat("the link to %s is back", lifeline->board));
        lifeline->lost_at = 0;
    } else if (client->status || now_ms() - lifeline->lost_at >= (int64_t)lifeline->seconds * 1000) {
        tunnel_close(tunnel);
    } else if (start - lifeline->lost_at > PAUSE_MS) {
        loop_await(-1, start + PAUSE_MS);
    } else {
        loop_await(-1, start + (start - lifeline->lost_at) / 2);
    }
}
