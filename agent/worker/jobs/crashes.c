/* What has died on the board. The journal's reader has the records, and this adds what a core shows. */
#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/capabilities.h"
#include "base/file.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"
#include "elf/image.h"
#include "report/report.h"
#include "wire/crashes.h"
#include "worker/crash/mapped.h"
#include "worker/stack/unwind.h"
#include "worker/worker.h"

#define NOTE(story, ...) json_array_append_new(json_object_get(story, "notes"), json_text(PATH(__VA_ARGS__)))

static void describe_file(const struct mapped_file *file, json_t *story) {
    static const char *const states[] = {"same", "touched", "other", "missing"};
    AUTO_IMAGE struct image image = {0};
    if (file->state < FILE_OTHER)
        image_read(dup(file->fd), file->path, false, &image);
    json_array_append_new(json_object_get(story, "files"),
                          json_pack("{sosssososo}", "path", json_text(file->path), "state", states[file->state], "at",
                                    json_text(file->state < FILE_OTHER ? file->at : NULL), "build_id",
                                    json_text(image.build_id), "soname", json_text(image.soname)));
}

/* After an upgrade there may be hundreds, so a note names the first few. */
static void note_files(const mapped_files *files, json_t *story) {
    enum { NAMED = 3 };
    static const char *const notes[] = {
        [FILE_TOUCHED] = "Replaced since the crash, perhaps by another build, whose lines and variables would be wrong",
        [FILE_OTHER] = "Replaced by another build since the crash, and so left out",
        [FILE_MISSING] = "No longer on the board, or not readable with this token, and so left out"};
    for (unsigned state = FILE_TOUCHED; state < COUNT(notes); state++) {
        AUTO_STRV struct strv paths = {0};
        size_t count = 0;
        VEC_FOREACH(file, *files)
            if (file->state == state && count++ < NAMED)
                strv_add(&paths, file->path);
        if (count)
            NOTE(story, "%s: %s%s.", notes[state], BRIEF(strv_join(&paths, ", ")),
                 count > NAMED ? PATH(", and %zu more", count - NAMED) : "");
    }
}

/* Each module has its file as its data. */
static int give_file(UNUSED Dwfl_Module *module, void **context, UNUSED const char *name, UNUSED Dwarf_Addr base,
                     char **path, UNUSED Elf **elf) {
    const struct mapped_file *file = *context;
    *path = file->state < FILE_OTHER ? xstrdup(file->at) : NULL;
    return *path ? dup(file->fd) : -1;
}

static void add_frames(const mapped_files *files, struct dump *dump, json_t *story) {
    static const Dwfl_Callbacks callbacks = {give_file, dwfl_standard_find_debuginfo};
    struct unwinder unwinder = {dwfl_begin(&callbacks), dump_read, dump};
    struct backtrace backtrace = {0};
    void **context = NULL;
    VEC_FOREACH(file, *files)
        if (dwfl_module_info(dwfl_report_module(unwinder.session, file->path, file->start, file->end), &context, NULL,
                             NULL, NULL, NULL, NULL, NULL))
            *context = file;
    unwinder_attach(&unwinder, dump->thread.id);
    unwinder_trace(&unwinder, &dump->thread, &backtrace);
    json_object_set_new(story, "frames", unwinder_describe(&unwinder, &backtrace));
    dwfl_end(unwinder.session);
}

static char *why_no_core(const json_t *record, int error) {
    if (!record)
        return xstrdup("No core was kept. 'jetson-debug status' says whether the next crash would leave one");
    return xstrdup(error == -ENODATA ? "systemd-coredump kept no core. It may have been too large, or the disk too full"
                   : error == -ENOENT
                       ? "The core is gone. systemd deletes old ones, and those that no longer fit its cap"
                   : error == -EACCES ? "Only root may read this core. Pair with --allow-root"
                                      : PATH("The core cannot be read: %s", file_error(error)));
}

/* An account can write a record itself, so its paths are opened with no more than the token's rights. */
static bool add_core(const json_t *record, json_t *story) {
    const char *path = json_get_text(record, "file");
    struct rlimit most;
    bool is_kept = path && streq(FOLDER_OF(path), CORES_FOLDER);
    AUTO_CLOSE int fd = !is_kept ? -ENODATA : has_suffix(path, ".xz") ? -ENOTSUP : file_open(path, NULL);
    if (fd < 0 && (record || crash_signal_name((int)json_get_number(story, "signal"))))
        NOTE(story, "%s.", BRIEF(why_no_core(record, fd)));
    if (fd < 0)
        return true;
    if (getrlimit(RLIMIT_NOFILE, &most) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){most.rlim_max, most.rlim_max});
    AUTO_VEC mapped_files files = mapped_open(record, json_get_text(story, "container"));
    if (prctl(PR_SET_DUMPABLE, 0) < 0 || !capabilities_set(0, 0, 0))
        return false;
    CLEANUP(dump_close) struct dump dump = {.stream = {fd, path}};
    if (!dump_open(&dump)) {
        NOTE(story, "The core is damaged, or is not of a 64-bit program, so there is no backtrace.");
        return true;
    }
    json_set_text(story, "core", path);
    VEC_FOREACH(file, files) {
        mapped_judge(file, &dump);
        describe_file(file, story);
    }
    note_files(&files, story);
    if (!dump_is_whole(&dump))
        NOTE(story, "The core is cut short or damaged, so the backtrace may be incomplete or wrong.");
    add_frames(&files, &dump, story);
    return true;
}

static json_t *find_causes(const json_t *story) {
    AUTO_SCANNER struct sign_scanner scanner = {0};
    AUTO_STRV struct strv lines = {0};
    const json_t *gpu = json_object_get(story, "gpu");
    json_get_texts(story, "log", &lines);
    json_get_texts(json_get_flag(gpu, "proven") || streq(json_get_text(story, "cause"), "gpu-fault") ? gpu : NULL,
                   "lines", &lines);
    if (streq(json_get_text(story, "cause"), "out-of-memory"))
        strv_add(&lines, "Out of memory: Killed process");
    AUTO_FREE char *text = strv_join(&lines, "\n");
    signs_scan_failure(&scanner, text, strlen(text));
    AUTO_JSON json_t *explanation = explanation_make(&scanner, NULL);
    return json_incref(json_object_get(explanation, "causes"));
}

int job_crashes(struct worker *worker) {
    AUTO_FREE char *request = json_dumps(worker->asked->json, 0);
    AUTO_BUFFER struct buffer text = {0};
    frame_write(JOURNAL_FD, FRAME_REQUEST, request, strlen(request));
    while (buffer_read(&text, JOURNAL_FD) > 0)
        continue;
    AUTO_JSON json_t *answer = json_loads(buffer_text(&text), 0, NULL);
    bool sees_all = worker->ceiling == PRIVILEGE_ROOT;
    if (!answer || json_get_text(answer, "error"))
        return worker_refuse("worker-failed", NULL, "Cannot read the journal: %s",
                             json_get_text_or(answer, "error", "its reader gave no answer"));
    if (!json_object_size(answer))
        return worker_refuse("not-found", NULL, "The journal has no crash %s%s. 'jetson-debug crashes' lists them",
                             worker->asked->id, sees_all ? "" : " of your account's");
    if (!worker->asked->id)
        return worker_send(FRAME_REPLY, TAKE(answer));
    AUTO_JSON json_t *record = json_incref(json_object_get(answer, "record"));
    AUTO_JSON json_t *blank =
        json_pack("{sns[]s[]s[]sb}", "core", "frames", "files", "notes", "all_accounts", sees_all);
    json_object_del(answer, "record");
    json_object_update(answer, blank);
    if (!add_core(record, answer))
        return worker_refuse("worker-failed", NULL, "Cannot give up the job's rights: %s", strerror(errno));
    json_object_set_new(answer, "causes", find_causes(answer));
    return worker_send(FRAME_REPLY, TAKE(answer));
}
