/* core: opens a core in the host's debugger. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"
#include "cli/crash/core_files.h"
#include "cli/session/host_gdb.h"
#include "cli/stdio/mi.h"
#include "cli/transfer/debug_files.h"
#include "commands.h"
#include "elf/core.h"
#include "elf/debug_file.h"
#include "elf/image.h"
#include "wire/schema.h"

/* cuda-gdb cuts a core's name at a space, and a list of folders at a colon. So it gets a descriptor of ours. */
static char *lend(int fd) {
    return fd >= 0 && fcntl(fd, F_SETFD, 0) == 0 ? xformat("/proc/%d/fd/%d", getpid(), fd) : NULL;
}

static struct strv build_ids_below(const char *root) {
    AUTO_STRV struct strv paths = folder_paths(root);
    struct strv ids = {0};
    for (size_t i = 0; i < paths.count; i++) {
        AUTO_DEBUG_FILE struct debug_file file = {0};
        FOREACH_IN(path, path_is_folder(paths.items[i]) ? folder_paths(paths.items[i]) : (struct strv){0})
            strv_add(&paths, path);
        if (debug_file_read(paths.items[i], &file) && file.build_id)
            strv_add(&ids, file.build_id);
    }
    return ids;
}

/* Where the board no longer has the program, the host's build may stand in. A Jetson's core lacks the program's
 * headers, without which gdb cannot tell where it was loaded, and gdb looks for those only in the sysroot. So the
 * stand-in gets a symlink there, which lasts until the core is next opened. */
static int add_files(const struct options *options, const char *core, const json_t *note, struct strv *argv) {
    CLEANUP(debug_files_free) struct debug_files files = {0};
    AUTO_STRV struct strv settings = {0};
    AUTO_FREE char *root = xformat("%s.files/root", core);
    AUTO_FREE char *names = lend(open(PATH("%s.files/names", core), O_RDONLY | O_DIRECTORY));
    AUTO_FREE char *program = xformat("%s%s", root, BRIEF(path_normal(json_get_text_or(note, "program", "/"))));
    AUTO_FREE char *last_stand_in = path_of_symlink(program);
    if (last_stand_in)
        unlink(program);
    AUTO_STRV struct strv loaded = options->symbols.count ? build_ids_below(root) : (struct strv){0};
    strv_format(&settings, "set sysroot %s", root);
    if (names)
        strv_format(&settings, "set solib-search-path %s", names);
    if (debug_files_find(options, &files) < 0 || debug_files_settings(&files, &settings) < 0)
        return -1;
    STRV_FOREACH(setting, settings)
        STRV_ADD_ALL(argv, "-iex", *setting);
    JSON_FOREACH(text, json_object_get(note, "notes"))
        if (json_is_string(text))
            log_warning("%s", json_string_value(text));
    bool is_there = path_exists(program) && !path_is_folder(program);
    if (is_there)
        debug_files_check_crash(options, &files, &loaded);
    else if (files.program)
        log_warning("%s stands in for the program. Nothing shows that it is the build that crashed", files.program);
    else
        log_warning("the program is missing. If you have the build that crashed, name it with --symbols");
    AUTO_FREE char *stand_in = !is_there && files.program ? path_absolute(files.program) : NULL;
    if (stand_in && (folder_make(FOLDER_OF(program), 0755) < 0 || symlink(stand_in, program) < 0))
        log_warning("cannot write %s, so gdb may find no frames: %s", program, strerror(errno));
    if (is_there || stand_in)
        strv_add(argv, is_there ? program : stand_in);
    return 0;
}

static int open_core(const struct options *options, const char *name) {
    AUTO_FREE char *core = path_absolute(name);
    AUTO_FREE char *note_path = xformat("%s.files/core.json", core);
    AUTO_JSON json_t *note = NULL;
    AUTO_CLOSE int fd = file_open(core, NULL);
    if (fd < 0)
        return fail("cannot read %s: %s", name, file_error(fd));
    int r = json_read_file(note_path, 1 << 20, &note);
    if (r < 0)
        return fail(
            "cannot read %s: %s. 'jetson-debug exec --catch' puts that folder beside the core; keep the two together",
            note_path, file_error(r));
    if (json_get_number(note, "version") > CORE_FORMAT)
        return fail("%s was written by a newer jetson-debug; upgrade this one", note_path);
    unsigned machine = core_machine(fd);
    if (!machine)
        return fail("%s is not a core file", name);
    if ((r = core_mend(core)) < 0)
        return fail("an old gdb wrote %s, and four of its bytes must change before a new one can read it: %s", name,
                    strerror(-r));

    struct host_gdb gdb = {0};
    AUTO_STRV struct strv argv = {0};
    AUTO_FREE char *core_option = xformat("--core=%s", BRIEF(lend(fd)));
    r = host_gdb_for_core(options, json_get_version(note, "release"), machine_name(machine), core_option, &gdb);
    strv_take(&argv, gdb.path ? gdb.path : xstrdup(""));
    strv_add(&argv, "-q");
    if (r < 0 || add_files(options, core, note, &argv) < 0)
        return -1;
    /* gdb looks for each mapped file outside the sysroot first, and warns. */
    if (gdb.traits.pipe && !mi_is_asked(&options->gdb_args))
        STRV_ADD_ALL(&argv, "-ex",
                     BRIEF(traits_without_lines(&gdb.traits, PATH("core-file %s", strchr(core_option, '/')),
                                                "'warning: Can'*' file-backed mapping note processing'")));
    else
        strv_add(&argv, core_option);
    strv_extend(&argv, options->gdb_args.items);
    reset_signals();
    execv(argv.items[0], argv.items);
    return fail("cannot start %s: %s", argv.items[0], strerror(errno));
}

int command_core(const struct options *options) {
    const char *named = options->operands.items[0];
    if (path_exists(named) || !schema_is_id(named))
        return open_core(options, named);
    AUTO_FREE char *core = xformat("%s.core", named);
    bool is_here = path_exists(core) && path_exists(PATH("%s.files/core.json", core));
    return is_here || core_fetch_crash(options, named, core) == 0 ? open_core(options, core) : -1;
}
