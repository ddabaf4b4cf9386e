#include "gpu.h"

#include <string.h>

#include "base/text.h"
#include "record.h"

enum { MAX_WORDS = 4, MAX_CHANNELS = 4096, XID_CHANNEL = 1 << 20 };
#define NOTIFIER "error notifier set to "
#define XID "Xid (PCI:"

/* nvgpu's notifiers and the desktop driver's Xids have the same numbers. */
static enum fault_kind kind_of_number(int64_t number) {
    return number == 31                                   ? FAULT_ADDRESS
           : number == 13                                 ? FAULT_EXCEPTION
           : number == 8 || number == 24 || number == 109 ? FAULT_TIMEOUT
           : number > 0                                   ? FAULT_OTHER
                                                          : FAULT_NONE;
}

/* 0 if the line has none. */
static int warp_error(const char *line) {
    int64_t status = number_after(line, strstr(line, "sm hww global ") ? " warp " : "hww_warp_esr ");
    return status < 0 ? 0 : (int)(status & 0xffff);
}

/* The driver of L4T 32 raises a fake fault in order to reset an engine. */
enum fault_kind gpu_line_kind(const char *line) {
    if ((strstr(line, "mmu fault on engine ") && !strstr(line, "fake mmu fault")) ||
        strstr(line, "[MMU FAULT] mmu engine id") || strstr(line, " generated a mmu fault"))
        return FAULT_ADDRESS;
    if (warp_error(line))
        return FAULT_EXCEPTION;
    if (number_after(line, "Job on channel ") >= 0 || strstr(line, "ctxsw timeout error"))
        return FAULT_TIMEOUT;
    return kind_of_number(strstr(line, XID) ? number_after(strstr(line, XID), "): ") : number_after(line, NOTIFIER));
}

const char *gpu_fault_summary(enum fault_kind kind) {
    static const char *const summaries[] = {NULL, "The driver reset work on the GPU", "Work on the GPU timed out",
                                            "A kernel raised an exception", "The GPU used a bad address"};
    return summaries[kind];
}

static char *exception_words(const char *line) {
    static const char *const errors[] = {
        [0x1] = "a fault of its stack",   [0x5] = "a jump to a misaligned address",
        [0x9] = "an illegal instruction", [0xe] = "an address out of range",
        [0xf] = "a misaligned address",   [0x10] = "an address in the wrong kind of memory",
        [0x16] = "a stack overflow",      [0x17] = "an address that is not mapped"};
    size_t error = (size_t)warp_error(line);
    AUTO_FREE char *pc = text_after(line, "hww_warp_esr_pc", " ,");
    return xformat("A kernel was stopped by %s (warp error 0x%zx)%s%s.",
                   error < COUNT(errors) && errors[error] ? errors[error] : "an error", error,
                   pc ? ", in its code at " : "", pc ? pc : "");
}

/* Null for a line that adds nothing to its kind. */
static char *words_for(const char *line) {
    AUTO_FREE char *address = text_after(line,
                                         strstr(line, XID)             ? "faulted @"
                                         : strstr(line, "fault addr:") ? "fault addr:"
                                                                       : "), addr",
                                         ",.");
    if (address)
        return xformat("The GPU tried to %s address %s, which %s.",
                       strcasestr(line, "virt write") || strstr(line, "VIRT_WRITE") ? "write to"
                       : strcasestr(line, "virt read") || strstr(line, "VIRT_READ") ? "read"
                                                                                    : "use",
                       address, strcasestr(line, "pde") || strcasestr(line, "pte") ? "is not mapped" : "it may not");
    if (warp_error(line))
        return exception_words(line);
    if (strstr(line, "Job on channel "))
        return xstrdup("A job ran for longer than the GPU's watchdog allows.");
    if (strstr(line, "ctxsw timeout error"))
        return xstrdup("A job did not give the GPU up when it was the turn of another.");
    return strstr(line, XID) ? xformat("The driver reported Xid %d.", (int)number_after(strstr(line, XID), "): "))
                             : NULL;
}

static bool has_id(const id_list *list, int id) {
    VEC_FOREACH(each, *list)
        if (*each == id)
            return true;
    return false;
}

static void add_id(id_list *list, int64_t id) {
    if (id >= 0 && list->count < MAX_CHANNELS && !has_id(list, (int)id))
        *VEC_ADD(*list) = (int)id;
}

/* The dump has a line such as "477-ga10b, TSG: 8, pid 2003, thread name worker, refs: 2". That pid is a thread's. */
static void take_channel(struct gpu_fault *fault, const char *line) {
    AUTO_FREE char *first = xstrndup(line, strcspn(line, ","));
    int64_t id = number_after(strrchr(first, ' ') ? strrchr(first, ' ') : first, "");
    if (id >= 0 && strchr(first, '-') && strstr(line, ", pid ") && strstr(line, ", refs"))
        *VEC_ADD(fault->channels) =
            (struct gpu_channel){(int)id, (int)number_after(line, ", TSG: "), (int)number_after(line, ", pid "),
                                 text_after(line, "thread name", ",")};
    /* An Xid names the process itself. */
    int pid = (int)number_after(strstr(line, XID), "pid=");
    if (pid > 0) {
        *VEC_ADD(fault->channels) = (struct gpu_channel){XID_CHANNEL + pid, -1, pid, text_after(line, "name=", ",")};
        add_id(gpu_line_kind(line) > FAULT_OTHER ? &fault->named : &fault->notified, XID_CHANNEL + pid);
    }
}

void gpu_fault_take(struct gpu_fault *fault, const char *line) {
    enum fault_kind kind = gpu_line_kind(line);
    AUTO_FREE char *words = kind ? words_for(line) : NULL;
    fault->kind = kind > fault->kind ? kind : fault->kind;
    if (words && fault->words.count < MAX_WORDS && strv_find(&fault->words, words) < 0) {
        strv_add(&fault->words, words);
        strv_add(&fault->lines, line);
    }
    if (fault->channels.count < MAX_CHANNELS)
        take_channel(fault, line);
    if (kind && !strstr(line, XID))
        add_id(&fault->named, number_after(line, strstr(line, "ch id:") ? "ch id:" : " channel "));
    add_id(&fault->notified, number_after(strstr(line, NOTIFIER), " for ch "));
}

/* Between two dumps, a channel may have gone to another process. */
static const struct gpu_channel *find_channel(const struct gpu_fault *fault, int id) {
    const struct gpu_channel *found = NULL;
    VEC_FOREACH(channel, fault->channels)
        if (channel->id == id && (channel->thread <= 0 || (found && found->thread != channel->thread)))
            return NULL;
        else if (channel->id == id)
            found = channel;
    return found;
}

static bool of_one_process(const struct gpu_channel *one, const struct gpu_channel *other) {
    return other && (one->thread == other->thread || (one->group >= 0 && one->group == other->group));
}

/* The dump lists every channel, and a reset notifies those of other processes too. */
channel_list gpu_fault_culprits(const struct gpu_fault *fault) {
    const id_list *suspects = fault->named.count ? &fault->named : &fault->notified;
    const struct gpu_channel *first = suspects->count ? find_channel(fault, suspects->items[0]) : NULL;
    channel_list culprits = {0};
    VEC_FOREACH(id, *suspects)
        if (!first || !of_one_process(first, find_channel(fault, *id)))
            return culprits;
    VEC_FOREACH(channel, fault->channels)
        if (first && of_one_process(first, channel) && find_channel(fault, channel->id) == channel)
            *VEC_ADD(culprits) = *channel;
    return culprits;
}

void gpu_fault_free(struct gpu_fault *fault) {
    VEC_FOREACH(channel, fault->channels)
        free(channel->name);
    FREE_ALL(fault->named.items, fault->notified.items, fault->channels.items);
    strv_free(&fault->words);
    strv_free(&fault->lines);
}
