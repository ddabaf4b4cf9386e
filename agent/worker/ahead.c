#include "ahead.h"

#include "base/file.h"
#include "base/text.h"
#include "rsp/ranges.h"

bool ahead_from_gdb(struct ahead *ahead, const struct rsp_item *item) {
    AUTO_FREE char *expected = ahead->offset ? xformat("%zu", ahead->offset) : NULL;
    const char *piece = ahead->wanted ? rsp_packet(item, "vCUDARetr;") : NULL;
    if (piece && ahead->fetching)
        return true;
    ahead->verified |= piece && streq(piece, expected);
    if (piece)
        ahead->ends_in_nul = item->body_length > strlen(item->body);
    if (item->kind == RSP_PACKET) {
        ahead->offset = piece ? ahead->offset : 0;
        ahead->fetching = false;
        ahead->owed = true;
    }
    return false;
}

static void tell_ranges(struct ahead *ahead, int pid, struct buffer *to_relay) {
    AUTO_FREE char *path = xformat("/proc/%d/maps", pid);
    AUTO_FREE char *maps = NULL;
    file_read_text(path, 16 << 20, &maps);
    char *ranges = ranges_describe(maps);
    if (!streq(ranges, ahead->ranges))
        rsp_add_notice(to_relay, RSP_OURS "ranges:%s", ranges);
    replace(&ahead->ranges, ranges);
}

void ahead_from_server(struct ahead *ahead, const struct tracker *tracker, const struct rsp_item *item,
                       struct buffer *to_relay, struct buffer *to_server) {
    AUTO_BUFFER struct buffer piece = {0};
    if (item->kind != RSP_PACKET)
        return;
    ahead->owed = ahead->waiting = false;
    if (!ahead->wanted || !tracker->no_acks)
        return;
    if (rsp_is_stop(item))
        tell_ranges(ahead, tracker_process(tracker), to_relay);
    if (!rsp_packet(item, "MP;"))
        return;
    rsp_unescape(&piece, item->body + strlen("MP;"), item->body_length - strlen("MP;"));
    ahead->offset += piece.length;
    AUTO_FREE char *number = xformat("%zu", ahead->offset);
    if ((ahead->fetching = ahead->verified))
        rsp_add_binary(to_server, "vCUDARetr;", number, strlen(number) + ahead->ends_in_nul);
}
