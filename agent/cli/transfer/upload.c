#include "upload.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "base/file.h"
#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "wire/schema.h"

#define INPUT_NAME ".stdin"

static int add_file(struct upload *upload, const char *path, const char *name) {
    if (!is_utf8(name))
        return fail("the name of %s is not UTF-8; rename it", path);
    if (upload->files.count == MAX_LISTED_FILES)
        return fail("more than %d files would be sent. Copy large data sets to the board once, and use --cwd",
                    MAX_LISTED_FILES);
    AUTO_FREE char *real = realpath(path, NULL);
    VEC_FOREACH(file, upload->files) {
        AUTO_FREE char *other = streq(file->name, name) ? realpath(file->path, NULL) : NULL;
        if (other)
            return streq(other, real) ? 0 : fail("%s and %s would both be %s on the board", file->path, path, name);
    }
    *VEC_ADD(upload->files) = (struct upload_file){.path = path_absolute(path), .name = xstrdup(name)};
    return 0;
}

static int add_tree(struct upload *upload, const char *path, const char *name, unsigned depth) {
    AUTO_STRV struct strv children = {0};
    int r = folder_list(path, &children);
    if (r == -ENOTDIR)
        return add_file(upload, path, name);
    if (r < 0 || depth > 32)
        return fail("cannot send %s: %s", path, strerror(r < 0 ? -r : ELOOP));
    STRV_FOREACH(child, children) {
        AUTO_FREE char *child_path = path_under(path, *child);
        AUTO_FREE char *child_name = *name ? path_under(name, *child) : xstrdup(*child);
        if (add_tree(upload, child_path, child_name, depth + 1) < 0)
            return -1;
    }
    return 0;
}

/* A path below the current folder keeps its place, so that the program finds it as it does here. */
static int add_sent(struct upload *upload, const char *path) {
    AUTO_FREE char *absolute = path_absolute(path);
    AUTO_FREE char *normal = path_normal(absolute);
    AUTO_FREE char *here = path_absolute("");
    AUTO_FREE char *as_folder = path_under(normal, "");
    const char *below = streq(as_folder, here) ? "" : after_prefix(normal, here);
    return add_tree(upload, path, below ? below : basename(normal), 0);
}

/* A pipe can be read only once, and a second `run` needs the input again. */
static int add_input(struct upload *upload, const char *path) {
    struct stat status;
    upload->has_input = true;
    if (!streq(path, "-") && stat(path, &status) == 0 && S_ISREG(status.st_mode))
        return add_file(upload, path, INPUT_NAME);
    AUTO_CLOSE int from = console_open_input(path);
    if (from < 0)
        return -1;
    int r = scratch_make(&upload->spool);
    AUTO_FREE char *copy = r < 0 ? NULL : path_under(upload->spool.path, "input");
    AUTO_CLOSE int to = copy ? open(copy, O_WRONLY | O_CREAT | O_CLOEXEC, 0600) : -1;
    AUTO_BUFFER struct buffer piece = {0};
    while (r >= 0 && (r = (int)buffer_read(&piece, from)) > 0) {
        r = write_all(to, piece.data, piece.length);
        buffer_clear(&piece);
    }
    return r < 0 ? fail("cannot keep a copy of the input: %s", strerror(-r)) : add_file(upload, copy, INPUT_NAME);
}

int upload_prepare(struct upload *upload, const struct options *options, const char *program) {
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, HOST_NAME_MAX);
    AUTO_FREE char *absolute = path_absolute(program);
    AUTO_FREE char *normal = path_normal(absolute);
    AUTO_FREE char *identity = xformat("%s:%s", host, normal);
    upload->folder_name = xstrndup(digest_of(identity, strlen(identity)).hex, 16);

    AUTO_CLOSE int fd = options->remote ? -1 : file_open(program, NULL);
    if (options->remote && (program[0] != '/' || !is_utf8(program)))
        return fail("with --remote, give the program's absolute path on the board, in UTF-8");
    if (options->remote)
        upload->remote_program = program;
    else if (fd < 0)
        return fail("cannot read %s: %s. For a program that is on the board, give --remote", program, file_error(fd));
    else if (add_file(upload, program, basename(program)) < 0)
        return -1;
    STRV_FOREACH(path, options->send)
        if (add_sent(upload, *path) < 0)
            return -1;
    return options->input ? add_input(upload, options->input) : 0;
}

static bool is_executable(const struct upload *upload, const struct upload_file *file) {
    return (file == upload->files.items && !upload->remote_program) || access(file->path, X_OK) == 0;
}

static int send_file(const struct upload *upload, const struct upload_file *file, struct client *client) {
    AUTO_FILE FILE *content = fopen(file->path, "re");
    if (!content)
        return fail("cannot read %s: %s", file->path, strerror(errno));
    AUTO_FREE char *name = percent_encode(file->name);
    AUTO_FREE char *path = xformat("/files/%s/%s?sha256=%s&executable=%d", upload->folder_name, name, file->digest.hex,
                                   is_executable(upload, file));
    struct progress progress = progress_begin(file->name);
    AUTO_JSON json_t *stored = client_call(
        client,
        &(struct call){
            .method = "PUT", .path = path, .upload = content, .upload_size = file->size, .progress = &progress});
    return stored ? 0 : -1;
}

int upload_send(struct upload *upload, struct client *client) {
    if (!upload->files.count)
        return 0;
    AUTO_JSON json_t *manifest = json_pack("{sss[]}", "folder", upload->folder_name, "files");
    VEC_FOREACH(file, upload->files) {
        struct stat status;
        int r = stat(file->path, &status) < 0 ? -errno : digest_file(file->path, &file->digest);
        if (r != 0)
            return fail("cannot read %s: %s", file->path, file_error(r));
        file->size = status.st_size;
        json_array_append_new(json_object_get(manifest, "files"),
                              json_pack("{sssIsssb}", "name", file->name, "size", (json_int_t)file->size, "sha256",
                                        file->digest.hex, "executable", is_executable(upload, file)));
    }
    AUTO_JSON json_t *answer = client_call(
        client, &(struct call){.method = "POST", .path = "/files", .json = manifest, .seconds = PATIENT_SECONDS});
    if (!answer)
        return -1;
    replace(&upload->folder, xstrdup(json_get_text_or(answer, "path", "/")));
    AUTO_STRV struct strv missing = {0};
    json_get_texts(answer, "missing", &missing);
    VEC_FOREACH(file, upload->files)
        if (strv_find(&missing, file->name) >= 0 && send_file(upload, file, client) < 0)
            return -1;
    return 0;
}

void upload_describe(const struct upload *upload, json_t *request) {
    AUTO_STRV struct strv library_path = {0};
    json_set_text(request, "program", upload->remote_program);
    VEC_FOREACH(file, upload->files) {
        AUTO_FREE char *path = path_under(upload->folder, file->name);
        AUTO_FREE char *folder = path_folder(path);
        if (file == upload->files.items && !upload->remote_program) {
            json_set_text(request, "program", path);
            json_set_text(request, "sha256", file->digest.hex);
        } else if (upload->has_input && streq(file->name, INPUT_NAME)) {
            json_set_text(request, "stdin", path);
            continue;
        } else if (has_suffix(file->name, ".so") || strstr(basename(file->name), ".so.")) {
            strv_add_unique(&library_path, folder);
        }
        json_set_text(request, "cwd", upload->folder);
    }
    AUTO_FREE char *joined = strv_join(&library_path, ":");
    json_object_set_new(request, "env",
                        library_path.count ? json_pack("{so}", "LD_LIBRARY_PATH", json_text(joined)) : json_object());
}

void upload_free(struct upload *upload) {
    VEC_FOREACH(file, upload->files) {
        free(file->path);
        free(file->name);
    }
    free(upload->files.items);
    free(upload->folder_name);
    free(upload->folder);
    scratch_remove(&upload->spool);
}
