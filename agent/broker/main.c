/* Each job starts here, as root. It reads one request from standard input, a socket; verifies the token itself; takes
 * on the job's rights; and becomes the worker, or for a container the program that enters. Any surprise ends it.
 *
 * Its arguments are the folder of the tokens and a simulated board. systemd gives none. A foreground agent gives its
 * own, and has no more privilege than the broker that it starts. */
#include <err.h>
#include <errno.h>
#include <glob.h>
#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/capabilities.h"
#include "base/file.h"
#include "base/io.h"
#include "base/path.h"
#include "base/scratch.h"
#include "base/spawn.h"
#include "base/text.h"
#include "ceiling.h"
#include "login.h"
#include "wire/crashes.h"
#include "wire/detached.h"
#include "wire/services.h"

enum { REQUEST_SECONDS = 5, ADVICE_SECONDS = 60 };

static void read_request(struct job_request *request) {
    if (!receive_exactly(AGENT_FD, request, sizeof *request, REQUEST_SECONDS))
        deny("bad-request", "The request to the broker was cut short");
    uint32_t kind = request->kind;
    bool of_process =
        kind == JOB_DEBUG || kind == JOB_LIBRARIES || kind == JOB_DOWNLOAD || kind == JOB_MIRROR || kind == JOB_STACK;
    bool has_choice = job_uses_gpu(kind) || kind == JOB_DOWNLOAD;
    if (memcmp(request->magic, JOB_MAGIC, sizeof request->magic) != 0 || kind >= JOB_KINDS ||
        request->wanted >= WANTED_KINDS || request->pid > INT_MAX || (request->pid && !of_process) ||
        (request->wanted != WANTS_AUTO && request->wanted != WANTS_CONTAINER && !has_choice) ||
        (request->detached && kind != JOB_DEBUG && kind != JOB_RUN) || request->token[sizeof request->token - 1] ||
        request->container[sizeof request->container - 1])
        deny("bad-request", "The request to the broker is malformed");
}

static void authorise(const char *state, struct job_request *request, struct token *token) {
    int r = token_verify(state, request->token, token);
    explicit_bzero(request->token, sizeof request->token);
    if (r != 0) {
        /* The agent checks first, so this means that something else reached our socket. */
        warnx("refused a request with a token that is not valid");
        deny("unauthorized", "The token is not valid");
    }
    bool takes_root = request->wanted == WANTS_ROOT || request->wanted == WANTS_CONTAINER;
    if ((token->uid == 0 || takes_root) && !token->allow_root)
        deny("root-not-allowed",
             "This token does not allow root%s. Make one with 'sudo jetson-debug token create %s --allow-root'",
             request->wanted == WANTS_CONTAINER ? ", which entering a container takes" : "", token->user);
    if (geteuid() != 0 && (token->uid != geteuid() || takes_root))
        deny("root-not-allowed", "This agent was started without root, so it can run sessions only as its own user");
}

static void find_account(const struct token *token, struct rights *rights) {
    const struct passwd *user = getpwnam(token->user);
    if (!user)
        deny("unauthorized", "The token's account, %s, no longer exists", token->user);
    if (user->pw_uid != token->uid)
        deny("unauthorized", "The token's account, %s, has a new uid; make a new token", token->user);
    *rights = (struct rights){user->pw_uid, user->pw_gid, .group_count = MAX_GROUPS};
    if (getgrouplist(token->user, rights->gid, rights->groups, &rights->group_count) < 0)
        rights->group_count = MAX_GROUPS;
}

/* A simulated board has accounts of its own, which only the adviser reads. Whoever named it could have any rights. */
static void take_advice(int fd, pid_t adviser, const struct token *token, struct grant *grant) {
    struct advice advice;
    if (!receive_exactly(fd, &advice, sizeof advice, ADVICE_SECONDS) || waitpid(adviser, NULL, 0) < 0 ||
        (unsigned)advice.rights.group_count > MAX_GROUPS ||
        !(token->allow_root || *grant->rootfs || advice_is_modest(&advice, &grant->advice.rights)))
        deny("worker-failed", "The worker did not say which rights the job needs");
    advice.why_root[sizeof advice.why_root - 1] = '\0';
    grant->advice = advice;
}

/* Becomes the spooler, as the account. It returns in a child, whose agent that is from then on. */
static void put_spooler_between(struct grant *grant, const char *state, const struct token *token) {
    int listener = listen_at(PATH("%s%s/%s", BRIEF(detached_prefix(state)), token->id, BRIEF(random_hex(8))),
                             SOCK_STREAM | SOCK_NONBLOCK);
    int ends[2];
    pid_t pid = listener < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 ? -1 : fork();
    if (pid == 0 && dup2(ends[1], AGENT_FD) >= 0)
        return;
    if (pid <= 0 || dup2(ends[0], WORKER_FD) < 0 || dup2(listener, LISTENER_FD) < 0 ||
        !rights_assume(*grant->rootfs ? &(struct rights){token->uid, NOBODY} : &grant->advice.rights))
        deny("worker-failed", "Cannot start the job's spooler: %s", strerror(errno));
    grant_exec(grant, WORKER_NAME, SPOOL_TASK);
}

/* A token that allows root may see any core. The worker opens it, and gives up that right before it reads. */
static void open_journal(struct grant *grant) {
    if (dup2(grant_delegate(grant, JOURNAL_NAME, NULL, CAP(DAC_READ_SEARCH), AGENT_FD, &(pid_t){0}), JOURNAL_FD) < 0)
        deny("worker-failed", "Cannot start the journal's reader: %s", strerror(errno));
    if (grant->ceiling == PRIVILEGE_ROOT)
        grant->advice.rights = (struct rights){NOBODY, NOBODY, CAP(DAC_READ_SEARCH)};
}

/* After each job, for a worker whose two processes were both killed. Each folder is removed by its owner, and a service
 * that it had taken over is put back. */
static int sweep(void) {
    glob_t found = {0};
    struct stat status;
    glob("{/tmp," SCRATCH_IN_MEMORY "}/" SCRATCH_PREFIX "*", GLOB_BRACE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        AUTO_CLOSE int lock = folder_lock(found.gl_pathv[i], LOCK_EX | LOCK_NB);
        pid_t pid = fstat(lock, &status) == 0 ? fork() : -1;
        if (pid == 0)
            _exit(!rights_assume(&(struct rights){status.st_uid, NOBODY}) ||
                  execl("/bin/rm", "rm", "-rf", "--", found.gl_pathv[i], NULL));
        wait(NULL);
    }
    globfree(&found);
    glob(TAKEN_SERVICES "/*", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (folder_lock(found.gl_pathv[i], LOCK_EX | LOCK_NB) >= 0)
            execl(BRIEF(helper_path(WORKER_NAME)), WORKER_NAME, RESTORE_COMMAND, NULL);
    globfree(&found);
    return 0;
}

int main(int argc, char **argv) {
    static struct grant grant;
    const struct job_request *request = &grant.request;
    struct token token = {0};
    if (streq(argv[1], "--sweep"))
        return sweep();
    signal(SIGPIPE, SIG_IGN);
    umask(022);
    if (chdir("/") < 0 || clearenv() != 0 || putenv("PATH=/usr/sbin:/usr/bin:/sbin:/bin") != 0)
        return 1;
    snprintf(grant.rootfs, sizeof grant.rootfs, "%s", argc > 2 ? argv[2] : "");
    read_request(&grant.request);
    const char *state = argc > 1 ? argv[1] : STATE_DIR;
    authorise(state, &grant.request, &token);
    if (!*grant.rootfs)
        find_account(&token, &grant.advice.rights);
    memcpy(grant.user, token.user, sizeof grant.user);
    grant.uid = token.uid;
    grant.advice.privilege = token.uid == 0 ? PRIVILEGE_ROOT : PRIVILEGE_USER;
    if (geteuid() == 0 && request->wanted != WANTS_USER)
        grant.ceiling = token.allow_root ? PRIVILEGE_ROOT : PRIVILEGE_GROUPS;

    if (request->detached)
        put_spooler_between(&grant, state, &token);
    bool enters = request->wanted == WANTS_CONTAINER;
    bool may_need_more = job_uses_gpu(request->kind) || request->pid || request->wanted == WANTS_ROOT;
    uint64_t to_look = CAP(DAC_READ_SEARCH) | (token.allow_root ? CAP(SYS_PTRACE) : 0);
    pid_t adviser = 0;
    int advice = (may_need_more && !enters) || job_only_looks(request->kind) || *grant.rootfs
                     ? grant_delegate(&grant, WORKER_NAME, "advise", to_look, AGENT_FD, &adviser)
                     : -1;
    bool launches = request->kind == JOB_DEBUG || request->kind == JOB_RUN || request->kind == JOB_INSPECT;
    const char *fault = launches && !request->pid && !enters && !*grant.rootfs ? login_apply(token.user) : NULL;
    if (fault)
        deny("not-ready", "The board's limits allow %s no session (%s). See /etc/security/limits.conf", token.user,
             fault);
    if (adviser)
        take_advice(advice, adviser, &token, &grant);
    if (request->kind == JOB_CRASHES)
        open_journal(&grant);
    if (token.allow_root && (enters || grant.advice.in_container))
        grant_exec(&grant, ENTER_NAME, NULL);
    if (!rights_assume(&grant.advice.rights))
        deny("worker-failed", "Cannot take on the job's rights: %s", strerror(errno));
    grant_exec(&grant, WORKER_NAME, NULL);
}
