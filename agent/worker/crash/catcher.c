#include "catcher.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"
#include "follower.h"
#include "wire/stdio.h"
#include "worker/session/launch.h"
#include "worker/session/leader.h"

struct catcher {
    struct driven_gdb gdb;
    struct follower follower;
    int children;        /* tells of SIGCHLD */
    struct blow handled; /* the last fault for which the program had a handler */
    bool stops_it;       /* we have sent that thread SIGSTOP, to see where it is */
};

/* -1 when the text lacks it. */
static int number_in(const char *text, const char *marker) {
    const char *at = after_prefix(strstr(text, marker), marker);
    return at && strspn(at, "0123456789") ? (int)strtol(at, NULL, 10) : -1;
}

static int value_of(struct driven_gdb *gdb, const char *expression) {
    uint64_t number = 0;
    return parse_number(gdb_ask(gdb, "output %s", expression), 255, &number) ? (int)number : -1;
}

/* Leaves out what gdb has said of threads and libraries before. A failed assert() prints no "CUDA Exception". */
static const char *story_of(const char *stop) {
    const char *at = strstr(stop, "CUDA Exception");
    at = at ? at : strstr(stop, "received signal");
    while (at && at > stop && at[-1] != '\n')
        at--;
    return at ? at : stop;
}

/* Lets the program run, and gives what gdb says at its next stop. That may have been at a fork. */
static char *resume(struct catcher *catcher, const char *command, pid_t child) {
    struct held held = {.memory = -1};
    struct signalfd_siginfo info;
    bool holds = child > 0 && tracee_hold_child(child, &held);
    gdb_tell(&catcher->gdb, command);
    if (holds)
        follower_adopt(&held);
    for (struct blow *handled = &catcher->handled;;) {
        while (read(catcher->children, &info, sizeof info) > 0)
            continue;
        int64_t due = follower_serve(&catcher->follower, catcher->gdb.pid);
        if (now_ms() >= handled->due) {
            handled->due = NO_DEADLINE;
            catcher->stops_it |=
                blow_may_be_in_handler(handled) && syscall(SYS_tgkill, handled->pid, handled->thread, SIGSTOP) == 0;
        }
        struct pollfd fds[] = {{catcher->gdb.fd, POLLIN, 0}, {catcher->children, POLLIN, 0}};
        poll(fds, COUNT(fds), poll_timeout(handled->due < due ? handled->due : due));
        if (fds[0].revents && gdb_hear(&catcher->gdb))
            return xstrdup(buffer_text(&catcher->gdb.answer));
    }
}

/* Gives the command with which the program goes on, or null if it has crashed. The blow is then what of. */
static const char *judge_stop(struct catcher *catcher, const char *stop, struct blow *blow) {
    struct driven_gdb *gdb = &catcher->gdb;
    struct blow *handled = &catcher->handled;
    const char *core = catcher->follower.core;
    int thread = number_in(gdb_ask(gdb, "thread"), "LWP ");
    /* The driver aborts a program whose GPU exception is made fatal. */
    bool of_gpu = strstr(stop, "received signal CUDA_EXCEPTION_");
    blow->thread = thread > 0 ? thread : blow->pid;
    blow->number = of_gpu ? SIGABRT : strstr(stop, "received signal") ? value_of(gdb, "$_siginfo.si_signo") : 0;
    if (of_gpu || blow_is_fatal(blow)) {
        autopsy(gdb, blow, story_of(stop), core);
        return NULL;
    }
    /* Our only breakpoint is at _exit(). */
    bool is_ours = blow->number == SIGSTOP && catcher->stops_it;
    bool is_dead = (is_ours || !blow->number) && blow->thread == handled->thread && blow_may_be_in_handler(handled) &&
                   gdb_is_in_handler(gdb);
    catcher->stops_it &= !is_ours;
    if (is_dead)
        autopsy(gdb, handled, BRIEF(blow_headline(handled, is_ours ? HANDLER_IS_STUCK : ", and its handler exits")),
                core);
    if (is_dead)
        *blow = *handled;
    if (is_dead || is_ours)
        return !is_ours ? "continue" : is_dead ? NULL : "signal 0";
    if (blow_is_fault(blow) && !handled->number)
        gdb_ask(gdb, "break _exit");
    if (blow_is_fault(blow))
        *handled = *blow;
    return "continue";
}

static int follow(struct catcher *catcher) {
    struct driven_gdb *gdb = &catcher->gdb;
    AUTO_FREE char *stop = resume(catcher, "run <&7 >&8 2>&9 7<&- 8>&- 9>&-", 0);
    while (!gdb->lost) {
        pid_t child = number_in(stop, "forked process ");
        struct blow blow = {child > 0 ? child : number_in(gdb_ask(gdb, "info inferiors"), " process ")};
        if (blow.pid <= 0) {
            int code = value_of(gdb, "$_exitcode");
            int number = value_of(gdb, "$_exitsignal");
            if (code >= 0 || number > 0)
                return code >= 0 ? code : 128 + number;
            break;
        }
        const char *command = child > 0 ? "continue" : judge_stop(catcher, stop, &blow);
        if (!command) {
            gdb_ask(gdb, "kill");
            return 128 + blow.number;
        }
        replace(&stop, resume(catcher, command, child));
    }
    AUTO_FREE char *reason = spawn_failure(gdb->lost ? spawn_wait(gdb->pid) : 0,
                                           gdb->lost ? &gdb->answer : &(struct buffer){stop, strlen(stop)});
    log_error("the board's debugger %s: %s", gdb->lost ? "has died" : "could not run the program", reason);
    return EXIT_OF_EXEC;
}

int catcher_main(const char *self, const char *gdb, const char *description, const char *program, const char *core) {
    static struct catcher catcher;
    sigset_t signals;
    program_invocation_short_name = "jetson-debug";
    /* Signals to our group are for the program. */
    sigfillset(&signals);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    catcher = (struct catcher){.follower = {gdb, core},
                               .children = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK),
                               .handled.due = NO_DEADLINE};
    bool started = gdb_start(&catcher.gdb, gdb, (const char *[]){program, NULL}, true);
    gdb_ask(&catcher.gdb,
            "set disable-randomization off\nhandle SIGINT nostop noprint pass\nunset environment LINES\n"
            "unset environment COLUMNS\ncatch fork\ncatch vfork\nset exec-wrapper %s " LAUNCH_COMMAND " %s",
            self, description);
    int code = started ? follow(&catcher) : EXIT_OF_EXEC;
    leader_step_down();
    return code;
}
