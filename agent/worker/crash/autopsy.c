#include "autopsy.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/io.h"
#include "base/json.h"
#include "base/log.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"
#include "core.h"
#include "elf/core.h"
#include "probe/process.h"

#define DONE "\n@jetson-debug-done\n"
enum { FIRST_PASSED = 7, ANSWER_LIMIT = 1 << 20, HANDLER_MS = 5000 };

void gdb_tell(struct driven_gdb *gdb, const char *command) {
    AUTO_FREE char *lines = xformat("%s\necho \\n@jetson-debug-done\\n\n", command);
    buffer_clear(&gdb->answer);
    gdb->lost = gdb->lost || write_all(gdb->fd, lines, strlen(lines)) < 0;
}

bool gdb_hear(struct driven_gdb *gdb) {
    struct buffer *answer = &gdb->answer;
    buffer_drop(answer, answer->length - min_size(answer->length, ANSWER_LIMIT));
    gdb->lost = gdb->lost || buffer_read(answer, gdb->fd) <= 0;
    bool is_whole =
        !gdb->lost && answer->length >= strlen(DONE) && streq(answer->data + answer->length - strlen(DONE), DONE);
    if (is_whole)
        answer->data[answer->length -= strlen(DONE)] = '\0';
    return is_whole || gdb->lost;
}

const char *gdb_ask(struct driven_gdb *gdb, const char *format, ...) {
    AUTO_FREE char *command = FORMATTED(format);
    for (gdb_tell(gdb, command); !gdb_hear(gdb);)
        continue;
    return buffer_text(&gdb->answer);
}

/* gdb passes on the descriptors that it finds open, and the shell of its `run` puts them in their places. */
static bool pass_descriptors(const void *context) {
    const int *copies = context;
    for (int fd = 0; copies && fd < 3; fd++)
        if (dup2(copies[fd], FIRST_PASSED + fd) < 0)
            return false;
    return setpgid(0, 0) == 0;
}

bool gdb_start(struct driven_gdb *gdb, const char *path, const char *const *arguments, bool passes) {
    AUTO_STRV struct strv argv = {0};
    int copies[3];
    int ends[2] = {-1, -1};
    STRV_ADD_ALL(&argv, path, "-q", "-nx");
    FOREACH_IN(setting,
               strv_of("prompt,confirm off,pagination off,width 0,editing off,print thread-events off,sysroot /", ","))
        STRV_ADD_ALL(&argv, "-iex", PATH("set %s", setting));
    strv_extend(&argv, (char *const *)arguments);
    for (int fd = 0; passes && fd < 3; fd++)
        copies[fd] = fcntl(fd, F_DUPFD_CLOEXEC, FIRST_PASSED + 3);
    gdb->pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0
                   ? -errno
                   : spawn(&(struct spawn){.argv = argv.items,
                                           .fds = {ends[1], ends[1], ends[1], -1},
                                           .prepare = pass_descriptors,
                                           .context = passes ? copies : NULL});
    closep(&ends[1]);
    gdb->fd = ends[0];
    gdb_ask(gdb, "echo");
    if (gdb->lost)
        log_error("the board's %s does not start: %s%s", path,
                  BRIEF(spawn_failure(gdb->pid < 0 ? gdb->pid : spawn_wait(gdb->pid), &gdb->answer)),
                  passes ? ". The program was not run; it can be without --catch" : "");
    gdb->pid = gdb->lost ? 0 : gdb->pid;
    return !gdb->lost;
}

static bool has_signal(const struct blow *blow, const char *label) {
    AUTO_FREE char *status = process_file(blow->thread, "status");
    const char *mask = status ? after_prefix(strstr(status, label), label) : NULL;
    return mask && strtoull(mask, NULL, 16) >> (blow->number - 1) & 1;
}

bool blow_is_fatal(const struct blow *blow) {
    return crash_signal_name(blow->number) && !has_signal(blow, "\nSigCgt:") && !has_signal(blow, "\nSigIgn:");
}

bool blow_is_fault(struct blow *blow) {
    blow->due = now_ms() + HANDLER_MS;
    return is_one_of(crash_signal_name(blow->number), "SIGSEGV SIGBUS SIGILL SIGFPE SIGABRT");
}

/* The signal is blocked while its handler runs, unless that is called only once. */
bool blow_may_be_in_handler(const struct blow *blow) {
    return blow->number && (has_signal(blow, "\nSigBlk:") || blow_is_fatal(blow));
}

bool gdb_is_in_handler(struct driven_gdb *gdb) {
    return strstr(gdb_ask(gdb, "backtrace 100"), "<signal handler called>");
}

char *blow_headline(const struct blow *blow, const char *sequel) {
    AUTO_FREE char *name = process_name(NULL, blow->pid);
    return xformat("Process %d (%s) received signal %s, %s%s.\n", blow->pid, BRIEF(printable(name ? name : "?")),
                   crash_signal_name(blow->number), strsignal(blow->number), sequel);
}

char *autopsy_pin(const char *core, const char *path, bool replaced) {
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
    AUTO_FREE char *copy = path_below(path, store) ? autopsy_pin(core, path, replaced) : NULL;
    if (copy && is_utf8(path))
        json_set_text(json_object_get(note, "copies"), path, copy);
    return copy || !replaced;
}

static void write_note(struct driven_gdb *gdb, pid_t pid, const char *core) {
    AUTO_FREE char *target = path_of_symlink(PATH("/proc/%d/exe", pid));
    AUTO_FREE char *program = SWAPPED(target ? target : "/", " (deleted)", "");
    AUTO_FREE char *path = path_under(FOLDER_OF(core), AUTOPSY_NOTE);
    AUTO_JSON json_t *note = json_pack("{sos[]s{}}", "program", json_text(program), "libraries", "copies");
    AUTO_BUFFER struct buffer map = {0};
    file_read(PATH("/proc/%d/maps", pid), 64 << 20, &map);
    add_copy(note, core, buffer_text(&map), program);
    FOREACH_IN(line, strv_of(gdb_ask(gdb, "info sharedlibrary"), "\n")) {
        const char *library = after_prefix(line, "0x") ? after_prefix(strstr(line, " /"), " ") : NULL;
        if (library && add_copy(note, core, buffer_text(&map), library))
            json_array_append_new(json_object_get(note, "libraries"), json_text(library));
    }
    json_write_file(path, note);
}

/* gdb says that it has saved a core even when some of its writes failed. */
static bool write_core(struct driven_gdb *gdb, pid_t pid, const char *core) {
    CLEANUP(core_plan_free) struct core_plan plan = core_plan_make(pid);
    bool full = !core_plan_fits(&plan, core) || core_plan_offer(&plan, pid) == -ENOSPC;
    const char *answer = full                 ? ""
                         : strchr(core, '\n') ? "its name has a line break"
                                              : gdb_ask(gdb, "generate-core-file %s", core);
    full |= strstr(answer, strerror(ENOSPC)) || strstr(answer, strerror(EDQUOT));
    if (!full && strstr(answer, "Saved corefile") && !strstr(answer, "Failed to write")) {
        core_plan_finish(&plan, core);
        return true;
    }
    unlink(core);
    AUTO_FREE char *reason = full ? xformat("the board's disk is full; the core takes %ju MB. Free some space there; "
                                            "'jetson-debug files' shows what is ours",
                                            (uintmax_t)(plan.size >> 20) + 1)
                                  : spawn_failure(0, &gdb->answer);
    log_error("there is no core: %s", reason);
    return false;
}

void autopsy(struct driven_gdb *gdb, const struct blow *blow, const char *headline, const char *core) {
    fprintf(stderr, "\n%s\nBacktrace:\n", headline);
    fputs(gdb_ask(gdb, "backtrace 100"), stderr);
    if (!core || !write_core(gdb, blow->pid, core))
        return;
    core_set_signal(core, blow->number);
    write_note(gdb, blow->pid, core);
}
