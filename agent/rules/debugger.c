#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "flags.h"
#include "rules/cure.h"
#include "rules/rules.h"
#include "wording.h"

/* In a container whose own server, if it has one, cannot be used. */
static void check_lent_server(const struct facts *facts, struct findings *findings) {
    const char *id = "debugger.server";
    const struct cuda_facts *cuda = &facts->cuda;
    const struct server_facts *server = cuda->server;
    struct version wanted = cuda->chosen ? cuda->chosen->version : cuda->driver;
    const char *why = facts->container->seen_at ? "This attach takes more rights than the image's debugger may have"
                                                : "The image has no debugger";
    AUTO_FREE char *package = versioned_package("cuda-gdb", wanted);
    struct finding *finding = NULL;
    if (!server || server->state == SERVER_MISSING) {
        finding = findings_add(findings, id, STATE_FAIL, "%s, and the board has no cuda-gdbserver to lend", why);
    } else if (server->state == SERVER_BROKEN) {
        finding = findings_add(findings, id, STATE_FAIL, "%s, and the board's does not start there: %s", why,
                               server->failure);
    } else if (server->plain) {
        finding =
            findings_add(findings, id, json_get_text(facts->container->board, "configured") ? STATE_WARN : STATE_FAIL,
                         "%s, and the board's is a plain gdbserver: CPU code only", why);
    } else if (cuda->chosen && server->release.parts && version_compare(server->release, wanted) < 0) {
        finding = findings_add(findings, id, server->release.major < wanted.major ? STATE_FAIL : STATE_WARN,
                               "%s, and the board's, %s, is older than its CUDA %s", why, RELEASE(server->release),
                               RELEASE(wanted));
    } else {
        findings_add(findings, id, STATE_PASS, "%s; the board's cuda-gdbserver %s fits", why, RELEASE(server->release));
        return;
    }
    if (facts->container->seen_at || !server) {
        finding_advise(finding, "Install %s on the board; the container can run on.", package);
        strv_format(&finding->commands, "sudo apt install %s", package);
    }
    if (!facts->container->seen_at)
        finding_advise(finding, "%s to the image's Dockerfile: RUN apt-get update && apt-get install -y %s",
                       server ? "Add" : "Or add", package);
}

static void check_server(const struct facts *facts, struct findings *findings) {
    const struct cuda_facts *cuda = &facts->cuda;
    const struct server_facts *server = cuda->server;
    bool cramped = server && server->state == SERVER_BROKEN && after_prefix(server->failure, NO_TMPDIR);
    if (server && server->state == SERVER_BROKEN && after_prefix(server->failure, NO_PRELOAD) && facts->subject.user) {
        finding_advise(
            findings_add(findings, "debugger.server", STATE_FAIL, "cuda-gdbserver does not start: %s", server->failure),
            "Install jetson-debug-agent again. If that does not help, %s C library is older than 2.27.",
            facts->container ? "the image's" : "the board's");
        return;
    }
    if (facts->container && (!server || cuda->lent) && !cramped) {
        check_lent_server(facts, findings);
        return;
    }
    AUTO_FREE char *package = versioned_package("cuda-gdb", cuda->chosen ? cuda->chosen->version : cuda->driver);
    struct finding *finding = NULL;
    if (!server || server->state == SERVER_MISSING) {
        finding = findings_add(findings, "debugger.server", STATE_FAIL, "cuda-gdbserver is missing");
        if (server)
            strv_format(&finding->evidence, "There is no %s", server->path);
        if (server == &cuda->configured)
            finding_advise(finding, "Correct the 'gdbserver' setting.");
        else
            advise_install(facts, finding, package, "cuda-gdb");
        return;
    }
    if (server->state != SERVER_BROKEN && fail_if_closed(facts, &facts->server_file, X_OK, "debugger.server", findings))
        return;
    if (server->state == SERVER_BROKEN) {
        /* What a program prints may quote a file. */
        const char *failure = facts->subject.user ? server->failure : "'jetson-debug check' on the board says why";
        finding = findings_add(findings, "debugger.server", STATE_FAIL, "cuda-gdbserver does not start: %s", failure);
        finding->symptom = "Remote connection closed";
        finding_advise(finding, "%s",
                       cramped ? "Make room in /tmp, and see that it can be written."
                               : "Install what it lacks, or install it again.");
        if (facts->board.apt && !cramped)
            strv_format(&finding->commands, "sudo apt install --reinstall %s", package);
    } else if (server->plain) {
        finding = findings_add(findings, "debugger.server", server == &cuda->configured ? STATE_WARN : STATE_FAIL,
                               "The server is a plain gdbserver: CPU code only, with a plain gdb");
        finding->symptom = "Server doesn't support CUDA.";
        advise_install(facts, finding, package, "cuda-gdb");
    } else {
        finding =
            findings_add(findings, "debugger.server", STATE_PASS, "cuda-gdbserver %s %s", RELEASE(server->release),
                         server->state == SERVER_STARTS ? "starts"
                         : facts->simulated             ? "is installed (not started: this is another tree)"
                                                        : "is installed");
    }
    strv_format(&finding->evidence, "The server is %s", server->path);
    if (server->protocol.parts)
        strv_format(&finding->evidence, "It speaks protocol %s", FULL_VERSION(server->protocol));
}

static void check_backend(const struct facts *facts, struct findings *findings) {
    const struct cuda_facts *cuda = &facts->cuda;
    struct version toolkit = cuda->chosen ? cuda->chosen->version : cuda->driver;
    bool jetson = board_is_jetson(&facts->board);
    bool needed = jetson ? toolkit.major >= 13 || cuda->driver.major >= 13
                         : version_compare(toolkit, (struct version){2, 11, 8, 0}) >= 0;
    bool shipped = jetson && version_compare(facts->board.l4t, (struct version){2, 36, 3, 0}) >= 0;
    const char *package = "nvidia-l4t-cudadebuggingsupport";
    if ((!needed && !shipped) || (cuda->server && cuda->server->plain)) {
        findings_add(findings, "debugger.backend", STATE_SKIP, "This release needs no separate back end");
    } else if (cuda->libraries.backend) {
        findings_add(findings, "debugger.backend", STATE_PASS, "The back end is %s", cuda->libraries.backend);
    } else {
        struct finding *finding = findings_add(findings, "debugger.backend", needed ? STATE_FAIL : STATE_WARN,
                                               "libcudadebugger.so.1 is missing, so kernels %s past every breakpoint",
                                               needed ? "run" : "may run");
        strv_format(&finding->evidence, "CUDA %s keeps the debugger's back end in that library", RELEASE(toolkit));
        if (facts->board.container)
            advise_mount(facts, finding, "libcudadebugger.so.1",
                         facts->container ? json_get_text(facts->container->board, "backend") : NULL);
        else if (shipped && facts->board.apt)
            advise_install(facts, finding, package, "");
        else
            finding_advise(finding, "Install the package or recipe of the driver that has it.");
        if (facts->board.apt && !facts->board.container && !shipped)
            strv_add(&finding->commands, "apt-cache search 'cuda.*debugger'");
    }
}

/* Why the subject cannot use the debugger's folder, or null. */
static char *tmpdir_fault(const struct facts *facts) {
    const struct system_facts *system = &facts->system;
    const struct identity *who = &facts->subject.identity;
    const struct path_facts *place = system->debugger_folder.error ? &system->tmpdir : &system->debugger_folder;
    const struct inode_facts *obstacle = access_obstacle(place, who, W_OK | X_OK);
    const struct inode_facts *target = permissions_target(place);
    if (permissions_missing(place))
        return xformat("%s is missing", place->path);
    if (target && !S_ISDIR(target->mode))
        return xformat("%s is not a folder", place->path);
    if (obstacle)
        return inode_phrase(facts, obstacle);
    if (system->tmpdir_read_only || system->tmpdir_full)
        return xformat("%s is %s", system->tmpdir.path, system->tmpdir_full ? "full" : "read-only");
    return NULL;
}

static void advise_tmpfs(struct finding *finding, const char *folder) {
    AUTO_FREE char *flag = xformat("--tmpfs %s", folder);
    AUTO_FREE char *line = xformat("tmpfs: [\"%s\"]", folder);
    advise_flag(finding, flag, line);
}

static void check_tmpdir(const struct facts *facts, struct findings *findings) {
    const struct path_facts *tmpdir = &facts->system.tmpdir;
    AUTO_FREE char *who = subject_phrase(facts);
    AUTO_FREE char *fault = tmpdir_fault(facts);
    if (facts->subject.via_agent && facts->container && fault) {
        struct finding *finding = findings_add(findings, "debugger.tmpdir", STATE_WARN,
                                               "Launching works, but not attaching to a CUDA program: %s", fault);
        advise_tmpfs(finding, tmpdir->path);
    } else if (facts->subject.via_agent) {
        findings_add(findings, "debugger.tmpdir", STATE_PASS, "Each session has a temporary folder of its own");
    } else if (tmpdir->error && (facts->simulated || !fault)) {
        findings_add(findings, "debugger.tmpdir", STATE_UNKNOWN, "Cannot examine %s", tmpdir->path);
    } else if (!fault) {
        findings_add(findings, "debugger.tmpdir", STATE_PASS, "%s can use %s", who, facts->system.debugger_folder.path);
    } else {
        struct finding *finding = findings_add(findings, "debugger.tmpdir", STATE_FAIL, "%s cannot use %s", who,
                                               facts->system.debugger_folder.path);
        strv_add(&finding->evidence, fault);
        if (facts->container) {
            advise_tmpfs(finding, tmpdir->path);
            return;
        }
        AUTO_CURE struct cure cure = {0};
        cure_tmpdir(facts, &cure);
        strv_extend(&finding->commands, cure.commands.items);
        finding_advise(finding, cure.commands.count ? "Open the folder, or set TMPDIR to one of your own."
                                                    : "Set TMPDIR to a folder of your own.");
        if (!cure.commands.count)
            strv_add(&finding->commands, "mkdir -p ~/tmp && export TMPDIR=~/tmp");
    }
}

void rules_debugger(const struct facts *facts, struct findings *findings) {
    check_server(facts, findings);
    check_backend(facts, findings);
    check_tmpdir(facts, findings);
}

void rules_host_version(struct version host, struct version release, struct version protocol,
                        struct findings *findings) {
    const char *id = "debugger.host-version";
    struct version server = host.parts == 3 ? protocol : release;
    if (!server.parts) {
        findings_add(findings, id, STATE_UNKNOWN, "The server's %s is not known",
                     host.parts == 3 ? "protocol" : "release");
    } else if (version_compare(host, server) == 0 && (host.parts < 3 || host.patch == server.patch)) {
        findings_add(findings, id, STATE_PASS, "The host's cuda-gdb %s matches the server", FULL_VERSION(host));
    } else {
        struct finding *finding =
            findings_add(findings, id, STATE_FAIL, "The host's cuda-gdb is %s, but the board's cuda-gdbserver is %s",
                         FULL_VERSION(host), FULL_VERSION(server));
        strv_add(&finding->evidence, "The two must be of one release; some say no more than \"Can't kill process\"");
        finding_advise(finding, "Install cuda-gdb %s on the host. It can stand beside other releases.",
                       RELEASE(release));
        strv_format(&finding->commands, "sudo apt install %s", BRIEF(versioned_package("cuda-gdb", release)));
    }
}
