#include "remains.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/io.h"
#include "base/path.h"
#include "base/text.h"
#include "probe/process.h"

enum { DETACH_MS = 1500, KILL_MS = 1000 };

#if defined(__aarch64__)
static const unsigned char trap[] = {0x00, 0x00, 0x20, 0xd4};
#else
static const unsigned char trap[] = {0xcc};
#endif

struct remains *remains_new(void) {
    int ends[2];
    struct remains *remains = mmap(NULL, sizeof *remains, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (remains == MAP_FAILED || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return NULL;
    remains->our_end = ends[0];
    remains->server_end = ends[1];
    return remains;
}

static int open_memory(pid_t pid) {
    AUTO_FREE char *path = xformat("/proc/%d/mem", pid);
    return open(path, O_RDWR | O_CLOEXEC);
}

bool remains_note(struct remains *remains, const struct rsp_item *item) {
    const char *at = rsp_packet(item, "Z") ? rsp_packet(item, "Z") : rsp_packet(item, "z");
    if (!remains->target || !at || at[0] < '0' || at[0] > '4' || at[1] != ',')
        return true;
    char *end = NULL;
    struct breakpoint seen = {
        .type = (unsigned)(at[0] - '0'), .address = strtoull(at + 2, &end, 16), .lifted = item->body[0] == 'z'};
    seen.kind = *end == ',' ? (unsigned)strtoul(end + 1, NULL, 16) : 0;

    /* A lifted one stays listed while there is room: after a fork, gdb lifts them from the child alone. */
    struct breakpoint *spare = NULL;
    for (struct breakpoint *known = remains->breakpoints; known < remains->breakpoints + remains->breakpoint_count;
         known++) {
        if (known->type == seen.type && known->address == seen.address && known->kind == seen.kind) {
            known->lifted = seen.lifted;
            return true;
        }
        if (known->lifted)
            spare = known;
    }
    if (seen.lifted)
        return true;
    AUTO_CLOSE int memory = seen.type == 0 ? open_memory(remains->target) : -1;
    seen.saved = memory >= 0 && pread(memory, seen.original, sizeof trap, (off_t)seen.address) == sizeof trap;
    if (remains->breakpoint_count < MAX_BREAKPOINTS)
        spare = &remains->breakpoints[remains->breakpoint_count++];
    if (spare)
        *spare = seen;
    return spare != NULL;
}

struct farewell {
    struct remains *remains;
    struct rsp_reader reader;
    int64_t deadline;
};

/* Waits for one packet from the server. False at the deadline, or when the server has gone. */
static bool await_packet(struct farewell *farewell) {
    int fd = farewell->remains->our_end;
    for (;;) {
        struct rsp_item item;
        while (rsp_take(&farewell->reader, &item))
            if (item.kind == RSP_PACKET) {
                tracker_from_server(&farewell->remains->tracker, &item);
                if (!farewell->remains->tracker.no_acks)
                    send(fd, "+", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
                return true;
            }
        if (now_ms() >= farewell->deadline || wait_for(fd, POLLIN, farewell->deadline) < 0 ||
            buffer_read(&farewell->reader.in, fd) <= 0)
            return false;
    }
}

static bool tell(struct farewell *farewell, char *body) {
    AUTO_FREE char *owned = body;
    AUTO_BUFFER struct buffer packet = {0};
    /* The server may still wait for the acknowledgement that gdb owed it. A spare one does no harm. */
    if (!farewell->remains->tracker.no_acks)
        buffer_add_char(&packet, '+');
    rsp_add_packet(&packet, "%s", owned);
    return buffer_send(&packet, farewell->remains->our_end) == 0 && await_packet(farewell);
}

/* The signals that the server may deliver as it detaches: all but SIGINT, SIGTRAP and SIGSTOP, in gdb's numbering. */
static char *deliverable_signals(void) {
    AUTO_BUFFER struct buffer packet = {0};
    buffer_add_text(&packet, "QProgramSignals:");
    for (unsigned number = 0; number < 0x97; number++)
        if (number != 2 && number != 5 && number != 0x11)
            buffer_format(&packet, "%x;", number);
    return xstrdup(packet.data);
}

/* A server that merely loses its input leaves its breakpoints in the process, which then dies of SIGTRAP. */
static void detach(struct farewell *farewell) {
    struct remains *remains = farewell->remains;
    bool alive = true;
    if (remains->tracker.running) {
        /* gdb's interrupt is SIGINT, which a program can block, and which goes to its whole process group. */
        kill(remains->target, SIGSTOP);
        while (alive && remains->tracker.running)
            alive = await_packet(farewell);
        /* If something else stopped it first, this takes the SIGSTOP back. */
        kill(remains->target, SIGCONT);
    }
    /* A server in the middle of a symbol look-up takes the next packet for its answer. */
    for (int i = 0; alive && i < 32; i++)
        alive = tell(farewell, xstrdup("vMustReplyEmpty"));
    alive = alive && tell(farewell, deliverable_signals());
    if (alive && remains->tracker.multiprocess)
        alive = tell(farewell, xformat("Hgp%x.0", (unsigned)remains->target));
    for (const struct breakpoint *each = remains->breakpoints;
         alive && each < remains->breakpoints + remains->breakpoint_count; each++)
        alive = tell(farewell, xformat("z%u,%jx,%x", each->type, (uintmax_t)each->address, each->kind));
    if (alive)
        tell(farewell, remains->tracker.multiprocess ? xformat("D;%x", (unsigned)remains->target) : xstrdup("D"));
    shutdown(remains->our_end, SHUT_WR);
    while (await_packet(farewell))
        continue;
}

/* For a server that hung or was killed: takes its traps out of the process's code. */
static void repair(const struct remains *remains) {
    AUTO_CLOSE int memory = open_memory(remains->target);
    for (const struct breakpoint *each = remains->breakpoints; each < remains->breakpoints + remains->breakpoint_count;
         each++) {
        unsigned char now[sizeof trap];
        if (each->saved && pread(memory, now, sizeof now, (off_t)each->address) == sizeof now &&
            memcmp(now, trap, sizeof trap) == 0 &&
            pwrite(memory, each->original, sizeof trap, (off_t)each->address) < 0)
            return;
    }
}

static void release_target(struct remains *remains) {
    struct farewell farewell = {.remains = remains, .reader.has_runs = true, .deadline = now_ms() + DETACH_MS};
    struct process target = {0};
    bool exists = process_read(remains->target, &target);
    identity_free(&target.identity);
    /* With no tracer it was let go, or the server has died, or the server has yet to take hold. */
    if (exists && !target.tracer)
        repair(remains);
    remains->tracker.running &= exists && target.tracer;
    if (exists)
        detach(&farewell);
    if (exists && target.tracer)
        repair(remains);
    rsp_reader_free(&farewell.reader);
    remains->target = 0;
}

/* As a subreaper we inherit each orphan, so killing our children again and again reaches every descendant. */
static void kill_descendants(void) {
    for (int64_t deadline = now_ms() + KILL_MS; now_ms() < deadline; usleep(500)) {
        pid_t reaped = 0;
        while ((reaped = waitpid(-1, NULL, WNOHANG | __WALL)) > 0)
            continue;
        if (reaped < 0)
            return;
        pid_list pids = process_list(NULL);
        VEC_FOREACH(pid, pids) {
            struct process process = {0};
            if (process_read(*pid, &process) && process.parent == getpid())
                kill(*pid, SIGKILL);
            identity_free(&process.identity);
        }
        free(pids.items);
    }
}

void remains_clear(struct remains *remains) {
    if (remains->target)
        release_target(remains);
    kill_descendants();
    if (remains->litter[0]) {
        AUTO_FREE char *parent = path_folder(remains->litter);
        struct stat status;
        /* The target's owner could have made cuda-dbg a link to anywhere. */
        AUTO_CLOSE int folder = open(parent, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        AUTO_FREE char *by_handle = xformat("/proc/self/fd/%d/%s", folder, path_name(remains->litter));
        if (folder >= 0 && lstat(by_handle, &status) == 0 && status.st_uid == geteuid())
            folder_remove(by_handle);
        if (remains->own_litter_parent)
            rmdir(parent);
        remains->litter[0] = '\0';
    }
}
