#include "tool.h"

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "probe/rootfs.h"
#include "rules/rules.h"
#include "wire/stdio.h"

#define SAW_NO_CUDA "terminated before first instrumented API call|No CUDA-MEMCHECK results found"
/* When compute-sanitizer is told that the program need not use CUDA, and it does not, the exit code is 0 whatever
 * became of the program. So a shell notes the program's own. Signals go to the whole group, and it waits for what they
 * do. */
#define NOTE_EXIT "trap : HUP INT QUIT TERM USR1 USR2; \"$@\"; code=$?; echo $code >\"$0\"; exit $code"
/* With these, the sanitizer might watch only that shell, or not tell us what it saw. */
#define NO_NOTE_WITH "--target-processes --require-cuda-init --log-file --print-level --quiet"

/* A worker does one job. */
static char *exit_note;

static bool gives_any(const struct strv *arguments, const char *options) {
    bool gives = false;
    STRV_FOREACH(word, *arguments)
        gives |= is_one_of(BRIEF(xstrndup(*word, strcspn(*word, "="))), options);
    return gives;
}

/* As far as its files show. A script's do not. */
static bool uses_cuda(const struct session_job *job) {
    bool uses = false;
    VEC_FOREACH(file, job->program.files)
        uses |= file->image.device.images.count || after_prefix(basename(file->image.path), "libcuda.") ||
                after_prefix(basename(file->image.path), "libcudart.");
    return uses;
}

bool tool_prepare(struct session_job *job, const char *stem) {
    const struct tool *tool = job->asked->tool;
    const struct strv *theirs = &job->asked->tool_args;
    const char *path = job->facts->tools[tool - tools];
    AUTO_FREE char *real = NULL;
    if (!path || rootfs_locate(job->worker->rootfs, path, &real) < 0)
        return REFUSED("not-ready", NULL, "The %s has no tool for %s. There: %s",
                       job->facts->container ? "image" : "board", tool->name,
                       BRIEF(rules_tool_advice(job->facts, tool)));
    struct strv *command = &job->launch.tool;
    strv_add(command, real);
    /* The profilers expand a % in their report's name. */
    FOREACH_IN(word, strv_of(tool->arguments, "|"))
        strv_take(command, SWAPPED(word, "%", BRIEF(SWAPPED(stem, "%", "%%"))));
    /* cuda-memcheck has only the first, and no tool takes an option twice. */
    bool is_memcheck = streq(basename(path), "cuda-memcheck");
    AUTO_STRV struct strv defaults = strv_of(tool->defaults, "|");
    for (size_t i = 0; i < (is_memcheck ? 2 : defaults.count); i += 2)
        if (!gives_any(theirs, defaults.items[i]))
            STRV_ADD_ALL(command, defaults.items[i], defaults.items[i + 1]);
    if (tool->needs == TOOL_DEBUGS && !is_memcheck && !uses_cuda(job) && access("/bin/sh", X_OK) == 0 &&
        !gives_any(theirs, NO_NOTE_WITH)) {
        exit_note = path_under(job->scratch.path, "exit-code");
        STRV_ADD_ALL(command, "--require-cuda-init", "no");
    }
    strv_extend(command, theirs->items);
    if (exit_note)
        STRV_ADD_ALL(command, "/bin/sh", "-c", NOTE_EXIT, exit_note);
    job->stdio.refusals = tool->refusals;
    return true;
}

static bool saw_no_cuda(const struct buffer *output) {
    bool said = false;
    FOREACH_IN(text, strv_of(SAW_NO_CUDA, "|"))
        said |= output->length && memmem(output->data, output->length, text, strlen(text));
    return said;
}

int tool_judge(const struct session_job *job, bool has_report, json_t *outcome) {
    const struct tool *tool = job->asked->tool;
    bool unchecked = tool->needs == TOOL_DEBUGS && saw_no_cuda(&job->stdio.tail);
    AUTO_FREE char *noted = exit_note ? file_text(exit_note) : NULL;
    uint64_t own_code = 0;
    bool was_cut = exit_note && !(noted && parse_number(trim(noted), 255, &own_code)) && unchecked;
    bool excused = unchecked && (!uses_cuda(job) || gives_any(&job->asked->tool_args, "--require-cuda-init"));
    const char *fault = job->stdio.refused             ? "did not do its work"
                        : tool->endings && !has_report ? "wrote no report"
                        : was_cut                      ? "did not run the program to its end"
                        : unchecked                    ? "saw no CUDA call, so nothing was checked"
                                                       : NULL;
    bool fails = fault && (!excused || was_cut || job->stdio.refused);
    int code = job->stdio.exit_code ? job->stdio.exit_code : own_code ? (int)own_code : fails ? EXIT_OF_EXEC : 0;
    if (fault)
        json_set_text(outcome, "detail",
                      PATH("%s %s%s", tool->name, fault, fails && !job->stdio.exit_code ? ", though it exited 0" : ""));
    return code;
}
