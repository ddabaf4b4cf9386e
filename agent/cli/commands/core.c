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
#include "commands.h"
#include "host_gdb.h"

enum { FORMAT_VERSION = 1 };

/* The sysroot replaces a file and never changes one, so a hard link is as good as a copy. */
static int link_or_copy(const char *from, const char *to) {
    AUTO_FREE char *folder = path_folder(to);
    AUTO_DRAFT struct draft draft = DRAFT_NONE;
    int r = folder_make(folder, 0755);
    if (r < 0 || link(from, to) == 0)
        return r;
    AUTO_CLOSE int fd = file_open(from, NULL);
    r = fd < 0 ? fd : draft_open(&draft, to, 0644);
    for (ssize_t count = 1; r == 0 && count;)
        r = (count = sendfile(draft.fd, fd, NULL, 1 << 30)) < 0 ? -errno : 0;
    return r < 0 ? r : draft_commit(&draft);
}

int core_keep_files(struct host_session *session, const json_t *crash, const char *core) {
    AUTO_FREE char *folder = xformat("%s.files", core);
    AUTO_FREE char *root = path_under(folder, "root");
    AUTO_FREE char *note_path = path_under(folder, "core.json");
    AUTO_FREE char *program = path_normal(json_get_text_or(crash, "program", "/"));
    AUTO_STRV struct strv paths = {0};
    strv_add(&paths, program);
    json_get_texts(crash, "libraries", &paths);
    sysroot_update(&session->sysroot, &paths);
    folder_remove(root);
    int r = folder_make(root, 0755);
    JSON_MEMBERS(path, present, session->sysroot.seen) {
        AUTO_FREE char *from = sysroot_file(&session->sysroot, path);
        AUTO_FREE char *to = xformat("%s%s", root, path);
        r = r == 0 && json_is_true(present) ? link_or_copy(from, to) : r;
    }
    AUTO_JSON json_t *note = json_pack("{sisoso}", "version", FORMAT_VERSION, "program", json_text(program), "release",
                                       json_text(json_get_text(session->document, "release")));
    if (r == 0)
        r = json_write_file(note_path, note);
    return r < 0 ? fail("cannot keep the libraries of %s in %s: %s", core, folder, strerror(-r)) : 0;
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
    struct host_gdb gdb = {0};
    AUTO_STRV struct strv argv = {0};
    AUTO_FREE char *program = path_normal(json_get_text_or(note, "program", "/"));
    r = host_gdb_for_core(options, version_parse(json_get_text(note, "release"), NULL), &gdb);
    strv_take(&argv, gdb.path ? gdb.path : xstrdup(""));
    if (r < 0)
        return -1;
    STRV_ADD_ALL(&argv, "-q", "-iex");
    strv_format(&argv, "set sysroot %s", root);
    strv_format(&argv, "%s%s", root, program);
    strv_format(&argv, "--core=%s", core);
    strv_extend(&argv, options->gdb_args.items);
    reset_signals();
    execv(argv.items[0], argv.items);
    return fail("cannot start %s: %s", argv.items[0], strerror(errno));
}
