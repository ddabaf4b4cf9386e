#include "takeover.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/file.h"
#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"
#include "probe/process.h"
#include "probe/unit.h"
#include "wire/services.h"

/* Lists the units that were running. It is written before anything is changed. */
#define RUNNING "running"
#define FILES "files"

enum { LOCK_MS = 10000, STOP_MS = 95000, COMMAND_MS = 20000, MAX_DEPENDENTS = 200 };

/* Drop-ins apply in the order of their names. */
static char *drop_in_path(const char *unit) {
    return xformat("/run/systemd/system/%s.d/zzz-jetson-debug.conf", unit);
}

static char *systemctl(int timeout_ms, const char *const *words) {
    AUTO_STRV struct strv argv = {0};
    AUTO_BUFFER struct buffer output = {0};
    strv_add(&argv, "/bin/systemctl");
    strv_extend(&argv, (char *const *)words);
    int r = spawn_capture((struct spawn){.argv = argv.items}, NULL, timeout_ms, &output);
    return r == 0 ? NULL : xformat("'systemctl %s' failed: %s", words[0], BRIEF(spawn_failure(r, &output)));
}
#define SYSTEMCTL(timeout_ms, ...) systemctl(timeout_ms, (const char *const[]){__VA_ARGS__, NULL})

/* The units that merely require it go on running. */
static char *stop(const char *unit, int timeout_ms) {
    return SYSTEMCTL(timeout_ms, "stop", "--job-mode=ignore-dependencies", "--", unit);
}

/* The last session may still be putting it back. Other accounts cannot open the folder, and so cannot lock it. */
char *takeover_claim(const char *unit, char **folder) {
    *folder = path_under(TAKEN_SERVICES, unit);
    for (int64_t deadline = now_ms() + LOCK_MS; now_ms() < deadline; usleep(100000)) {
        takeovers_undo();
        int r = folder_make(TAKEN_SERVICES, 0755);
        r = r < 0 ? r : folder_make(*folder, 0711);
        if (r < 0)
            return xformat("Cannot make %s: %s", *folder, strerror(-r));
        AUTO_CLOSE int lock = folder_lock(*folder, LOCK_EX | LOCK_NB);
        if (lock >= 0 && path_is_same(*folder, PATH("/proc/self/fd/%d", lock)) &&
            !path_exists(UNDER(*folder, RUNNING))) {
            take_fd(&lock);
            return NULL;
        }
    }
    return xformat("Another session is debugging %s. 'jetson-debug sessions' lists yours", unit);
}

/* Nothing can be run from /run itself. */
char *takeover_add_files(const char *folder, const struct strv *paths, char **copies) {
    *copies = path_under(folder, FILES);
    if (folder_make(*copies, 0755) < 0 || mount("jetson-debug", *copies, "tmpfs", MS_NOSUID | MS_NODEV, "mode=755") < 0)
        return xformat("Cannot mount %s: %s", *copies, strerror(errno));
    STRV_FOREACH(path, *paths) {
        AUTO_CLOSE int from = file_open(*path, NULL);
        AUTO_CLOSE int to = open(UNDER(*copies, basename(*path)), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0755);
        ssize_t count = fchmod(to, 0755) < 0 ? -1 : 1;
        while (count > 0)
            count = sendfile(to, from, NULL, 1 << 30);
        if (count < 0)
            return xformat("Cannot copy %s into the board's memory: %s", basename(*path), strerror(errno));
    }
    return NULL;
}

/* Those that are bound to it stop with it, and take their own dependents along. */
static char *list_running(const char *unit) {
    AUTO_STRV struct strv units = {0};
    AUTO_STRV struct strv running = {0};
    strv_add(&units, unit);
    for (size_t i = 0; i < units.count && i < MAX_DEPENDENTS; i++) {
        AUTO_STRV struct strv about = unit_show(units.items[i], "ActiveState,BoundBy,RequiredBy,ConsistsOf");
        if (!is_one_of(environment_get(&about, "ActiveState"), "active activating reloading"))
            continue;
        strv_add(&running, units.items[i]);
        FOREACH_IN(relation, strv_of(i ? "BoundBy RequiredBy ConsistsOf" : "BoundBy", " "))
            FOREACH_IN(dependent, strv_of(environment_get(&about, relation), " "))
                strv_add_unique(&units, dependent);
    }
    return strv_join(&running, "\n");
}

/* It is stopped twice, because a socket or a timer may start it again meanwhile. */
char *takeover_prepare(const char *unit, const char *folder, const char *drop_in) {
    AUTO_FREE char *running = list_running(unit);
    AUTO_FREE char *path = drop_in_path(unit);
    int r = file_write(UNDER(folder, RUNNING), 0644, running);
    char *fault = r < 0 ? NULL : stop(unit, STOP_MS);
    if (r == 0 && !fault && (r = folder_make(FOLDER_OF(path), 0755)) == 0)
        r = file_write(path, 0644, drop_in);
    if (r < 0)
        return xformat("Cannot write in /run: %s", strerror(-r));
    fault = fault ? fault : SYSTEMCTL(COMMAND_MS, "daemon-reload");
    return fault ? fault : stop(unit, COMMAND_MS);
}

char *takeover_start(const char *unit) {
    return SYSTEMCTL(COMMAND_MS, "start", "--no-block", "--", unit);
}

static void note(const char *unit, char *fault) {
    if (fault)
        log_warning("while %s was put back, %s", unit, fault);
    free(fault);
}

/* Each step may be taken again after a crash. */
static void undo(const char *folder) {
    const char *unit = basename(folder);
    AUTO_FREE char *path = drop_in_path(unit);
    AUTO_FREE char *running = file_text(UNDER(folder, RUNNING));
    if (path_exists(path))
        note(unit, stop(unit, COMMAND_MS));
    unlink(path);
    rmdir(FOLDER_OF(path));
    if (running) {
        note(unit, SYSTEMCTL(COMMAND_MS, "daemon-reload"));
        free(SYSTEMCTL(COMMAND_MS, "reset-failed", "--", unit));
    }
    AUTO_STRV struct strv words = strv_of("start --no-block --", " ");
    size_t none = words.count;
    strv_split(&words, running, "\n");
    if (words.count > none) {
        note(unit, systemctl(COMMAND_MS, (const char *const *)words.items));
        /* The host is to return when the service runs, unless that takes long. */
        free(SYSTEMCTL(LOCK_MS / 2, "start", "--", words.items[none]));
    }
    umount2(UNDER(folder, FILES), MNT_DETACH);
    folder_remove(folder);
}

int takeovers_undo(void) {
    FOREACH_IN(folder, folder_paths(TAKEN_SERVICES)) {
        AUTO_CLOSE int lock = folder_lock(folder, LOCK_EX | LOCK_NB);
        if (lock >= 0 && path_is_same(folder, PATH("/proc/self/fd/%d", lock)))
            undo(folder);
    }
    return 0;
}
