#include "detached.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/project.h"
#include "wire/detached.h"

enum { FORMAT_VERSION = 1 };

static char *note_path(const char *id) {
    return xformat("%s/jobs/%s.json", BRIEF(xdg_folder("XDG_STATE_HOME", ".local/state")), id);
}

/* A path need not be UTF-8. */
static json_t *in_hex(const void *data, size_t length) {
    AUTO_FREE char *hex = hex_encode(data, length);
    return json_string(hex);
}

static char *from_hex(const json_t *object, const char *key) {
    AUTO_BUFFER struct buffer text = {0};
    hex_decode(&text, json_get_text_or(object, key, ""));
    return xstrdup(buffer_text(&text));
}

static json_t *describe_result(const struct result *result) {
    AUTO_BUFFER struct buffer entries = {0};
    VEC_FOREACH(entry, result->before.entries)
        entry_add(&entries, entry);
    return json_pack("{sosososbso}", "named", json_text(result->named), "board_path",
                     in_hex(result->board_path, strlen(result->board_path)), "local",
                     in_hex(result->local, strlen(result->local)), "in_own_place", result->in_own_place, "before",
                     in_hex(entries.data, entries.length));
}

int detached_start(struct host_session *session) {
    const struct options *options = session->options;
    AUTO_FREE char *path = note_path(session->id);
    AUTO_FREE char *route = xformat("/sessions/%s/start", session->id);
    AUTO_JSON json_t *note = json_pack(
        "{sisssosososbsososbs[]s{}}", "version", FORMAT_VERSION, "board", session->client.board.name, "folder",
        in_hex(options->here, strlen(options->here)), "program", json_text(options->operands.items[0]), "tool",
        json_text(options->tool), "catch", options->catch, "container", json_text(options->container), "release",
        json_text(json_get_text(session->document, "release")), "as_root", session->results.as_root, "results",
        "stamps");
    VEC_FOREACH(result, session->results.wanted)
        json_array_append_new(json_object_get(note, "results"), describe_result(result));
    JSON_MEMBERS(local, stamp, session->results.stamps) {
        AUTO_FREE char *hex = hex_encode(local, strlen(local));
        json_object_set(json_object_get(note, "stamps"), hex, stamp);
    }
    int r = folder_make(FOLDER_OF(path), 0700);
    if (r < 0 || (r = json_write_file(path, note)) < 0)
        return fail("cannot write %s: %s", path, strerror(-r));
    AUTO_JSON json_t *nothing = json_object();
    AUTO_JSON json_t *started = NULL;
    do
        started = client_call(&session->client, &(struct call){"POST", route, nothing, .repeats = true});
    while (!started && session->client.must_repeat);
    if (!started)
        unlink(path);
    session->ended = session->is_over = started;
    return started ? 0 : -1;
}

int detached_recall(const char *id, json_t **note, struct options *options) {
    AUTO_FREE char *path = note_path(id);
    int r = json_read_file(path, 1 << 30, note);
    AUTO_FREE char *folder = from_hex(*note, "folder");
    if (r < 0 && r != -ENOENT)
        return fail("cannot read %s: %s. Without that file, resume gives the output and the exit code", path,
                    file_error(r));
    if (json_get_number(*note, "version") > FORMAT_VERSION)
        return fail("%s was written by a newer jetson-debug; upgrade this one", path);
    if (*note && chdir(folder) < 0)
        return fail("cannot go to %s, where the job was started and its results belong: %s", folder, strerror(errno));
    options->board = json_get_text_or(*note, "board", options->board);
    options->container = json_get_text(*note, "container");
    options->tool = tool_named(json_get_text(*note, "tool")) ? json_get_text(*note, "tool") : NULL;
    options->catch = json_get_flag(*note, "catch");
    strv_add(&options->operands, json_get_text_or(*note, "program", id));
    return project_apply(options, "board", false);
}

void detached_restore(json_t *note, struct results *results) {
    struct frame frame;
    *results = (struct results){.stamps = json_object(), .as_root = json_get_flag(note, "as_root")};
    JSON_MEMBERS(hex, stamp, json_object_get(note, "stamps")) {
        AUTO_BUFFER struct buffer local = {0};
        if (hex_decode(&local, hex))
            json_object_set_nocheck(results->stamps, buffer_text(&local), stamp);
    }
    JSON_FOREACH(each, json_object_get(note, "results")) {
        AUTO_BUFFER struct buffer entries = {0};
        struct result *result = VEC_ADD(results->wanted);
        *result = (struct result){json_get_text_or(each, "named", "?"), from_hex(each, "board_path"),
                                  from_hex(each, "local"), json_get_flag(each, "in_own_place")};
        hex_decode(&entries, json_get_text_or(each, "before", ""));
        for (struct entry entry = {0}; frame_take(&entries, &frame) > 0 && entry_read(&frame, &entry);
             entry = (struct entry){0})
            *VEC_ADD(result->before.entries) = entry;
    }
}

void detached_forget(struct client *client, const char *id) {
    AUTO_FREE char *path = xformat("/trees?owner=%s&name=" JOB_FOLDER, BRIEF(board_owner(&client->board)), id);
    client->container = NULL;
    AUTO_JSON json_t *done = client_call(client, &(struct call){.method = "DELETE", .path = path});
    if (done)
        unlink(BRIEF(note_path(id)));
}
