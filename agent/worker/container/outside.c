/* The worker that stays on the board while a job is in a container, as wire/container.h tells. It runs as nobody. It
 * chooses what the job takes along: our programs with their libraries, since the image's may be too old or missing; the
 * board's toolkits, for their debuggers; and the facts that a container hides. */
#include <fcntl.h>
#include <sys/prctl.h>

#include "base/capabilities.h"
#include "base/digest.h"
#include "base/io.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"
#include "filter.h"
#include "forwarder.h"
#include "preload/names.h"
#include "probe/program.h"
#include "probe/rootfs.h"
#include "report/report.h"
#include "rules/access.h"
#include "rules/rules.h"

/* Lends a program's libraries, and adds the words that start it with those. `opened` is one that it opens later. */
static void lend_libraries(struct strv *lent, const char *path, const char *opened, struct strv *command) {
    struct program_facts program = program_probe(&(struct program_query){.path = path, .cwd = "/", .opens = opened});
    struct strv folders = {0};
    for (size_t i = 1; i < program.files.count; i++) {
        char *normal = path_normal(program.files.items[i].image.path);
        STRV_ADD_ALL(lent, program.files.items[i].image.path, normal);
        strv_add_unique(&folders, PATH(LENT_FOLDER "%s", FOLDER_OF(normal)));
    }
    STRV_ADD_ALL(command, PATH(LENT_FOLDER "%s", program_image(&program)->interpreter), "--library-path",
                 strv_join(&folders, ":"));
}

/* Gives the path by which the job reaches it, or JSON's null. */
static json_t *lend_server(struct strv *lent, const char *rootfs, const struct server_facts *facts, bool beside) {
    char *server = NULL;
    if (facts->state == SERVER_MISSING || rootfs_locate(rootfs, facts->path, &server) < 0 ||
        !(server = realpath(server, NULL)))
        return json_null();
    /* With what lies around it, unless that is the whole system. */
    char *prefix = path_folder(FOLDER_OF(server));
    bool is_system = is_one_of(prefix, "/ /usr /usr/local") || !has_suffix(FOLDER_OF(server), "/bin");
    STRV_ADD_ALL(lent, is_system ? server : prefix, is_system ? server : prefix);
    if (beside)
        lend_libraries(lent, server, NULL, &(struct strv){0});
    return json_text(PATH("%s%s", beside ? "" : LENT_FOLDER, server));
}

static json_t *groups_for(const struct facts *board, enum node_set set, const struct rights *rights) {
    struct identity user = {rights->uid, rights->gid, {(gid_t *)rights->groups, (size_t)rights->group_count}};
    struct need need = need_for_gpu(&board->gpu, set, &user);
    json_t *groups = json_array();
    VEC_FOREACH(gid, need.groups)
        json_array_append_new(groups, json_integer(*gid));
    return groups;
}

/* The board's report, with what else probe/container.h lists. */
static json_t *describe_board(const struct worker *worker, struct strv *lent, bool beside) {
    struct facts *board = facts_probe(&(struct facts_query){.rootfs = worker->rootfs, .config = &worker->config},
                                      (struct subject){.user = xstrdup("root")});
    const struct rights *user = &worker->grant->advice.rights;
    struct findings findings = {0};
    rules_board(board, &findings);
    json_t *report = report_make(board, &findings);
    json_t *servers = json_array();
    if (beside && access("/etc/ld.so.cache", F_OK) == 0)
        STRV_ADD_ALL(lent, "/etc/ld.so.cache", "/etc/ld.so.cache");
    VEC_FOREACH(toolkit, board->cuda.toolkits)
        json_array_append_new(
            servers, json_pack("{sosososb}", "path", lend_server(lent, worker->rootfs, &toolkit->server, beside),
                               "version", json_version(toolkit->version, 2), "release",
                               json_version(toolkit->server.release, 2), "chosen", toolkit == board->cuda.chosen));
    json_object_update(
        report, json_pack("{sosososos[oo]sbsbsbsisbsi}", "servers", servers, "configured",
                          lend_server(lent, worker->rootfs, &board->cuda.configured, beside), "garbled",
                          json_texts(&board->board.garbled), "backend", json_text(board->cuda.libraries.backend),
                          "groups", groups_for(board, NODES_CUDA, user), groups_for(board, NODES_DEBUG, user),
                          "has_gpu", board->gpu.layout != GPU_NONE, "asleep", board->gpu.asleep, "has_driver",
                          cuda_has_driver(&board->cuda), "timeouts_error", board->system.timeouts_error, "timeouts_on",
                          board->system.timeouts_on, "timeout_ms", (int)board->system.timeout_ms));
    return report;
}

static bool pack_words(const struct strv *words, char *to, size_t room) {
    struct buffer packed = {0};
    STRV_FOREACH(word, *words)
        buffer_add(&packed, *word, strlen(*word) + 1);
    return packed.length < room - 1 && memcpy(to, buffer_text(&packed), packed.length);
}

void outside_serve(struct worker *worker) {
    static const char *const jobs[] = JOB_NAMES;
    static struct entry_plan plan;
    const struct grant *grant = worker->grant;
    int statm = open(PATH("/proc/%d/statm", grant->init), O_RDONLY | O_CLOEXEC);
    struct buffer to_job = {0};
    struct frame frame;
    while (frame_take(&to_job, &frame) <= 0)
        if (buffer_read(&to_job, JOB_FD) <= 0)
            _exit(1);
    json_t *about = json_loadb(frame.data, frame.length, 0, NULL);
    json_t *config = json_object_get(about, "config");
    const char *name = container_name(json_object_get(about, "engine"));
    bool beside = json_get_flag(about, "beside");

    struct strv lent = {0};
    struct strv command = {0};
    if (*grant->lend)
        STRV_ADD_ALL(&lent, grant->lend, grant->lend);
    if (job_uses_gpu(grant->request.kind) || grant->request.kind == JOB_INSPECT || grant->request.kind == JOB_REPORT)
        json_object_set_new(about, "board", describe_board(worker, &lent, beside));
    if (json_object_get(about, "board") && json_object_get(json_object_get(about, "engine"), "OCIRuntime"))
        json_object_set_new(json_object_get(about, "board"), "podman",
                            json_version(package_version(worker->rootfs, "podman"), 2));
    FOREACH_IN(helper, strv_of(WORKER_NAME " " GUARD_NAME " " SHIM_NAME, " "))
        STRV_ADD_ALL(&lent, helper_path(helper), UNDER(HELPER_DIR, helper));
    lend_libraries(&lent, helper_path(WORKER_NAME), DIGEST_LIBRARY, &command);
    strv_add(&command, LENT_FOLDER HELPER_DIR "/" WORKER_NAME);
    STRV_FOREACH(word, command)
        replace(word, SWAPPED(*word, LENT_FOLDER, beside ? "" : LENT_FOLDER));
    json_object_set_new(about, "command", json_texts(&command));
    strv_add(&command, jobs[grant->request.kind]);
    int r = filter_compile(json_object_get(json_object_get(config, "linux"), "seccomp"), &plan);
    if (r < 0)
        _exit(1 | worker_refuse("not-ready", NULL,
                                "Cannot enter container %s with no more than its rights: its seccomp profile: %s", name,
                                strerror(-r)));
    if (!pack_words(&lent, plan.lent, sizeof plan.lent) || !pack_words(&command, plan.command, sizeof plan.command) ||
        prctl(PR_SET_DUMPABLE, 0) < 0 || !capabilities_set(0, 0, 0) || write_all(JOB_FD, &plan, sizeof plan) < 0)
        _exit(1);

    json_object_del(config, "linux");
    frame_add_json(&to_job, FRAME_CONTAINER, about);
    frame_add(&to_job, FRAME_SETTINGS, worker->config.text, strlen(worker->config.text));
    frame_add_json(&to_job, FRAME_REQUEST, worker->asked->json);
    forwarder_serve(worker, name, statm, to_job);
}
