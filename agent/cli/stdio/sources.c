#include "sources.h"

#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/saved.h"
#include "base/source_names.h"
#include "base/text.h"
#include "probe/program.h"
#include "wire/stdio.h"

enum { PIECE = 256 * 1024 };

char *sources_offer_script(struct sources *sources, const char *path) {
    AUTO_FREE char *absolute =
        after_prefix(path, "~/") && getenv("HOME") ? path_under(getenv("HOME"), path + 2) : path_absolute(path);
    AUTO_FREE char *normal = path_normal(absolute);
    strv_add_unique(&sources->scripts, normal);
    return xformat(HOST_PREFIX "%s", normal);
}

char *sources_init_file(void) {
    AUTO_FREE char *config = path_folder(BRIEF(xdg_folder("XDG_CONFIG_HOME", ".config")));
    const char *home = after_prefix(getenv("HOME"), "/") ? getenv("HOME") : "/nonexistent";
    const char *places[][2] = {
        {config, "gdb/cuda-gdbinit"}, {home, ".cuda-gdbinit"}, {config, "gdb/gdbinit"}, {home, ".gdbinit"}};
    for (size_t i = 0; i < COUNT(places); i++) {
        AUTO_FREE char *path = path_under(places[i][0], places[i][1]);
        if (access(path, R_OK) == 0)
            return TAKE(path);
    }
    return NULL;
}

/* The scripts that it sources are the host's too. */
static bool read_script(struct sources *sources, const char *path, struct buffer *content) {
    AUTO_FREE char *text = NULL;
    if (has_suffix(path, ".py") || saved_read(path, STDIO_MAX_FILE, &text) < 0)
        return file_read(path, STDIO_MAX_FILE, content) == 0;
    for (char *rest = text; rest;) {
        char *line = strsep(&rest, "\n");
        AUTO_FREE char *copy = xstrdup(line);
        const char *named = after_prefix(trim(copy), "source ");
        AUTO_FREE char *offered =
            named && *named != '-' ? sources_offer_script(sources, named + strspn(named, " ")) : NULL;
        bool is_ours = offered && access(offered + strlen(HOST_PREFIX), R_OK) == 0;
        buffer_format(content, "%s%s\n", is_ours ? "source " : "", is_ours ? offered : line);
    }
    return true;
}

static bool lies_openly_in(const char *path, const char *folder) {
    const char *below = folder && folder[1] ? path_below(path, folder) : NULL;
    return below && !path_is_hidden(below);
}

static bool may_leave(const struct sources *sources, const char *real) {
    const struct manifest *manifest = &sources->upload->manifest;
    AUTO_FREE char *beside = sources->upload->sent_program ? path_folder(sources->upload->sent_program) : NULL;
    bool allowed = lies_openly_in(real, sources->options->project) || lies_openly_in(real, beside);
    STRV_FOREACH(folder, sources->options->sources) {
        AUTO_FREE char *named = realpath(*folder, NULL);
        allowed |= lies_openly_in(real, named);
    }
    STRV_FOREACH(chosen, manifest->chosen)
        allowed |= lies_openly_in(real, *chosen);
    return allowed && is_source_name(real) && !path_is_excluded(sources->options, real);
}

static bool read_source(struct sources *sources, const char *path, struct buffer *content) {
    AUTO_FREE char *real = realpath(path, NULL);
    if (real && may_leave(sources, real))
        return file_read(real, STDIO_MAX_FILE, content) == 0;
    if (real && !is_system_path(real) && !sources->told && !sources->withheld)
        sources->withheld = TAKE(real);
    return false;
}

void sources_answer(struct sources *sources, const char *path, struct buffer *to_board) {
    AUTO_BUFFER struct buffer content = {0};
    const char *script = after_prefix(path, HOST_PREFIX);
    AUTO_FREE char *packaged = sources->debug_files ? debug_files_source(sources->debug_files, path) : NULL;
    struct stat status;
    bool found = (script     ? strv_find(&sources->scripts, script) >= 0 && read_script(sources, script, &content)
                  : packaged ? file_read(packaged, STDIO_MAX_FILE, &content) == 0
                             : read_source(sources, path, &content)) &&
                 stat(script     ? script
                      : packaged ? packaged
                                 : path,
                      &status) == 0;
    for (size_t length = 0; found && (length = min_size(content.length, PIECE)); buffer_drop(&content, length))
        frame_add(to_board, STDIO_FILE, content.data, length);
    AUTO_FREE char *time = found ? xformat("%jd", (intmax_t)status.st_mtime) : xstrdup("");
    frame_add(to_board, STDIO_ANSWER, time, strlen(time));
}

void sources_free(struct sources *sources) {
    strv_free(&sources->scripts);
    free(sources->withheld);
}
