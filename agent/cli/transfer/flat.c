#include "flat.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "base/file.h"
#include "base/io.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "needs.h"
#include "wire/schema.h"

#define INPUT_NAME ".stdin"

static int add_file(struct flat *flat, const char *path, const char *name) {
    if (!is_utf8(name))
        return fail("the name of %s is not UTF-8; rename it", path);
    if (flat->files.count == MAX_LISTED_FILES)
        return fail("more than %d files would be sent. Copy large data sets to the board once, and use --cwd",
                    MAX_LISTED_FILES);
    AUTO_FREE char *real = realpath(path, NULL);
    VEC_FOREACH(file, flat->files) {
        AUTO_FREE char *other = streq(file->name, name) ? realpath(file->path, NULL) : NULL;
        if (other)
            return streq(other, real) ? 0 : fail("%s and %s would both be %s on the board", file->path, path, name);
    }
    *VEC_ADD(flat->files) = (struct flat_file){.path = path_absolute(path), .name = xstrdup(name)};
    return 0;
}

static int add_tree(struct flat *flat, const char *path, const char *name, unsigned depth) {
    AUTO_STRV struct strv children = {0};
    int r = folder_list(path, &children);
    if (r == -ENOTDIR)
        return add_file(flat, path, name);
    if (r < 0 || depth > 32)
        return fail("cannot send %s: %s", path, strerror(r < 0 ? -r : ELOOP));
    STRV_FOREACH(child, children) {
        AUTO_FREE char *child_path = path_under(path, *child);
        AUTO_FREE char *child_name = *name ? path_under(name, *child) : xstrdup(*child);
        if (add_tree(flat, child_path, child_name, depth + 1) < 0)
            return -1;
    }
    return 0;
}

/* A path below the current folder keeps its place, so that the program finds it as it does here. */
static int add_sent(struct flat *flat, const char *path) {
    AUTO_FREE char *absolute = path_absolute(path);
    AUTO_FREE char *normal = path_normal(absolute);
    AUTO_FREE char *here = path_absolute("");
    AUTO_FREE char *as_folder = path_under(normal, "");
    const char *below = streq(as_folder, here) ? "" : after_prefix(normal, here);
    return add_tree(flat, path, below ? below : basename(normal), 0);
}

static bool is_executable(const struct flat *flat, const struct flat_file *file) {
    return (file == flat->files.items && !flat->remote) || access(file->path, X_OK) == 0;
}

static int send_file(const struct flat *flat, const struct flat_file *file, struct client *client) {
    AUTO_FILE FILE *content = fopen(file->path, "re");
    if (!content)
        return fail("cannot read %s: %s", file->path, strerror(errno));
    AUTO_FREE char *name = percent_encode(file->name);
    AUTO_FREE char *path = xformat("/files/%s/%s?sha256=%s&executable=%d", flat->folder_name, name, file->digest.hex,
                                   is_executable(flat, file));
    struct progress progress = progress_begin(file->name);
    AUTO_JSON json_t *stored = client_call(
        client,
        &(struct call){
            .method = "PUT", .path = path, .upload = content, .upload_size = file->size, .progress = &progress});
    return stored ? 0 : -1;
}

static int list_files(struct flat *flat, const struct options *options, const char *program, const char *input) {
    if (!flat->remote && add_file(flat, program, basename(program)) < 0)
        return -1;
    STRV_FOREACH(path, options->project_send)
        if (add_sent(flat, *path) < 0)
            return -1;
    STRV_FOREACH(path, options->send)
        if (add_sent(flat, *path) < 0)
            return -1;
    return input ? add_file(flat, input, INPUT_NAME) : 0;
}

int flat_send(struct flat *flat, struct client *client, const struct options *options, const char *program,
              const char *input, const char *folder_name) {
    flat_free(flat);
    *flat = (struct flat){.remote = options->remote, .folder_name = folder_name};
    if (options->exclude.count)
        return client_too_old(client, "--exclude");
    if (list_files(flat, options, program, input) < 0)
        return -1;
    AUTO_JSON json_t *manifest = json_pack("{sss[]}", "folder", flat->folder_name, "files");
    VEC_FOREACH(file, flat->files) {
        struct stat status;
        int r = stat(file->path, &status) < 0 ? -errno : digest_file(file->path, &file->digest);
        if (r != 0)
            return fail("cannot read %s: %s", file->path, file_error(r));
        file->size = status.st_size;
        json_array_append_new(json_object_get(manifest, "files"),
                              json_pack("{sssIsssb}", "name", file->name, "size", (json_int_t)file->size, "sha256",
                                        file->digest.hex, "executable", is_executable(flat, file)));
    }
    AUTO_JSON json_t *answer = client_call(
        client, &(struct call){.method = "POST", .path = "/files", .json = manifest, .seconds = PATIENT_SECONDS});
    if (!answer)
        return -1;
    replace(&flat->folder, xstrdup(json_get_text_or(answer, "path", "/")));
    AUTO_STRV struct strv missing = {0};
    json_get_texts(answer, "missing", &missing);
    VEC_FOREACH(file, flat->files)
        if (strv_find(&missing, file->name) >= 0 && send_file(flat, file, client) < 0)
            return -1;
    return 0;
}

void flat_describe(const struct flat *flat, json_t *request) {
    AUTO_STRV struct strv library_path = {0};
    VEC_FOREACH(file, flat->files) {
        AUTO_FREE char *path = path_under(flat->folder, file->name);
        AUTO_FREE char *folder = path_folder(path);
        if (file == flat->files.items && !flat->remote) {
            json_set_text(request, "program", path);
            json_set_text(request, "sha256", file->digest.hex);
        } else if (streq(file->name, INPUT_NAME)) {
            json_set_text(request, "stdin", path);
            continue;
        } else if (is_library_name(file->name)) {
            strv_add_unique(&library_path, folder);
        }
        json_set_text(request, "cwd", flat->folder);
    }
    AUTO_FREE char *joined = strv_join(&library_path, ":");
    json_object_set_new(request, "env",
                        library_path.count ? json_pack("{so}", "LD_LIBRARY_PATH", json_text(joined)) : json_object());
}

void flat_free(struct flat *flat) {
    VEC_FOREACH(file, flat->files) {
        free(file->path);
        free(file->name);
    }
    free(flat->files.items);
    free(flat->folder);
}
