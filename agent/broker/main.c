/* Each job starts here, as root. It reads one request from standard input, a socket; verifies the token itself;
 * takes on an identity; and becomes the worker. Any surprise ends it.
 *
 * Its options come from whoever starts it. systemd gives none. A foreground agent gives its own, and has no more
 * privilege than the broker that it starts. */
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/io.h"
#include "base/log.h"
#include "base/spawn.h"
#include "grant.h"
#include "login.h"
#include "wire/frame.h"

enum { REQUEST_TIMEOUT_MS = 5000 };

struct broker_options {
    const char *state, *rootfs;
};

__attribute__((noreturn)) static void deny(const char *code, const char *format, ...) PRINTF(2);
static void deny(const char *code, const char *format, ...) {
    char *message = xformat("%s %s", code, FORMATTED(format));
    frame_write(STDIN_FILENO, FRAME_DENIED, message, strlen(message));
    shutdown(STDIN_FILENO, SHUT_RDWR);
    _exit(1);
}

static struct broker_options read_options(int argc, char **argv) {
    static const struct option known[] = {
        {"state-dir", required_argument, NULL, 's'}, {"root", required_argument, NULL, 'r'}, {0}};
    struct broker_options options = {.state = STATE_DIR};
    for (int letter = 0; (letter = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        if (letter == '?')
            _exit(2);
        *(letter == 's' ? &options.state : &options.rootfs) = optarg;
    }
    return options;
}

static struct job_request read_request(void) {
    struct job_request request;
    if (read_exactly(STDIN_FILENO, &request, sizeof request, now_ms() + REQUEST_TIMEOUT_MS) < 0)
        deny("bad-request", "The request to the broker was cut short");
    bool on_gpu = request.kind == JOB_DEBUG || request.kind == JOB_PROVE || request.kind == JOB_RUN;
    bool of_process = request.kind == JOB_DEBUG || request.kind == JOB_LIBRARIES || request.kind == JOB_DOWNLOAD ||
                      request.kind == JOB_MIRROR;
    if (memcmp(request.magic, JOB_MAGIC, sizeof request.magic) != 0 || request.kind >= JOB_KINDS ||
        request.wanted >= WANTED_KINDS || request.pid > INT_MAX || (request.pid && !of_process) ||
        (request.wanted != WANTS_AUTO && request.wanted != WANTS_CONTAINER && !on_gpu &&
         request.kind != JOB_DOWNLOAD) ||
        !memchr(request.token, '\0', sizeof request.token))
        deny("bad-request", "The request to the broker is malformed");
    return request;
}

static void authorise(const struct broker_options *options, struct job_request *request, struct token *token,
                      struct account *account) {
    int r = token_verify(options->state, request->token, token);
    explicit_bzero(request->token, sizeof request->token);
    if (r != 0) {
        /* The agent checks first, so this means that something else reached our socket. */
        log_warning("refused a request with a token that is not valid");
        deny("unauthorized", "The token is not valid");
    }
    if (!account_for_token(options->rootfs, token->user, account))
        deny("unauthorized", "The token's account, %s, no longer exists", token->user);
    if (account->identity.uid != token->uid)
        deny("unauthorized", "The token's account, %s, has a new uid; make a new token", token->user);
    bool takes_root = request->wanted == WANTS_ROOT || request->wanted == WANTS_CONTAINER;
    if ((token->uid == 0 || takes_root) && !token->allow_root)
        deny("root-not-allowed",
             "This token does not allow root%s. Make one with 'sudo jetson-debug token create %s --allow-root'",
             request->wanted == WANTS_CONTAINER ? ", which entering a container takes" : "", token->user);
    if (geteuid() != 0 && (token->uid != geteuid() || takes_root))
        deny("root-not-allowed", "This agent was started without root, so it can run sessions only as its own user");
}

static void add_option(struct strv *argv, const char *name, const char *value) {
    if (value)
        strv_format(argv, "--%s=%s", name, value);
}

int main(int argc, char **argv) {
    static const char *const jobs[] = JOB_NAMES;
    static const char *const privileges[] = PRIVILEGE_NAMES;
    signal(SIGPIPE, SIG_IGN);
    struct broker_options options = read_options(argc, argv);
    struct job_request request = read_request();
    struct token token = {0};
    struct account account = {0};
    authorise(&options, &request, &token, &account);
    struct grant grant = grant_decide(options.rootfs, &request, &token, &account);

    struct strv worker = {0};
    strv_take(&worker, helper_path("jetson-debug-worker"));
    strv_add(&worker, jobs[request.kind]);
    add_option(&worker, "user", account.name);
    add_option(&worker, "privilege", privileges[grant.privilege]);
    add_option(&worker, "ceiling", privileges[grant.ceiling]);
    add_option(&worker, "why-root", grant.why_root);
    add_option(&worker, "root", options.rootfs);
    if (grant.enters)
        strv_add(&worker, "--enter");

    struct strv environment = {0};
    strv_add(&environment, "PATH=/usr/sbin:/usr/bin:/sbin:/bin");
    bool launches =
        (request.kind == JOB_DEBUG || request.kind == JOB_RUN || request.kind == JOB_INSPECT) && !request.pid;
    const char *fault = launches && !grant.enters && !options.rootfs ? login_apply(account.name, &environment) : NULL;
    if (fault)
        deny("not-ready", "The board's limits allow %s no session (%s). See /etc/security/limits.conf", account.name,
             fault);

    if (chdir("/") < 0 || !grant_assume(&grant))
        deny("worker-failed", "Cannot become %s: %s", account.name, strerror(errno));
    umask(022);
    reset_signals();
    execve(worker.items[0], worker.items, environment.items);
    deny("worker-failed", "Cannot run %s as %s: %s", worker.items[0], account.name, strerror(errno));
}
