#include <unistd.h>

#include "base/text.h"
#include "probe/facts.h"
#include "probe/process.h"

/* The nearest of this process and its ancestors that runs as the subject: under sudo, the shell that called it. */
static void find_login(struct subject *subject) {
    struct process process = {0};
    for (pid_t pid = getpid(); pid > 1 && process_read(pid, &process); pid = process.parent) {
        if (process.identity.uid == subject->identity.uid && (pid == getpid() || !process.guarded)) {
            subject->has_login = true;
            subject->login = process.identity;
            return;
        }
        identity_free(&process.identity);
    }
}

static char *copy_variable(const char *name) {
    const char *value = getenv(name);
    return value && *value ? xstrdup(value) : NULL;
}

static bool is_service(const struct account *account) {
    return (account->identity.uid && account->identity.uid < 1000) ||
           (account->shell && is_one_of(basename(account->shell), "nologin false"));
}

bool subject_by_hand(const char *rootfs, const char *user, struct subject *subject) {
    const char *name = user ? user : geteuid() == 0 ? getenv("SUDO_USER") : NULL;
    AUTO_ACCOUNT struct account account = {0};
    bool found = name && account_find(rootfs, name, 0, &account);
    if (user && !found)
        return false;
    if (!found && !(name && account_find(NULL, name, 0, &account)) && !account_find(rootfs, NULL, geteuid(), &account))
        account = (struct account){.name = xformat("%u", geteuid()), .identity = identity_of_self()};

    *subject =
        (struct subject){.user = TAKE(account.name), .identity = account.identity, .is_service = is_service(&account)};
    if (!rootfs || subject->identity.uid == geteuid())
        find_login(subject);
    /* A container's login can hold groups that no table grants. */
    subject->identity = identity_with(&account.identity, &subject->login.groups);
    if (account.identity.uid == geteuid()) {
        subject->tmpdir = rootfs ? NULL : copy_variable("TMPDIR");
        subject->library_path = copy_variable("LD_LIBRARY_PATH");
    }
    return true;
}

struct subject subject_of_session(const struct account *account, enum privilege ceiling) {
    return (struct subject){.user = xstrdup(account->name),
                            .identity = identity_with(&account->identity, NULL),
                            .via_agent = true,
                            .is_service = is_service(account),
                            .ceiling = ceiling};
}

struct subject subject_anonymous(void) {
    /* No file can belong to id -1. */
    return (struct subject){
        .identity = {.uid = (uid_t)-1, .gid = (gid_t)-1}, .via_agent = true, .ceiling = PRIVILEGE_ROOT};
}

void subject_free(struct subject *subject) {
    FREE_ALL(subject->user, subject->tmpdir, subject->view, subject->library_path);
    identity_free(&subject->identity);
    identity_free(&subject->login);
}
