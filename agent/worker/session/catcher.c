#include "catcher.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"
#include "core.h"
#include "launch.h"
#include "leader.h"
#include "probe/process.h"
#include "wire/stdio.h"

#define DONE "\n@jetson-debug-done\n"
enum { FIRST_PASSED = 7, ANSWER_LIMIT = 1 << 20 };

struct catcher {
    int gdb;
    pid_t pid;
    struct buffer answer;
    bool lost;
};

/* What gdb printed for the command. */
static const char *ask(struct catcher *catcher, const char *format, ...) PRINTF(2);
static const char *ask(struct catcher *catcher, const char *format, ...) {
    AUTO_FREE char *command = FORMATTED(format);
    AUTO_FREE char *lines = xformat("%s\necho \\n@jetson-debug-done\\n\n", command);
    struct buffer *answer = &catcher->answer;
    buffer_clear(answer);
    catcher->lost = catcher->lost || write_all(catcher->gdb, lines, strlen(lines)) < 0;
    while (!catcher->lost &&
           (answer->length < strlen(DONE) || !streq(answer->data + answer->length - strlen(DONE), DONE))) {
        buffer_drop(answer, answer->length - min_size(answer->length, ANSWER_LIMIT));
        catcher->lost = buffer_read(answer, catcher->gdb) <= 0;
    }
    if (!catcher->lost)
        answer->data[answer->length -= strlen(DONE)] = '\0';
    return buffer_text(answer);
}

/* -1 when it has no value. */
static int value_of(struct catcher *catcher, const char *expression) {
    uint64_t number = 0;
    return parse_number(ask(catcher, "output %s", expression), 255, &number) ? (int)number : -1;
}

static bool has_signal(const char *status, const char *label, int number) {
    const char *mask = after_prefix(strstr(status, label), label);
    return mask && strtoull(mask, NULL, 16) >> (number - 1) & 1;
}

/* Whether the kernel would dump core for it. A handler that raises it again brings us here once more. */
static bool is_fatal(pid_t pid, int number) {
    AUTO_FREE char *status = process_file(pid, "status");
    return status && crash_signal_name(number) && !has_signal(status, "\nSigCgt:", number) &&
           !has_signal(status, "\nSigIgn:", number);
}

char *catcher_pin(const char *core, const char *path, bool replaced) {
    AUTO_FREE char *real = realpath(path, NULL);
    const char *name = real ? real : path;
    AUTO_FREE char *copy = xformat("%s/%.32s", FOLDER_OF(core), digest_of(name, strlen(name)).hex);
    return access(copy, F_OK) == 0 || (!replaced && link(name, copy) == 0) ? TAKE(copy) : NULL;
}

/* False for a file that has been replaced and was not pinned. The core is better off without it than with another
 * build. */
static bool add_copy(json_t *note, const char *core, const char *maps, const char *path) {
    AUTO_FREE char *real = realpath(path, NULL);
    AUTO_FREE char *mark = xformat(" %s (deleted)\n", real ? real : path);
    AUTO_FREE char *store = path_folder(FOLDER_OF(core));
    bool replaced = !real || strstr(maps, mark);
    AUTO_FREE char *copy = path_below(path, store) ? catcher_pin(core, path, replaced) : NULL;
    if (copy && is_utf8(path))
        json_set_text(json_object_get(note, "copies"), path, copy);
    return copy || !replaced;
}

static void write_note(struct catcher *catcher, pid_t pid, const char *core) {
    AUTO_FREE char *target = path_of_symlink(PATH("/proc/%d/exe", pid));
    AUTO_FREE char *program = SWAPPED(target ? target : "/", " (deleted)", "");
    AUTO_FREE char *path = path_under(FOLDER_OF(core), CATCHER_NOTE);
    AUTO_JSON json_t *note = json_pack("{sos[]s{}}", "program", json_text(program), "libraries", "copies");
    AUTO_BUFFER struct buffer map = {0};
    file_read(PATH("/proc/%d/maps", pid), 64 << 20, &map);
    add_copy(note, core, buffer_text(&map), program);
    FOREACH_IN(line, strv_of(ask(catcher, "info sharedlibrary"), "\n")) {
        const char *library = after_prefix(line, "0x") ? after_prefix(strstr(line, " /"), " ") : NULL;
        if (library && add_copy(note, core, buffer_text(&map), library))
            json_array_append_new(json_object_get(note, "libraries"), json_text(library));
    }
    json_write_file(path, note);
}

/* gdb says that it has saved a core even when some of its writes failed. */
static bool write_core(struct catcher *catcher, pid_t pid, const char *core) {
    CLEANUP(core_plan_free) struct core_plan plan = core_plan_make(pid);
    bool full = !core_plan_fits(&plan, core) || core_plan_offer(&plan, pid) == -ENOSPC;
    const char *answer = full                 ? ""
                         : strchr(core, '\n') ? "its name has a line break"
                                              : ask(catcher, "generate-core-file %s", core);
    full |= strstr(answer, strerror(ENOSPC)) || strstr(answer, strerror(EDQUOT));
    if (!full && strstr(answer, "Saved corefile") && !strstr(answer, "Failed to write")) {
        core_plan_finish(&plan, core);
        return true;
    }
    unlink(core);
    AUTO_FREE char *reason = full ? xformat("the board's disk is full; the core takes %ju MB. Free some space there; "
                                            "'jetson-debug files' shows what is ours",
                                            (uintmax_t)(plan.size >> 20) + 1)
                                  : spawn_failure(0, &catcher->answer);
    log_error("there is no core: %s", reason);
    return false;
}

static void report(struct catcher *catcher, pid_t pid, const char *stop, const char *core) {
    fprintf(stderr, "\n%s\nBacktrace:\n", stop);
    fputs(ask(catcher, "backtrace 100"), stderr);
    if (write_core(catcher, pid, core))
        write_note(catcher, pid, core);
    ask(catcher, "kill");
}

/* Leaves out what gdb has said of threads and libraries before. A failed assert() prints no "CUDA Exception". */
static const char *story_of(const char *stop) {
    const char *at = strstr(stop, "CUDA Exception");
    at = at ? at : strstr(stop, "received signal");
    while (at && at > stop && at[-1] != '\n')
        at--;
    return at ? at : stop;
}

static int follow(struct catcher *catcher, const char *core) {
    AUTO_FREE char *stop = xstrdup(ask(catcher, "run <&7 >&8 2>&9 7<&- 8>&- 9>&-"));
    while (!catcher->lost) {
        const char *process = after_prefix(strstr(ask(catcher, "info inferiors"), " process "), " process ");
        pid_t pid = process ? (pid_t)strtol(process, NULL, 10) : 0;
        if (pid <= 0) {
            int code = value_of(catcher, "$_exitcode");
            int number = value_of(catcher, "$_exitsignal");
            if (code >= 0 || number > 0)
                return code >= 0 ? code : 128 + number;
            break;
        }
        /* The driver aborts a program whose GPU exception is made fatal. */
        bool of_gpu = strstr(stop, "received signal CUDA_EXCEPTION_");
        int number = of_gpu ? SIGABRT : value_of(catcher, "$_siginfo.si_signo");
        if (of_gpu || is_fatal(pid, number)) {
            report(catcher, pid, story_of(stop), core);
            return 128 + number;
        }
        replace(&stop, xstrdup(ask(catcher, "continue")));
    }
    AUTO_FREE char *reason = spawn_failure(catcher->lost ? spawn_wait(catcher->pid) : 0,
                                           catcher->lost ? &catcher->answer : &(struct buffer){stop, strlen(stop)});
    log_error("the board's debugger %s: %s", catcher->lost ? "has died" : "could not run the program", reason);
    return EXIT_OF_EXEC;
}

/* gdb passes on the descriptors that it finds open, and the shell of its `run` puts them in their places. */
static bool pass_descriptors(const void *context) {
    const int *copies = context;
    for (int fd = 0; fd < 3; fd++)
        if (dup2(copies[fd], FIRST_PASSED + fd) < 0)
            return false;
    return setpgid(0, 0) == 0;
}

int catcher_main(const char *self, const char *gdb, const char *description, const char *program, const char *core) {
    AUTO_FREE char *wrapper = xformat("set exec-wrapper %s " LAUNCH_COMMAND " %s", self, description);
    const char *argv[] = {gdb,
                          "-q",
                          "-nx",
                          "-iex",
                          "set prompt",
                          "-iex",
                          "set confirm off",
                          "-iex",
                          "set pagination off",
                          "-iex",
                          "set width 0",
                          "-iex",
                          "set editing off",
                          "-iex",
                          "set print thread-events off",
                          "-iex",
                          "set sysroot /",
                          "-ex",
                          "set disable-randomization off",
                          "-ex",
                          "handle SIGINT nostop noprint pass",
                          "-ex",
                          "unset environment LINES",
                          "-ex",
                          "unset environment COLUMNS",
                          "-ex",
                          wrapper,
                          program,
                          NULL};
    program_invocation_short_name = "jetson-debug";
    int copies[3];
    int ends[2];
    sigset_t all;
    /* Signals to our group are for the program. */
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    for (int fd = 0; fd < 3; fd++)
        copies[fd] = fcntl(fd, F_DUPFD_CLOEXEC, FIRST_PASSED + 3);
    pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0
                    ? -errno
                    : spawn(&(struct spawn){.argv = (char *const *)argv,
                                            .fds = {ends[1], ends[1], ends[1], -1},
                                            .prepare = pass_descriptors,
                                            .context = copies});
    if (pid < 0) {
        log_error("cannot start %s: %s", gdb, strerror(-pid));
        return EXIT_OF_EXEC;
    }
    close(ends[1]);
    struct catcher catcher = {.gdb = ends[0], .pid = pid};
    ask(&catcher, "echo");
    if (catcher.lost)
        log_error("the board's %s does not start: %s. The program was not run; it can be without --catch", gdb,
                  BRIEF(spawn_failure(spawn_wait(pid), &catcher.answer)));
    int code = catcher.lost ? EXIT_OF_EXEC : follow(&catcher, core);
    buffer_free(&catcher.answer);
    leader_step_down();
    return code;
}
