#include "backtrace.h"

#include <string.h>

#include "cli/console.h"
#include "elf/frames.h"

/* Each debug file stands at its own addresses, so each has a session of libdw. */
struct opened_file {
    const char *path;
    Dwfl *session;
    Dwfl_Module *module;
};
typedef VEC(struct opened_file) opened_files;

static char *links;

static Dwfl_Module *open_file(opened_files *opened, const char *path) {
    static const Dwfl_Callbacks callbacks = {NULL, dwfl_build_id_find_debuginfo, dwfl_offline_section_address, &links};
    VEC_FOREACH(file, *opened)
        if (file->path == path)
            return file->module;
    struct opened_file *file = VEC_ADD(*opened);
    *file = (struct opened_file){path, dwfl_begin(&callbacks)};
    file->module = dwfl_report_elf(file->session, path, path, -1, 0, true);
    dwfl_report_end(file->session, NULL, NULL);
    return file->module;
}

int backtrace_apply_symbols(const struct debug_files *files, const json_t *stacks) {
    AUTO_VEC opened_files opened = {0};
    if (!(links = debug_files_link(files)))
        return -1;
    JSON_FOREACH(stack, stacks) {
        json_t *frames = json_array();
        JSON_FOREACH(frame, json_object_get(stack, "frames")) {
            const char *path = json_get_text(files->paths, json_get_text_or(frame, "build_id", ""));
            Dwfl_Module *module = path ? open_file(&opened, path) : NULL;
            if (!module)
                json_array_append(frames, frame);
            else if (!json_get_flag(frame, "inlined"))
                frames_describe(module, strtoull(json_get_text_or(frame, "address", ""), NULL, 16), frame, frames);
        }
        json_object_set_new(stack, "frames", frames);
    }
    VEC_FOREACH(file, opened)
        dwfl_end(file->session);
    return 0;
}

void backtrace_print(const json_t *frames, size_t most) {
    JSON_FOREACH(frame, frames) {
        if (frame_index == most) {
            printf("  (%zu more frames)\n", json_array_size(frames) - most);
            return;
        }
        const char *file = json_get_text(frame, "file");
        AUTO_FREE char *place = file ? xformat("at %s:%lld", file, json_get_number(frame, "line"))
                                     : xformat("in %s+%s", basename(json_get_text_or(frame, "module", "?")),
                                               json_get_text_or(frame, "address", "?"));
        console_line("  #%-2zu %s %s%s", frame_index, json_get_text_or(frame, "function", "??"), place,
                     json_get_flag(frame, "inlined") ? " (inlined)" : "");
    }
}
