#include "libraries.h"

#include "base/path.h"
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
    ask_board(list, ends);
    return true;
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
    AUTO_STRV struct strv names = {0};
    library_list_names(buffer_text(&list->theirs), &names);
    /* A name without a slash is no file: it is the kernel's vDSO. */
    STRV_FOREACH(name, names)
        if (strchr(*name, '/'))
            strv_take(&list->paths, path_under(list->cwd, *name));
    return true;
}

void libraries_fetched(struct libraries *list, struct ends *ends, const struct sysroot *sysroot) {
    AUTO_STRV struct strv names = {0};
    char **path = list->paths.items;
    library_list_names(buffer_text(&list->theirs), &names);
    /* gdb reads a "target:" name from the board. That is slow, but a library without symbols would be wrong. */
    STRV_FOREACH(name, names)
        if (strchr(*name, '/')) {
            replace(name, sysroot_has(sysroot, *path) ? path_normal(*path) : xformat("target:%s", *path));
            path++;
        }
    library_list_rename(buffer_text(&list->theirs), &names, &list->ours);
    strv_free(&list->paths);
    list->state = LIST_IDLE;
    answer_gdb(list, ends, 0);
}

void libraries_free(struct libraries *list) {
    free(list->annex);
    buffer_free(&list->theirs);
    buffer_free(&list->ours);
    strv_free(&list->paths);
}
