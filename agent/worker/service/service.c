#include "service.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "probe/process.h"
#include "probe/program.h"
#include "probe/unit.h"
#include "rules/access.h"
#include "wire/grant.h"
#include "worker/attach/watchdog.h"

#define PROPERTIES \
    "Id,LoadState,Transient,NeedDaemonReload,RefuseManualStart,RefuseManualStop,FragmentPath,DropInPaths,MainPID," \
    "ExecStart,RootDirectory,RootImage,NotifyAccess,SyslogIdentifier,User,Group,SupplementaryGroups," \
    "PrivateDevices,DevicePolicy,DeviceAllow,ProtectSystem,PrivateTmp,ReadWritePaths,NoExecPaths"
#define SHARED_FOLDER "/tmp/cuda-dbg"

const char *service_get(const struct service *service, const char *property) {
    const char *value = environment_get(&service->properties, property);
    return value ? value : "";
}

static bool is_yes(const struct service *service, const char *property) {
    return streq(service_get(service, property), "yes");
}

/* systemd joins a line that ends in a backslash to the next that is no comment. */
void service_parse(const char *text, struct service *service) {
    AUTO_FREE char *copy = xstrdup(after_prefix(text, "\xef\xbb\xbf") ? text + 3 : text);
    AUTO_BUFFER struct buffer whole = {0};
    bool in_service = false;
    for (char *rest = copy, *line = NULL; (line = strsep(&rest, "\n"));) {
        line[strcspn(line, "\r")] = '\0';
        size_t length = strlen(line);
        size_t slashes = 0;
        while (slashes < length && line[length - 1 - slashes] == '\\')
            slashes++;
        if (strspn(line + strspn(line, " \t"), "#;"))
            continue;
        buffer_format(&whole, "%.*s%s", (int)(length - slashes % 2), line, slashes % 2 ? " " : "");
        if (slashes % 2 && rest)
            continue;
        AUTO_FREE char *setting = xstrdup(buffer_text(&whole));
        char *value = trim(setting);
        const char *key = trim(strsep(&value, "="));
        in_service = *key == '[' ? streq(key, "[Service]") : in_service;
        value = in_service && value ? trim(value) : NULL;
        if (value && streq(key, "WatchdogSec"))
            replace(&service->watchdog, xstrdup(value));
        else if (value && *value && streq(key, "ExecStart"))
            strv_add(&service->commands, value);
        else if (value && streq(key, "ExecStart"))
            strv_free(&service->commands);
        buffer_clear(&whole);
    }
}

static const char *obstacle(const struct service *service) {
    pid_t main_pid = (pid_t)strtol(service_get(service, "MainPID"), NULL, 10);
    if (!has_suffix(service->name, ".service") || after_prefix(service->name, "jetson-debug"))
        return "is not a service, or is one of ours";
    if (is_yes(service, "Transient"))
        return "has no unit file, and would be gone once it was stopped";
    if (is_yes(service, "NeedDaemonReload"))
        return "has changed on disk. Run 'sudo systemctl daemon-reload' on the board";
    if (is_yes(service, "RefuseManualStart") || is_yes(service, "RefuseManualStop"))
        return "may not be started or stopped by hand";
    if (*service_get(service, "RootDirectory") || *service_get(service, "RootImage"))
        return "has a root folder of its own, in which it cannot be held at its start. 'jetson-debug attach' works";
    if (main_pid && watchdog_is_hardware(main_pid))
        return "feeds a hardware watchdog, so stopping it would reset the board";
    return service->commands.count ? NULL : "has no ExecStart";
}

char *service_read(const char *name, struct service *service) {
    service->properties = unit_show(name, PROPERTIES);
    service->name = xstrdup(service_get(service, "Id"));
    const char *state = service_get(service, "LoadState");
    if (!streq(state, "loaded"))
        return *state && !streq(state, "not-found")
                   ? xformat("%s cannot be started: systemd has it as %s", service->name, state)
                   : xformat("The board's systemd has no unit %s. 'jetson-debug ps' shows those of its processes",
                             name);
    AUTO_STRV struct strv files = strv_of(service_get(service, "DropInPaths"), " ");
    strv_insert_first(&files, service_get(service, "FragmentPath"));
    STRV_FOREACH(path, files) {
        AUTO_FREE char *text = file_text(*path);
        service_parse(text ? text : "", service);
    }
    return obstacle(service) ? xformat("%s %s", service->name, obstacle(service)) : NULL;
}

/* The property reads "{ path=PATH ; argv[]=WORDS ; ...". */
static char *first_program(const struct service *service) {
    const char *path = after_prefix(service_get(service, "ExecStart"), "{ path=");
    const char *end = path ? strstr(path, " ; argv[]=") : NULL;
    return end ? xstrndup(path, (size_t)(end - path)) : xstrdup("");
}

char *service_installed(const struct service *service, const char *name) {
    AUTO_FREE char *first = first_program(service);
    AUTO_FREE char *interpreter = script_interpreter(first);
    AUTO_VEC pid_list pids = process_list(NULL);
    STRV_FOREACH(property, service->properties)
        FOREACH_IN(word, strv_of(after_prefix(*property, "ExecStart="), " ="))
            if (*word == '/' && streq(basename(word), name) && access(word, F_OK) == 0)
                return xstrdup(word);
    VEC_FOREACH(pid, pids) {
        AUTO_FREE char *path = path_of_symlink(PATH("/proc/%d/exe", *pid));
        AUTO_FREE char *unit = path && streq(basename(path), name) ? unit_of(*pid) : NULL;
        if (streq(unit, service->name))
            return TAKE(path);
    }
    /* A build may have another name than the installed program, but it is never meant for the system's own. */
    bool is_systems = is_one_of(FOLDER_OF(*first ? first : "/bin/x"), "/bin /usr/bin /sbin /usr/sbin");
    return interpreter || is_systems ? NULL : TAKE(first);
}

/* With the -, no ending counts as a failure. */
static void add_commands(const struct service *service, const struct service_changes *changes, struct buffer *text) {
    size_t chosen = service->commands.count - 1;
    while (chosen && !(changes->wanted && strstr(service->commands.items[chosen], changes->wanted)))
        chosen--;
    buffer_add_text(text, "ExecStart=\n");
    for (size_t i = 0; i < service->commands.count; i++) {
        const char *command = service->commands.items[i];
        AUTO_FREE char *marks = xstrndup(command, strspn(command, "-@:+!"));
        AUTO_FREE char *kept = SWAPPED(marks, "-", "", "@", "");
        if (i == chosen)
            buffer_format(text, "ExecStart=-%s%s %s %s %s\n", kept, changes->hold,
                          changes->libraries ? changes->libraries : "none", strchr(marks, '@') ? "named" : "plain",
                          command + strlen(marks));
        else
            buffer_format(text, "ExecStart=%s\n", command);
    }
}

void service_override(const struct service *service, const struct service_changes *changes, struct buffer *text) {
    AUTO_FREE char *first = first_program(service);
    uint64_t watchdog = unit_microseconds(service->watchdog);
    buffer_format(text,
                  "# For one session of 'jetson-debug run --unit', which removes it.\n"
                  "[Unit]\nStartLimitIntervalSec=0\nJobTimeoutSec=infinity\nJobRunningTimeoutSec=infinity\n"
                  "FailureAction=none\nSuccessAction=none\n"
                  "[Service]\nRestart=no\nRestartForceExitStatus=\nTimeoutStartSec=infinity\nTimeoutStopSec=5\n"
                  "RuntimeMaxSec=infinity\nWatchdogSec=0\nNotifyAccess=%s\n",
                  service_get(service, "NotifyAccess"));
    if (watchdog)
        buffer_format(text, "Environment=WATCHDOG_USEC=%ju\n", (uintmax_t)watchdog);
    if (!*service_get(service, "SyslogIdentifier") && is_word(basename(first), "-_.+"))
        buffer_format(text, "SyslogIdentifier=%s\n", basename(first));
    if (*service_get(service, "NoExecPaths"))
        buffer_format(text, "ExecPaths=%s %s\n", changes->hold, changes->libraries ? changes->libraries : "");
    if (changes->build)
        buffer_format(text, "BindReadOnlyPaths=%s:%s\n", changes->build, changes->installed);
    add_commands(service, changes, text);
}

static struct identity identity_of(const struct service *service) {
    AUTO_ACCOUNT struct account account = {0};
    const char *user = service_get(service, "User");
    uint64_t number = 0;
    bool by_number = parse_number(user, UINT32_MAX, &number) || !*user;
    struct identity identity = account_find(NULL, by_number ? NULL : user, (uid_t)number, &account)
                                   ? identity_with(&account.identity, NULL)
                                   : (struct identity){NOBODY, NOBODY};
    FOREACH_IN(group,
               strv_of(PATH("%s %s", service_get(service, "Group"), service_get(service, "SupplementaryGroups")), " "))
        gids_add(&identity.groups, parse_number(group, UINT32_MAX, &number) ? (gid_t)number : group_id(NULL, group));
    return identity;
}

static void relax(struct buffer *text, struct strv *told, char *setting) {
    buffer_format(text, "%s\n", setting);
    strv_take(told, setting);
}

/* Anyone can have put something else there. */
static bool make_shared_folder(void) {
    mode_t mask = umask(0);
    mkdir(SHARED_FOLDER, 01777);
    umask(mask);
    return path_is_folder(SHARED_FOLDER);
}

/* A service that cannot use the GPU needs none of this, and must go on being unable to. */
void service_relax(const struct service *service, const struct gpu_facts *gpu, struct buffer *text, struct strv *told) {
    AUTO_IDENTITY struct identity identity = identity_of(service);
    AUTO_NEED struct need for_cuda = need_for_gpu(gpu, NODES_CUDA, &identity);
    AUTO_NEED struct need for_debugger = need_for_gpu(gpu, NODES_DEBUG, &identity);
    bool lists_devices =
        *service_get(service, "DeviceAllow") || is_one_of(service_get(service, "DevicePolicy"), "closed strict");
    bool lists_gpu = false;
    STRV_FOREACH(property, service->properties)
        lists_gpu |= after_prefix(*property, "DeviceAllow=") && strstr(*property, "nv");
    if (for_cuda.level != NEED_NONE || is_yes(service, "PrivateDevices") || (lists_devices && !lists_gpu))
        return;
    VEC_FOREACH(gid, for_debugger.groups) {
        AUTO_FREE char *name = group_name(NULL, *gid);
        relax(text, told, xformat("SupplementaryGroups=%s", is_word(name, "-_") ? name : PATH("%u", *gid)));
    }
    VEC_FOREACH(node, gpu->nodes)
        if (lists_devices && node->debug && access(node->file.path, F_OK) == 0)
            relax(text, told, xformat("DeviceAllow=%s rw", node->file.path));
    if (streq(service_get(service, "ProtectSystem"), "strict") && is_one_of(service_get(service, "PrivateTmp"), "no") &&
        !is_one_of("/tmp", service_get(service, "ReadWritePaths")) && make_shared_folder())
        relax(text, told, xstrdup("ReadWritePaths=" SHARED_FOLDER));
}
