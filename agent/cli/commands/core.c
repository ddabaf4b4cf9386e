#include "core.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "base/spawn.h"
#include "base/text.h"
#include "cli/session/host_gdb.h"
#include "cli/stdio/mi.h"
#include "cli/transfer/download.h"
#include "cli/transfer/reports.h"
#include "commands.h"
#include "elf/core.h"
#include "elf/image.h"

enum { FORMAT_VERSION = 1 };

/* The sysroot replaces a file and never changes one, so a hard link is as good as a copy. */
static int link_or_copy(const char *from, const char *to) {
    AUTO_DRAFT struct draft draft = DRAFT_NONE;
    int r = folder_make(FOLDER_OF(to), 0755);
    if (r < 0 || link(from, to) == 0)
        return r;
    AUTO_CLOSE int fd = file_open(from, NULL);
    r = fd < 0 ? fd : draft_open(&draft, to, 0644);
    for (ssize_t count = 1; r == 0 && count;)
        r = (count = sendfile(draft.fd, fd, NULL, 1 << 30)) < 0 ? -errno : 0;
    return r < 0 ? r : draft_commit(&draft);
}

/* The project's own files, as they were when the program loaded them. */
static int fetch_copies(const struct sysroot *sysroot, json_t *copies, const char *root) {
    struct download download = {.client = sysroot->client, .label = "Libraries", .limit = sysroot->cap};
    JSON_MEMBERS(path, copy, copies) {
        AUTO_FREE char *normal = path_normal(path);
        if (json_is_string(copy))
            *VEC_ADD(download.files) = (struct download_file){.path = json_string_value(copy),
                                                              .copy = xformat("%s%s", root, normal),
                                                              .basis = upload_original(sysroot->upload, normal)};
    }
    return download_all(download, 0600);
}

static int keep_files(struct sysroot *sysroot, const json_t *crash, const char *release, const char *core) {
    AUTO_FREE char *folder = xformat("%s.files", core);
    AUTO_FREE char *root = path_under(folder, "root");
    AUTO_FREE char *note_path = path_under(folder, "core.json");
    AUTO_FREE char *program = path_normal(json_get_text_or(crash, "program", "/"));
    AUTO_STRV struct strv loaded = {0};
    AUTO_STRV struct strv paths = {0};
    json_t *copies = json_object_get(crash, "copies");
    strv_add(&loaded, program);
    json_get_texts(crash, "libraries", &loaded);
    STRV_FOREACH(path, loaded)
        if (!json_object_get(copies, *path))
            strv_add(&paths, *path);
    sysroot_update(sysroot, &paths);
    folder_remove(root);
    if (fetch_copies(sysroot, copies, root) < 0)
        return -1;
    int r = folder_make(root, 0755);
    JSON_MEMBERS(path, present, sysroot->seen) {
        AUTO_FREE char *to = xformat("%s%s", root, path);
        r = r == 0 && json_is_true(present) ? link_or_copy(BRIEF(sysroot_file(sysroot, path)), to) : r;
    }
    AUTO_JSON json_t *note =
        json_pack("{sisoso}", "version", FORMAT_VERSION, "program", json_text(program), "release", json_text(release));
    if (r == 0)
        r = json_write_file(note_path, note);
    return r < 0 ? fail("cannot keep the libraries of %s in %s: %s", core, folder, strerror(-r)) : 0;
}

int core_fetch(struct sysroot *sysroot, const char *board_path, const json_t *crash, const char *release,
               const char *core) {
    if (report_fetch(sysroot->client, board_path, core, true) < 0 || keep_files(sysroot, crash, release, core) < 0)
        return -1;
    core_mend(core);
    log_info("the core is here. Open it with: jetson-debug core %s", QUOTED(core));
    return 0;
}

int command_core(const struct options *options) {
    AUTO_FREE char *core = path_absolute(options->operands.items[0]);
    AUTO_FREE char *root = xformat("%s.files/root", core);
    AUTO_FREE char *note_path = xformat("%s.files/core.json", core);
    AUTO_JSON json_t *note = NULL;
    AUTO_CLOSE int fd = file_open(core, NULL);
    if (fd < 0)
        return fail("cannot read %s: %s", options->operands.items[0], file_error(fd));
    int r = json_read_file(note_path, 65536, &note);
    if (r < 0)
        return fail(
            "cannot read %s: %s. 'jetson-debug exec --catch' puts that folder beside the core; keep the two together",
            note_path, file_error(r));
    if (json_get_number(note, "version") > FORMAT_VERSION)
        return fail("%s was written by a newer jetson-debug; upgrade this one", note_path);
    unsigned machine = core_machine(fd);
    if (!machine)
        return fail("%s is not a core file", options->operands.items[0]);
    if ((r = core_mend(core)) < 0)
        return fail("an old gdb wrote %s, and four of its bytes must change before a new one can read it: %s",
                    options->operands.items[0], strerror(-r));
    struct host_gdb gdb = {0};
    AUTO_STRV struct strv argv = {0};
    /* cuda-gdb cuts a core's name at a space, so it gets our descriptor. */
    AUTO_FREE char *core_option = xformat("--core=/proc/%d/fd/%d", getpid(), fd);
    fcntl(fd, F_SETFD, 0);
    r = host_gdb_for_core(options, json_get_version(note, "release"), machine_name(machine), core_option, &gdb);
    strv_take(&argv, gdb.path ? gdb.path : xstrdup(""));
    if (r < 0)
        return -1;
    STRV_ADD_ALL(&argv, "-q", "-iex");
    strv_format(&argv, "set sysroot %s", root);
    strv_format(&argv, "%s%s", root, BRIEF(path_normal(json_get_text_or(note, "program", "/"))));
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
