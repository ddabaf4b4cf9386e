#include "probe/process.h"

#include <errno.h>
#include <limits.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "probe/rootfs.h"

/* The numbers on the line of /proc/PID/status that has this label. */
static gid_list numbers_of(const char *status, const char *label) {
    gid_list numbers = {0};
    const char *at = strstr(status, label);
    for (at = at ? at + strlen(label) : "\n"; *(at += strspn(at, " \t")) >= '0' && *at <= '9';) {
        char *end = NULL;
        *VEC_ADD(numbers) = (gid_t)strtoul(at, &end, 10);
        at = end;
    }
    return numbers;
}

/* The first number of a line. Sets *mixed if the others differ from it. */
static unsigned first_of(const char *status, const char *label, bool *mixed) {
    AUTO_VEC gid_list numbers = numbers_of(status, label);
    unsigned first = numbers.count ? numbers.items[0] : 0;
    VEC_FOREACH(number, numbers)
        *mixed |= *number != first;
    return first;
}

static uint64_t mask_of(const char *status, const char *label) {
    const char *digits = after_prefix(strstr(status, label), label);
    return digits ? strtoull(digits, NULL, 16) : 0;
}

char *process_file(pid_t pid, const char *name) {
    return file_text(PATH("/proc/%d/%s", pid, name));
}

bool process_read(pid_t pid, struct process *process) {
    AUTO_FREE char *text = process_file(pid, "status");
    const char *state = text ? strstr(text, "\nState:\t") : NULL;
    struct stat status;
    if (!state || stat(PATH("/proc/%d/status", pid), &status) < 0)
        return false;
    bool mixed = false;
    *process = (struct process){.state = state[strlen("\nState:\t")], .identity.groups = numbers_of(text, "\nGroups:")};
    process->parent = (pid_t)first_of(text, "\nPPid:", &mixed);
    process->tracer = (pid_t)first_of(text, "\nTracerPid:", &mixed);
    process->leader = (pid_t)first_of(text, "\nTgid:", &mixed);
    AUTO_VEC gid_list pids = numbers_of(text, "\nNSpid:");
    process->own_pid = pids.count ? (pid_t)pids.items[pids.count - 1] : pid;
    process->capabilities = mask_of(text, "\nCapPrm:");
    process->ambient = mask_of(text, "\nCapAmb:");
    process->bounding = mask_of(text, "\nCapBnd:");
    process->identity.uid = first_of(text, "\nUid:", &mixed);
    process->identity.gid = first_of(text, "\nGid:", &mixed);
    gids_add(&process->identity.groups, process->identity.gid);
    process->memory_is_roots = status.st_uid != process->identity.uid;
    /* Capabilities that a tracer lacks guard it too. */
    process->guarded = mixed || process->memory_is_roots || process->capabilities;
    return true;
}

void process_free(struct process *process) {
    identity_free(&process->identity);
}

bool process_shares(pid_t one, pid_t other, const char *what) {
    return path_is_same(PATH("/proc/%d/%s", one, what), PATH("/proc/%d/%s", other, what));
}

/* Not by the namespace of mounts, because what we start in a container has one of its own. */
bool process_is_with(pid_t init, pid_t pid) {
    return process_shares(init, pid, "root") && process_shares(init, pid, "ns/pid");
}

/* For a file of strings that each end in a NUL. */
static void read_strings(pid_t pid, const char *name, size_t limit, struct strv *strings) {
    AUTO_BUFFER struct buffer content = {0};
    file_read(PATH("/proc/%d/%s", pid, name), limit, &content);
    for (size_t at = 0; at < content.length; at += strlen(content.data + at) + 1)
        strv_add(strings, content.data + at);
}

void process_environment(pid_t pid, struct strv *environment) {
    read_strings(pid, "environ", 8 << 20, environment);
}

const char *environment_get(const struct strv *environment, const char *name) {
    STRV_FOREACH(entry, *environment) {
        const char *value = after_prefix(after_prefix(*entry, name), "=");
        if (value)
            return value;
    }
    return NULL;
}

struct strv environment_with(char *const *variables, const char *setting) {
    struct strv environment = {0};
    strv_add(&environment, setting);
    for (; variables && *variables; variables++)
        if (strncmp(*variables, setting, strcspn(setting, "=") + 1) != 0)
            strv_add(&environment, *variables);
    return environment;
}

bool process_shares_cgroups(pid_t one, pid_t other) {
    AUTO_FREE char *first = process_file(one, "cgroup");
    AUTO_FREE char *second = process_file(other, "cgroup");
    return streq(first, second);
}

/* A process that has left the service may still have the variables. */
pid_t process_watched(pid_t pid) {
    AUTO_STRV struct strv environment = {0};
    uint64_t watched = (uint64_t)pid;
    process_environment(pid, &environment);
    if (!environment_get(&environment, "WATCHDOG_USEC"))
        return 0;
    parse_number(environment_get(&environment, "WATCHDOG_PID"), INT_MAX, &watched);
    return process_shares_cgroups(pid, (pid_t)watched) ? (pid_t)watched : 0;
}

char *process_mapped_file(pid_t pid, uint64_t address) {
    AUTO_FREE char *top = path_of_symlink(PATH("/proc/%d/root", pid));
    AUTO_FREE char *map = process_file(pid, "maps");
    for (char *rest = map, *line = NULL; top && (line = strsep(&rest, "\n"));) {
        const char *file = strchr(line, '/');
        if (file && strtoull(line, &line, 16) <= address && address < strtoull(line + 1, NULL, 16))
            return has_suffix(file, " (deleted)") ? NULL : xstrdup(streq(top, "/") ? file : after_prefix(file, top));
    }
    return NULL;
}

struct strv process_code_files(pid_t pid) {
    AUTO_FREE char *top = path_of_symlink(PATH("/proc/%d/root", pid));
    AUTO_FREE char *map = process_file(pid, "maps");
    struct strv paths = {0};
    for (char *rest = map, *line = NULL; top && (line = strsep(&rest, "\n"));) {
        const char *file = streq(top, "/") ? strchr(line, '/') : after_prefix(strchr(line, '/'), top);
        if (file && after_prefix(strchr(line, ' '), " r-x") && !has_suffix(file, " (deleted)"))
            strv_add_unique(&paths, file);
    }
    return paths;
}

pid_list process_list(const char *rootfs) {
    pid_list pids = {0};
    uint64_t pid = 0;
    FOREACH_IN(name, folder_names(PATH("%s/proc", rootfs ? rootfs : "")))
        if (parse_number(name, INT_MAX, &pid))
            *VEC_ADD(pids) = (pid_t)pid;
    return pids;
}

char *process_name(const char *rootfs, pid_t pid) {
    return rootfs_value(rootfs, PATH("/proc/%d/comm", pid));
}

struct strv process_command(pid_t pid) {
    struct strv words = {0};
    read_strings(pid, "cmdline", 1 << 16, &words);
    return words;
}

bool is_interpreter(const char *path) {
    static const char *const names[] = {"python", "bash", "sh", "dash", "node", "perl", "ruby", "julia"};
    for (size_t i = 0; i < COUNT(names); i++) {
        const char *rest = after_prefix(basename(path), names[i]);
        if (rest && !rest[strspn(rest, "0123456789.")])
            return true;
    }
    return false;
}

static bool is_word_for(const char *word, const char *name) {
    return streq(word, name) || streq(basename(word), name);
}

/* The kernel's name is cut short, so the first argument counts too. */
bool process_is_named(pid_t pid, const struct strv *command, const char *name) {
    AUTO_FREE char *short_name = process_name(NULL, pid);
    size_t script = 1;
    while (script < command->count && command->items[script][0] == '-')
        script++;
    return streq(short_name, name) || is_word_for(command->items[0], name) ||
           (script < command->count && is_interpreter(command->items[0]) && is_word_for(command->items[script], name));
}

int yama_scope(const char *rootfs) {
    AUTO_FREE char *text = NULL;
    uint64_t scope = 0;
    int r = rootfs_read(rootfs, "/proc/sys/kernel/yama/ptrace_scope", &text);
    if (r == -ENOENT)
        return 0;
    return r == 0 && parse_number(trim(text), 3, &scope) ? (int)scope : YAMA_UNREADABLE;
}
