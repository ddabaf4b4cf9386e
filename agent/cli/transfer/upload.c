#include "upload.h"

#include <errno.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "elf/debug_file.h"
#include "elf/mentions.h"
#include "needs.h"
#include "probe/program.h"
#include "wire/bundle.h"
#include "wire/tree.h"

enum { MAX_TRIES = 5, SETTLE_MS = 100 };

/* A pipe can be read only once, and a second `run` needs the input again. */
static int prepare_input(struct upload *upload, const char *path) {
    struct stat status;
    if (!streq(path, "-") && stat(path, &status) == 0 && S_ISREG(status.st_mode)) {
        upload->input = path_absolute(path);
        return 0;
    }
    AUTO_CLOSE int from = console_open_input(path);
    AUTO_BUFFER struct buffer piece = {0};
    if (from < 0)
        return -1;
    int r = (upload->spool = tmpfile()) ? 0 : -errno;
    while (r >= 0 && (r = (int)buffer_read(&piece, from)) > 0) {
        r = write_all(fileno(upload->spool), piece.data, piece.length);
        buffer_clear(&piece);
    }
    if (r < 0)
        return fail("cannot keep a copy of the input: %s", strerror(-r));
    upload->input = xformat("/proc/self/fd/%d", fileno(upload->spool));
    return 0;
}

/* Runs share the tree, so each extra is named after what it stands for. */
static char *extra_name(const char *kind, const char *original) {
    return xformat(TREE_EXTRAS "/%s-%.16s", kind, digest_of(original, strlen(original)).hex);
}

int upload_prepare(struct upload *upload, const struct options *options, const char *program, bool hold) {
    *upload = (struct upload){.options = options, .program = program, .remote = options->remote || !program};
    AUTO_CLOSE int fd = upload->remote ? -1 : file_open(program, NULL);
    upload->tree = tree_make(options);
    upload->tree.program = program ? program : "symbols";
    upload->tree.hold = hold;
    if (!program)
        return 0;
    if (options->remote && (!*program || !is_utf8(program)))
        return fail("with --remote, give the program's path on the board or its name alone, in UTF-8");
    ctest_find(options, program, &upload->ctest);
    if (!options->remote && fd < 0)
        return fail("cannot read %s: %s%s", program, file_error(fd),
                    options_allow(options->allowed, "remote") ? ". For a program that is on the board, give --remote"
                                                              : "");
    if (options->input && prepare_input(upload, options->input) < 0)
        return -1;
    if (upload->input)
        upload->input_name = extra_name("stdin", upload->spool ? upload->tree.run : upload->input);
    return 0;
}

static int add_program(struct upload *upload, char **real) {
    struct manifest *manifest = &upload->manifest;
    AUTO_FREE char *real_folder = realpath(FOLDER_OF(upload->program), NULL);
    if (!(*real = manifest_add_route(manifest, upload->program)) || !real_folder)
        return fail("cannot read %s: %s", upload->program, file_error(-errno));
    manifest_get(manifest, *real)->mode |= S_IXUSR;
    strv_add(&manifest->chosen, *real);
    /* A program may go by the name of the link that it was called by. */
    replace(&upload->sent_program, path_under(real_folder, basename(upload->program)));
    return is_script(*real) ? needs_add_modules(manifest, *real) : 0;
}

/* What lies outside the current folder can also be opened by its bare name. */
static int add_sent(struct manifest *manifest, const char *path) {
    AUTO_FREE char *normal = path_normal(UNDER(manifest->here, path));
    AUTO_FREE char *alias = path_under(manifest->here, basename(normal));
    AUTO_FREE char *real = realpath(path, NULL);
    struct stat status;
    if (real && !path_below(normal, manifest->here) && !path_below(manifest->here, real) && lstat(alias, &status) < 0)
        manifest_put_alias(manifest, alias, real);
    return manifest_add_tree(manifest, path);
}

static void add_extras_folder(struct manifest *manifest) {
    manifest_put(manifest, entry_of(TREE_EXTRAS, &(struct stat){.st_mode = S_IFDIR | 0755}, ""));
}

/* The loader's variables cannot hold every name. A link to the folder leaves $ORIGIN/.. as it was. */
static void add_library_path(struct upload *upload, const char *program) {
    strv_free(&upload->library_path);
    strv_free(&upload->code);
    needs_add_libraries(&upload->manifest, program, &upload->code, &upload->library_path);
    STRV_FOREACH(folder, upload->library_path) {
        if (is_utf8(*folder) && !strpbrk(*folder, ":; $"))
            continue;
        char *alias = xformat("/%s", BRIEF(extra_name("lib", *folder)));
        add_extras_folder(&upload->manifest);
        manifest_put_alias(&upload->manifest, alias, *folder);
        replace(folder, alias);
    }
}

/* In a file system that lives in memory, a write through a mapping may never set a time. */
static void mark_files(struct upload *upload) {
    struct statfs volume;
    bool timeless = statfs(upload->manifest.here, &volume) == 0 && volume.f_type == TMPFS_MAGIC;
    for (size_t i = 0; timeless && i < upload->manifest.entries.count; i++) {
        struct entry *entry = &upload->manifest.entries.items[i];
        AUTO_FREE char *path = entry->kind == ENTRY_FILE ? xformat("/%s", entry->name) : NULL;
        AUTO_CLOSE int fd = path ? file_open(path, NULL) : -1;
        if (fd >= 0 && file_has_writer(fd))
            replace(&entry->detail, xstrdup(SENT_UNSURE));
    }
    STRV_FOREACH(path, upload->code) {
        struct entry *entry = manifest_get(&upload->manifest, *path);
        if (entry && entry->kind == ENTRY_FILE && !*entry->detail)
            replace(&entry->detail, xstrdup(SENT_AS_CODE));
    }
}

/* gdb and the sanitizer find one by the link in the stripped file. The host's gdb gets one without a build id from the
 * board, as it does the library. */
static void add_debug_files(struct upload *upload) {
    const struct options *options = upload->options;
    STRV_FOREACH(path, upload->code) {
        AUTO_DEBUG_FILE struct debug_file file = {0};
        bool for_board = upload->takes_debug_files || options->catch || options->tool;
        AUTO_FREE char *beside =
            for_board || options_allow(options->allowed, "symbols") ? debug_file_beside(*path) : NULL;
        if (beside && !path_is_excluded(options, beside) &&
            (for_board || (debug_file_read(beside, &file) && !file.build_id)))
            free(manifest_add_route(&upload->manifest, beside));
    }
    STRV_FOREACH(path, upload->debug_files)
        free(manifest_add_route(&upload->manifest, *path));
}

static int list_files(struct upload *upload) {
    const struct options *options = upload->options;
    struct manifest *manifest = &upload->manifest;
    AUTO_FREE char *program = NULL;
    struct stat status;
    manifest_free(manifest);
    manifest_begin(manifest, options);
    free(manifest_add_route(manifest, "."));
    if (options->cwd && options->cwd[0] != '/' && stat(options->cwd, &status) == 0 && S_ISDIR(status.st_mode))
        free(manifest_add_route(manifest, options->cwd));
    if (!upload->remote && add_program(upload, &program) < 0)
        return -1;
    if (!is_utf8(manifest->here) || (program && !is_utf8(upload->sent_program)))
        return fail("the path of %s is not UTF-8; rename it",
                    is_utf8(manifest->here) ? upload->program : manifest->here);
    STRV_FOREACH(path, options->project_send)
        if (manifest_add_tree(manifest, *path) < 0)
            return -1;
    STRV_FOREACH(path, options->send)
        if (add_sent(manifest, *path) < 0)
            return -1;
    add_library_path(upload, program);
    size_t without_data = manifest->entries.count;
    if (ctest_add_data(&upload->ctest, &upload->code, manifest) < 0)
        return -1;
    if (manifest->entries.count > without_data)
        add_library_path(upload, program);
    add_debug_files(upload);
    if (upload->input && stat(upload->input, &status) == 0) {
        add_extras_folder(manifest);
        manifest_put(manifest, entry_of(upload->input_name, &status, ""));
    }
    mark_files(upload);
    /* These share the manifest's strings. */
    upload->sorted.count = manifest->entries.count;
    upload->sorted.items = xrealloc(upload->sorted.items, (upload->sorted.count + 1) * sizeof(struct entry));
    for (size_t i = 0; i < upload->sorted.count; i++)
        upload->sorted.items[i] = manifest->entries.items[i];
    entries_sort(&upload->sorted);
    return 0;
}

bool upload_sends_files(const struct options *options) {
    return !options->remote || options->send.count || options->project_send.count;
}

static const char *changed_code(const struct upload *upload) {
    STRV_FOREACH(path, upload->code) {
        const struct entry *entry = manifest_get(&upload->manifest, *path);
        struct stat status;
        AUTO_FREE char *stamp = stat(*path, &status) == 0 ? bundle_stamp(&status) : NULL;
        if (entry && !streq(stamp, entry->stamp))
            return *path;
    }
    return NULL;
}

bool upload_is_outdated(const struct upload *upload) {
    return changed_code(upload) != NULL;
}

static void tell_of_strays(const struct manifest *manifest) {
    STRV_FOREACH(link, manifest->strays) {
        AUTO_FREE char *real = realpath(*link, NULL);
        if (real && !manifest_get(manifest, real)) {
            log_warning("the link %s leads out of the project, so only the link is sent. Name it with --send to send "
                        "what it leads to",
                        *link);
            return;
        }
    }
}

static int send_until_settled(struct upload *upload, struct client *client) {
    AUTO_FREE char *changed = NULL;
    for (int tries = 0; tries < MAX_TRIES;) {
        tree_lock(&upload->tree, client, false);
        int r = list_files(upload) < 0 ? -1
                                       : tree_send(&upload->tree, client, &upload->manifest, &upload->sorted, &changed);
        if (r < 0 || (r == 0 && !changed_code(upload)))
            return r;
        if (r == 0)
            replace(&changed, xstrdup(changed_code(upload)));
        if (r != TREE_AGAIN)
            loop_await(-1, now_ms() + ++tries * (int64_t)SETTLE_MS);
    }
    return fail("%s keeps changing while it is sent. Let the build finish, or leave it out with --exclude", changed);
}

int upload_send(struct upload *upload, struct client *client) {
    /* That of an attach may never have been prepared. */
    if (!upload->options || (!upload_sends_files(upload->options) && !upload->input &&
                             !(upload->takes_debug_files && upload->options->symbols.count)))
        return 0;
    upload->tree.input = upload->input;
    upload->tree.input_name = upload->input_name;
    int r = send_until_settled(upload, client);
    tree_unlock(&upload->tree);
    if (r == 0)
        tell_of_strays(&upload->manifest);
    return r;
}

char *upload_locate(const struct upload *upload, const char *path) {
    return upload->tree.path ? xformat("%s/root%s", upload->tree.path, path) : NULL;
}

const char *upload_original(const struct upload *upload, const char *board_path) {
    if (!upload || !upload->tree.path)
        return NULL;
    const char *path = after_prefix(after_prefix(board_path, upload->tree.path), "/root");
    AUTO_FREE char *real = after_prefix(path, "/") ? realpath(path, NULL) : NULL;
    ssize_t place = real ? strv_find(&upload->code, real) : -1;
    return place < 0 ? NULL : upload->code.items[place];
}

/* The project's own folder may be the user's home, or have a twin on the board, so a file directly in it counts only if
 * it was named or the folder is a build's. */
static bool is_on_board(const struct upload *upload, const char *real) {
    const struct options *options = upload->options;
    AUTO_FREE char *folder = path_folder(real);
    AUTO_FREE char *cache = path_under(folder, "CMakeCache.txt");
    STRV_FOREACH(chosen, upload->manifest.chosen)
        if (path_below(real, *chosen))
            return true;
    if (!is_of_project(options, real) || (streq(real, options->project) && !options->project_is_marked))
        return false;
    return manifest_get(&upload->manifest, real) ||
           (manifest_get(&upload->manifest, folder) && (!streq(folder, options->project) || access(cache, F_OK) == 0));
}

/* It may be a file that the program is to make. */
static char *translate_path(const struct upload *upload, const char *path) {
    AUTO_FREE char *real_folder = path[0] == '/' ? realpath(FOLDER_OF(path), NULL) : NULL;
    AUTO_FREE char *real = real_folder ? realpath(path, NULL) : NULL;
    if (!real && real_folder)
        real = path_under(real_folder, basename(path));
    return real && is_utf8(real) && is_on_board(upload, real)
               ? xformat("%s/root%s%s", upload->tree.path, real, has_suffix(path, "/") ? "/" : "")
               : NULL;
}

char *upload_translate(const struct upload *upload, const char *argument) {
    const char *equals = argument[0] == '/' ? NULL : strchr(argument, '=');
    const char *value = equals ? equals + 1 : argument;
    AUTO_BUFFER struct buffer text = {0};
    AUTO_FREE char *parts = xstrdup(value);
    if (!upload->tree.path)
        return xstrdup(argument);
    buffer_add(&text, argument, (size_t)(value - argument));
    /* A name may have a colon in it too. */
    const char *separators = access(value, F_OK) == 0 || (!equals && value[0] != '/') ? "" : ":";
    for (char *rest = parts, *part = NULL; (part = strsep(&rest, separators));) {
        AUTO_FREE char *translated = translate_path(upload, part);
        buffer_format(&text, "%s%s", translated ? translated : part, rest ? ":" : "");
    }
    return xstrdup(buffer_text(&text));
}

static void set_path(const struct upload *upload, json_t *request, const char *key, const char *path) {
    AUTO_FREE char *located = upload_locate(upload, path);
    json_set_text(request, key, located);
}

/* The folders that were sent, if the code may open one by its path on the host. */
static void describe_host_folders(const struct upload *upload, json_t *request) {
    const char *project = upload->options->project;
    AUTO_STRV struct strv folders = {0};
    AUTO_STRV struct strv tops = {0};
    bool mentioned = false;
    STRV_FOREACH(path, upload->manifest.chosen) {
        bool inner = false;
        STRV_FOREACH(other, upload->manifest.chosen)
            inner |= path_below(*path, *other) && !streq(*path, *other);
        if (inner || !path_is_folder(*path) || !is_utf8(*path) ||
            (is_system_path(*path) && !is_of_project(upload->options, *path)))
            continue;
        strv_add_unique(&folders, *path);
        strv_add_unique(&tops, path_below(*path, project) ? project : *path);
    }
    STRV_FOREACH(top, tops)
        mentioned = mentioned || files_mention(&upload->code, *top);
    if (mentioned)
        json_object_set_new(request, "host_folders", json_texts(&folders));
}

void upload_describe(const struct upload *upload, json_t *request) {
    AUTO_STRV struct strv library_path = {0};
    json_set_text(request, "program", upload->program);
    json_object_set_new(request, "env", json_object());
    if (!upload->tree.path)
        return;
    json_set_text(request, "tree", upload->tree.path);
    json_set_text(request, "run", upload->tree.run);
    if (!upload->remote)
        set_path(upload, request, "program", upload->sent_program);
    if (upload_sends_files(upload->options))
        set_path(upload, request, "cwd", upload->manifest.here);
    describe_host_folders(upload, request);
    if (upload->input)
        set_path(upload, request, "stdin", PATH("/%s", upload->input ? upload->input_name : ""));
    STRV_FOREACH(folder, upload->library_path)
        strv_take(&library_path, upload_locate(upload, *folder));
    AUTO_FREE char *joined = strv_join(&library_path, ":");
    if (library_path.count)
        json_set_text(json_object_get(request, "env"), "LD_LIBRARY_PATH", joined);
}

void upload_free(struct upload *upload) {
    fclosep(&upload->spool);
    FREE_ALL(upload->input, upload->input_name);
    ctest_free(&upload->ctest);
    tree_free(&upload->tree);
    manifest_free(&upload->manifest);
    FREE_ALL(upload->sorted.items, upload->sent_program);
    strv_free(&upload->code);
    strv_free(&upload->library_path);
    strv_free(&upload->debug_files);
}
