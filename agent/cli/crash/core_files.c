#include "core_files.h"

#include <errno.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/time.h>
#include <unistd.h>

#include "archive/unpack.h"
#include "base/file.h"
#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/transfer/download.h"
#include "cli/transfer/reports.h"
#include "elf/core.h"
#include "elf/debug_file.h"
#include "wire/schema.h"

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

static int link_sysroot(const struct sysroot *sysroot, const char *root) {
    int r = folder_make(root, 0755);
    JSON_MEMBERS(path, present, sysroot->seen) {
        AUTO_FREE char *to = xformat("%s%s", root, path);
        r = r == 0 && json_is_true(present) ? link_or_copy(BRIEF(sysroot_file(sysroot, path)), to) : r;
    }
    return r;
}

/* It comes last, and so shows that the folder is whole. `r` is how the rest has gone. */
static int write_note(int r, const char *core, const char *program, const char *release, json_t *notes) {
    AUTO_JSON json_t *note = json_pack("{sisososO}", "version", CORE_FORMAT, "program", json_text(program), "release",
                                       json_text(release), "notes", notes);
    /* gdb warns of a program that is newer than its core, as our copy would be. */
    utimes(core, NULL);
    r = r < 0 ? r : json_write_file(PATH("%s.files/core.json", core), note);
    return r < 0 ? fail("cannot keep the libraries of %s in %s.files: %s", core, core, strerror(-r)) : 0;
}

static int keep_files(struct sysroot *sysroot, const json_t *crash, const char *release, const char *core) {
    AUTO_FREE char *root = xformat("%s.files/root", core);
    AUTO_FREE char *program = path_normal(json_get_text_or(crash, "program", "/"));
    AUTO_JSON json_t *notes = json_array();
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
    return fetch_copies(sysroot, copies, root) < 0
               ? -1
               : write_note(link_sysroot(sysroot, root), core, program, release, notes);
}

int core_fetch(struct sysroot *sysroot, const char *board_path, const json_t *crash, const char *release,
               const char *core) {
    if (report_fetch(sysroot->client, board_path, core, true) < 0 || keep_files(sysroot, crash, release, core) < 0)
        return -1;
    core_mend(core);
    log_info("the core is here. Open it with: jetson-debug core %s", QUOTED(core));
    return 0;
}

json_t *crash_ask(struct client *client, const char *id) {
    AUTO_FREE char *path = xformat("/crashes/%s", id);
    if (schema_is_id(id))
        return client_call(client, &(struct call){.path = path, .seconds = PATIENT_SECONDS});
    log_error("'%s' is not a crash's id; 'jetson-debug crashes' lists them", id);
    return NULL;
}

/* What can be read of a damaged one is kept. */
static int fetch_packed(struct client *client, bool as_root, const char *path, const char *core) {
    static char piece[1 << 20];
    struct download download = {.client = client, .as_root = as_root, .label = "Core", .limit = UINT64_MAX / 4};
    AUTO_FREE char *packed = xformat("%s.files/packed", core);
    *VEC_ADD(download.files) = (struct download_file){.path = path, .copy = xstrdup(packed)};
    if (download_all(download, 0600) < 0)
        return -1;
    AUTO_CLOSE int fd = file_open(packed, NULL);
    AUTO_UNPACKER struct unpacker unpacker = {fd, path};
    AUTO_DRAFT struct draft draft = DRAFT_NONE;
    int r = fd < 0 ? fd : draft_open(&draft, core, 0600);
    unlink(packed);
    for (size_t length = 0; r == 0 && (length = unpacker_read(&unpacker, piece, sizeof piece));)
        r = write_all(draft.fd, piece, length);
    r = r < 0 ? r : draft_commit(&draft);
    return r < 0 ? fail("cannot write %s: %s", core, strerror(-r)) : 0;
}

/* The map of a process has each library's real path, but gdb looks for the name by which it was loaded. That is its
 * soname, or its name with less of the version. A name that two files could have leads to neither. */
static void add_names(json_t *names, const json_t *file, const char *path) {
    AUTO_STRV struct strv all =
        strv_of(is_word(json_get_text(file, "soname"), "._+-") ? json_get_text(file, "soname") : NULL, " ");
    AUTO_FREE char *name = xstrdup(basename(path));
    for (strv_add_unique(&all, name); strstr(name, ".so."); strv_add_unique(&all, name))
        *strrchr(name, '.') = '\0';
    STRV_FOREACH(each, all)
        json_set_text(names, *each,
                      json_object_get(names, *each) && !streq(json_get_text(names, *each), path) ? NULL : path);
}

/* A file may have been replaced since the board looked at it. */
static int place_file(const struct sysroot *sysroot, const json_t *file, const char *to, json_t *notes) {
    const char *at = json_get_text(file, "at");
    AUTO_FREE char *copy = at && sysroot_has(sysroot, at) ? sysroot_file(sysroot, at) : NULL;
    AUTO_DEBUG_FILE struct debug_file came = {0};
    bool fits = copy && debug_file_read(copy, &came) &&
                (!came.build_id || streq(came.build_id, json_get_text(file, "build_id")));
    if (at && !fits)
        json_array_append_new(
            notes, json_text(PATH("%s did not arrive as it was, and is left out.", json_get_text(file, "path"))));
    unlink(to);
    return fits ? link_or_copy(copy, to) : 0;
}

static int keep_mapped(struct sysroot *sysroot, const json_t *story, const char *core) {
    AUTO_FREE char *root = xformat("%s.files/root", core);
    AUTO_FREE char *by_name = xformat("%s.files/names", core);
    AUTO_JSON json_t *notes = json_array();
    AUTO_JSON json_t *names = json_object();
    AUTO_STRV struct strv paths = {0};
    json_array_extend(notes, json_object_get(story, "notes"));
    JSON_FOREACH(file, json_object_get(story, "files"))
        if (json_get_text(file, "at"))
            strv_add(&paths, json_get_text(file, "at"));
    sysroot_update(sysroot, &paths);
    int r = link_sysroot(sysroot, root);
    JSON_FOREACH(file, json_object_get(story, "files")) {
        AUTO_FREE char *path = path_normal(UNDER("/", json_get_text_or(file, "path", "/")));
        r = r < 0 ? r : place_file(sysroot, file, PATH("%s%s", root, path), notes);
        add_names(names, file, path);
    }
    r = r < 0 ? r : folder_make(by_name, 0755);
    JSON_MEMBERS(name, path, names)
        if (r == 0 && json_is_string(path) &&
            symlink(PATH("../root%s", json_string_value(path)), UNDER(by_name, name)) < 0 && errno != EEXIST)
            r = -errno;
    return write_note(r, core, BRIEF(SWAPPED(json_get_text_or(story, "program", "/"), " (deleted)", "")), NULL, notes);
}

int core_fetch_crash(const struct options *options, const char *id, const char *core) {
    AUTO_CLIENT struct client client = {0};
    AUTO_SYSROOT struct sysroot sysroot = {0};
    AUTO_JSON json_t *story = client_open(&client, options) < 0 ? NULL : crash_ask(&client, id);
    const char *why = json_string_value(json_array_get(json_object_get(story, "notes"), 0));
    if (!story || sysroot_open(&sysroot, &client, NULL) < 0)
        return -1;
    if (!json_get_text(story, "core"))
        return fail("crash %s has no core to open. %s 'jetson-debug crashes %s' tells the rest", id,
                    why ? why : "Its cause leaves none.", id);
    sysroot.as_root = json_get_flag(story, "all_accounts");
    if (fetch_packed(&client, sysroot.as_root, json_get_text(story, "core"), core) < 0 ||
        keep_mapped(&sysroot, story, core) < 0)
        return -1;
    log_info("the core is now here, as %s", core);
    return 0;
}
