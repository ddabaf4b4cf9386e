/* The one place where a job learns whether it is on the board or in a container. */
#include "base/path.h"
#include "base/self.h"
#include "base/spawn.h"
#include "base/text.h"
#include "probe/process.h"
#include "probe/rootfs.h"
#include "wire/container.h"
#include "worker.h"

/* Of two variables with one name, the first counts. */
static void add_login(const struct account *account, struct strv *login) {
    strv_format(login, "HOME=%s", account->home);
    strv_format(login, "USER=%s", account->name);
    strv_format(login, "LOGNAME=%s", account->name);
    if (access(PATH("/run/user/%u", geteuid()), W_OK) == 0)
        strv_format(login, "XDG_RUNTIME_DIR=/run/user/%u", geteuid());
    STRV_FOREACH(entry, (struct strv){environ})
        if (after_prefix(*entry, LOGIN_PREFIX))
            strv_add(login, after_prefix(*entry, LOGIN_PREFIX));
    AUTO_FREE char *locale = rootfs_value(NULL, "/etc/default/locale");
    FOREACH_IN(line, strv_of(locale, "\n"))
        if (after_prefix(line, "LANG="))
            strv_take(login, SWAPPED(line, "\"", ""));
    STRV_ADD_ALL(login, "LANG=C.UTF-8", "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
}

void settle_on_board(struct worker *worker) {
    AUTO_ACCOUNT struct account root = {0};
    worker->place = (struct surroundings){
        .name = "board",
        .folder = worker->account.home,
        .adds_toolkit = true,
        .no_display =
            xformat("%s is not logged in at the board's desktop, so there is no display to use. Log in there, "
                    "or run again with --no-display in place of --display",
                    worker->user),
        .no_watchdog = worker->ceiling == PRIVILEGE_ROOT
                           ? "To have it wait, give '--privilege root'."
                           : "To have it wait, use a token from 'jetson-debug pair --allow-root'."};
    /* With root's rights, a debugger must not read start-up files that another account can write. */
    bool as_root = worker->privilege == PRIVILEGE_ROOT && account_find(NULL, NULL, 0, &root);
    add_login(as_root ? &root : &worker->account, &worker->place.login);
}

/* The variables that `docker exec` gives, for us too. */
static void take_environment(struct worker *worker, const json_t *process) {
    const char *beside = worker->place.target_root;
    JSON_FOREACH(variable, beside ? NULL : json_object_get(process, "env"))
        if (json_is_string(variable) && strchr(json_string_value(variable), '='))
            putenv((char *)json_string_value(variable));
    /* An entry point may have gone over to another user. */
    if (!getenv("HOME") || json_get_number(json_object_get(process, "user"), "uid") != geteuid())
        setenv("HOME", worker->account.home, 1);
    replace(&worker->account.home, xstrdup(getenv("HOME")));
    setenv("TMPDIR", beside ? "/tmp" : STORE_FOLDER, 1);
    strv_extend(&worker->place.login, environ);
    /* That one is for the program, and not for its debugger. */
    unsetenv("LD_PRELOAD");
}

void settle_in_container(struct worker *worker, const struct frame *frame) {
    static struct container_facts container;
    static json_t *about;
    about = json_loadb(frame->data, frame->length, 0, NULL);
    const json_t *process = json_object_get(json_object_get(about, "config"), "process");
    const char *beside = json_get_flag(about, "beside") ? xformat("/proc/%d/root", worker->grant->target) : NULL;
    worker->place = (struct surroundings){
        .name = "container",
        .folder = json_get_text_or(process, "cwd", "/"),
        .store = STORE_FOLDER,
        .store_user = geteuid(),
        .own_mounts = true,
        .target_root = beside,
        .no_display = "The container has no display. Start it with -e DISPLAY -v /tmp/.X11-unix:/tmp/.X11-unix",
        .no_watchdog = "It cannot be held from inside a container. Attach with '--privilege root', for CPU code."};
    container = container_probe(about, beside);
    accounts_shun_name_service();
    if (!account_find(beside, NULL, geteuid(), &worker->account))
        worker->account =
            (struct account){.name = xformat("%u", geteuid()), .home = xstrdup("/"), .identity = identity_of_self()};
    worker->container = &container;
    worker->user = worker->account.name;
    worker->rootfs = worker->why_root = NULL;
    worker->privilege = PRIVILEGE_CONTAINER;
    worker->ceiling = PRIVILEGE_USER;
    helpers_are_in(beside ? HELPER_DIR : LENT_FOLDER HELPER_DIR);
    struct strv command = {0};
    json_get_texts(about, "command", &command);
    self_starts_as(command);
    take_environment(worker, process);
}
