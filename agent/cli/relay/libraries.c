#include "libraries.h"

#include "base/path.h"
#include "base/text.h"
#include "rsp/libraries.h"

enum { LIST_LIMIT = 16 << 20, PIECE = 0x1ff00 };

static void ask_board(struct libraries *list, struct ends *ends) {
    rsp_add_packet(&ends->to_board, "qXfer:libraries-svr4:read:%s:%zx,%x", list->annex, list->theirs.length, PIECE);
    list->state = LIST_READING;
}

static void answer_gdb(const struct libraries *list, struct ends *ends, size_t offset) {
    offset = min_size(offset, list->ours.length);
    size_t length = min_size(list->wanted, list->ours.length - offset);
    rsp_add_binary(&ends->to_gdb, offset + length < list->ours.length ? "m" : "l", buffer_text(&list->ours) + offset,
                   length);
}

bool libraries_from_gdb(struct libraries *list, struct ends *ends, const struct rsp_item *item) {
    const char *request = rsp_packet(item, "qXfer:libraries-svr4:read:");
    const char *range = request ? strrchr(request, ':') : NULL;
    char *end = NULL;
    size_t offset = range ? strtoul(range + 1, &end, 16) : 0;
    if (!range || *end != ',' || (offset && !list->ours.length))
        return false;
    list->wanted = strtoul(end + 1, NULL, 16);
    if (offset) {
        answer_gdb(list, ends, offset);
        return true;
    }
    replace(&list->annex, xstrndup(request, (size_t)(range - request)));
    buffer_clear(&list->theirs);
    buffer_clear(&list->ours);
    json_object_clear(list->located);
    ask_board(list, ends);
    return true;
}

void libraries_locate(struct libraries *list, const char *notice) {
    AUTO_FREE char *address = xstrndup(notice, strcspn(notice, ":"));
    AUTO_BUFFER struct buffer path = {0};
    if (!list->located)
        list->located = json_object();
    if (list->state == LIST_READING && notice[strlen(address)] && hex_decode(&path, notice + strlen(address) + 1) &&
        after_prefix(path.data, "/"))
        json_object_set_new(list->located, address, json_string(path.data));
}

static void find_paths(struct libraries *list) {
    const char *at = buffer_text(&list->theirs);
    for (struct listed_library library = {0}; library_list_next(&at, &library); replace(&library.name, NULL)) {
        AUTO_FREE char *address = xformat("%jx", (uintmax_t)library.address);
        /* What the worker could not locate, and has no slash, is the kernel's vDSO. */
        const char *name = json_get_text_or(list->located, address, library.name);
        char *path = strchr(name, '/') ? path_under(list->cwd, name) : xstrdup("");
        strv_take(&list->paths, path);
        /* With an annex, gdb asks only for those that were just opened. */
        if (*path && (*list->annex || strv_find(&list->loaded, path) < 0))
            strv_add(&list->fresh, path);
    }
    if (!*list->annex)
        strv_free(&list->loaded);
    strv_extend(&list->loaded, list->paths.items);
}

bool libraries_from_board(struct libraries *list, struct ends *ends, const struct rsp_item *item) {
    bool more = item->body[0] == 'm' && item->body_length > 1;
    if (list->state != LIST_READING)
        return false;
    list->state = more || item->body[0] == 'l' ? LIST_FETCHING : LIST_IDLE;
    if (list->state == LIST_IDLE)
        return false;
    rsp_unescape(&list->theirs, item->body + 1, item->body_length - 1);
    if (more && list->theirs.length <= LIST_LIMIT) {
        ask_board(list, ends);
        return true;
    }
    find_paths(list);
    return true;
}

void libraries_fetched(struct libraries *list, struct ends *ends, const struct sysroot *sysroot) {
    AUTO_STRV struct strv names = {0};
    library_list_names(buffer_text(&list->theirs), &names);
    /* gdb reads a "target:" name from the board. That is slow, but a library without symbols would be wrong. */
    for (size_t i = 0; i < names.count; i++) {
        const char *path = list->paths.items[i];
        if (*path)
            replace(&names.items[i], sysroot_has(sysroot, path) ? path_normal(path) : xformat("target:%s", path));
    }
    library_list_rename(buffer_text(&list->theirs), &names, &list->ours);
    strv_free(&list->paths);
    strv_free(&list->fresh);
    list->state = LIST_IDLE;
    answer_gdb(list, ends, 0);
}

void libraries_free(struct libraries *list) {
    free(list->annex);
    buffer_free(&list->theirs);
    buffer_free(&list->ours);
    json_decref(list->located);
    strv_free(&list->paths);
    strv_free(&list->loaded);
    strv_free(&list->fresh);
}
