/* gdb opens a library as soon as it sees it in the list. So the relay reads the whole list first, in as few trips as
 * the server allows, updates the sysroot, and only then lets gdb read it. */
#include "base/path.h"
#include "base/text.h"
#include "relay.h"
#include "rsp/libraries.h"

enum { LIST_LIMIT = 16 << 20, PIECE = 0x1ff00 };

/* On failure gdb has had the server's answer, or one side is gone. */
static bool read_list(struct relay *relay, const char *annex, struct buffer *document) {
    for (;;) {
        struct buffer request = {0};
        struct rsp_item reply;
        rsp_add_packet(&request, "qXfer:libraries-svr4:read:%s:%zx,%x", annex, document->length, PIECE);
        relay_send_to_board(relay, &request);
        if (!relay_await_board(relay, &reply))
            return false;
        bool more = reply.body[0] == 'm' && reply.body_length > 1;
        if (!more && reply.body[0] != 'l') {
            relay_pass_to_gdb(relay, &reply);
            return false;
        }
        rsp_unescape(document, reply.body + 1, reply.body_length - 1);
        if (!more || document->length > LIST_LIMIT)
            return true;
    }
}

static void prepare_list(struct relay *relay, const char *document) {
    AUTO_STRV struct strv names = {0};
    AUTO_STRV struct strv paths = {0};
    library_list_names(document, &names);
    /* A name without a slash is no file: it is the kernel's vDSO. */
    STRV_FOREACH(name, names)
        if (strchr(*name, '/')) {
            replace(name, path_under(relay->cwd, *name));
            strv_add(&paths, *name);
        }
    pid_t keepalive = keepalive_start(relay->gdb_out);
    sysroot_update(relay->sysroot, &paths);
    keepalive_stop(keepalive);
    /* gdb reads a "target:" name from the board. That is slow, but a library without symbols would be wrong. */
    STRV_FOREACH(name, names)
        if (strchr(*name, '/'))
            replace(name, sysroot_has(relay->sysroot, *name) ? path_normal(*name) : xformat("target:%s", *name));
    library_list_rename(document, &names, &relay->library_list);
}

bool relay_library_list(struct relay *relay, const char *request) {
    const char *range = strrchr(request, ':');
    char *end = NULL;
    size_t offset = range ? strtoul(range + 1, &end, 16) : 0;
    if (!range || *end != ',' || (offset && !relay->library_list.length))
        return false;
    size_t wanted = strtoul(end + 1, NULL, 16);
    if (!offset) {
        AUTO_FREE char *annex = xstrndup(request, (size_t)(range - request));
        AUTO_BUFFER struct buffer document = {0};
        buffer_clear(&relay->library_list);
        if (!read_list(relay, annex, &document))
            return true;
        prepare_list(relay, buffer_text(&document));
    }
    const struct buffer *list = &relay->library_list;
    struct buffer piece = {0};
    offset = min_size(offset, list->length);
    size_t length = min_size(wanted, list->length - offset);
    rsp_add_binary(&piece, offset + length < list->length ? "m" : "l", buffer_text(list) + offset, length);
    relay_send_to_gdb(relay, &piece);
    return true;
}
