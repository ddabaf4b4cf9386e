#include "core.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "probe/process.h"
#include "wire/stdio.h"

/* A core can have 65,534 segments. */
enum { SMALLEST_GAP = 64 << 10, MAX_GAPS = 10000, PAGES_AT_ONCE = 4096, NOTES_SIZE = 1 << 20 };

struct mapping {
    uint64_t start, end;
    const char *heading; /* its first line, after the addresses */
    const char *flags;
    bool touched; /* it has pages of its own, in memory or swapped out */
};

struct planner {
    struct core_plan plan;
    int pagemap;
    size_t gaps;
};

static void add_piece(struct planner *planner, const struct mapping *mapping, uint64_t start, uint64_t end,
                      bool left_out) {
    if (start == end)
        return;
    buffer_format(&planner->plan.mappings, "%jx-%jx%s\nAnonymous: %d kB\nVmFlags:%s%s\n", (uintmax_t)start,
                  (uintmax_t)end, mapping->heading, 4 * mapping->touched, mapping->flags, left_out ? " dd " : "");
    planner->gaps += left_out;
    if (left_out && mapping->heading[1] == 'r')
        *VEC_ADD(planner->plan.zeros) = (struct range){start, end};
}

/* Each page has a word in the pagemap, whose top two bits say that it is in memory or swapped out. */
static uint64_t next_page(const struct planner *planner, uint64_t from, uint64_t end, bool used) {
    uint64_t words[PAGES_AT_ONCE];
    uint64_t page = (uint64_t)getpagesize();
    while (from < end) {
        ssize_t got = pread(planner->pagemap, words, min_size(PAGES_AT_ONCE, (end - from) / page) * sizeof *words,
                            (off_t)(from / page * sizeof *words));
        if (got <= 0)
            return used ? from : end;
        for (size_t i = 0; i < (size_t)got / sizeof *words; i++, from += page)
            if ((words[i] >> 62 != 0) == used)
                return from;
    }
    return end;
}

static void add_anonymous(struct planner *planner, const struct mapping *mapping) {
    uint64_t kept_from = mapping->start;
    for (uint64_t at = mapping->start; at < mapping->end && (planner->gaps < MAX_GAPS || !mapping->touched);) {
        uint64_t gap = mapping->touched ? next_page(planner, at, mapping->end, false) : at;
        at = mapping->touched ? next_page(planner, gap, mapping->end, true) : mapping->end;
        if (at - gap < SMALLEST_GAP)
            continue;
        add_piece(planner, mapping, kept_from, gap, false);
        add_piece(planner, mapping, gap, at, true);
        planner->plan.size += gap - kept_from;
        kept_from = at;
    }
    add_piece(planner, mapping, kept_from, mapping->end, false);
    planner->plan.size += mapping->end - kept_from;
}

/* The heading is: permissions, offset, device, inode, name. Of a file, gdb takes a mapping that was written to, and the
 * one with its header. */
static void add_mapping(struct planner *planner, const struct mapping *mapping) {
    AUTO_STRV struct strv words = strv_of(mapping->heading, " ");
    if (words.count < 4 || strlen(words.items[0]) < 4)
        return;
    const char *name = words.count > 4 ? words.items[4] : "";
    bool is_private = words.items[0][3] == 'p';
    bool is_dumped = !strstr(mapping->flags, " dd") && !strstr(mapping->flags, " io");
    if (is_dumped && is_private &&
        (!*name || streq(name, "[heap]") || streq(name, "[stack]") || after_prefix(name, "[anon:"))) {
        add_anonymous(planner, mapping);
        return;
    }
    add_piece(planner, mapping, mapping->start, mapping->end, false);
    if (is_dumped && (mapping->touched || has_suffix(mapping->heading, "(deleted)") ||
                      (is_private && !strtoull(words.items[1], NULL, 16))))
        planner->plan.size += mapping->end - mapping->start;
}

struct core_plan core_plan_make(pid_t pid) {
    AUTO_CLOSE int pagemap = open(PATH("/proc/%d/pagemap", pid), O_RDONLY | O_CLOEXEC);
    struct planner planner = {.plan.size = NOTES_SIZE, .pagemap = pagemap};
    struct mapping mapping = {.heading = ""};
    AUTO_FREE char *smaps = process_file(pid, "smaps");
    for (char *rest = smaps, *line = NULL; (line = strsep(&rest, "\n"));) {
        char *end = NULL;
        uint64_t start = strtoull(line, &end, 16);
        if (*end == '-') {
            mapping = (struct mapping){.start = start, .end = strtoull(end + 1, &end, 16)};
            mapping.heading = end;
        } else if (after_prefix(line, "Anonymous:") || after_prefix(line, "Swap:")) {
            mapping.touched |= strtoull(strchr(line, ':') + 1, NULL, 10) > 0;
        } else if ((mapping.flags = after_prefix(line, "VmFlags:"))) {
            add_mapping(&planner, &mapping);
        }
    }
    return planner.plan;
}

bool core_plan_fits(const struct core_plan *plan, const char *core) {
    struct statvfs volume;
    return statvfs(FOLDER_OF(core), &volume) < 0 || !volume.f_blocks ||
           (uint64_t)volume.f_bavail * volume.f_frsize >= plan->size;
}

int core_plan_offer(const struct core_plan *plan, pid_t pid) {
    AUTO_FREE char *path = xformat("%s/sources/proc/%d/" SHOWN_MAPPINGS, getenv(REQUESTS_VARIABLE), pid);
    int r = plan->mappings.length ? folder_make(FOLDER_OF(path), 0700) : 0;
    return r < 0 || !plan->mappings.length ? r : file_write(path, 0600, plan->mappings.data);
}

/* The table of segments moves to the file's end, where it has room to grow. */
void core_plan_finish(const struct core_plan *plan, const char *core) {
    AUTO_CLOSE int fd = open(core, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    Elf64_Ehdr header;
    if (fd < 0 || fchmod(fd, 0600) < 0 || pread(fd, &header, sizeof header, 0) != sizeof header ||
        header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_phnum + plan->zeros.count >= PN_XNUM)
        return;
    size_t old_size = header.e_phnum * sizeof(Elf64_Phdr);
    size_t size = old_size + plan->zeros.count * sizeof(Elf64_Phdr);
    AUTO_FREE Elf64_Phdr *segments = xzalloc(size + 1);
    if (pread(fd, segments, old_size, (off_t)header.e_phoff) != (ssize_t)old_size)
        return;
    VEC_FOREACH(zeros, plan->zeros)
        segments[header.e_phnum++] = (Elf64_Phdr){.p_type = PT_LOAD,
                                                  .p_flags = PF_R | PF_W,
                                                  .p_vaddr = zeros->start,
                                                  .p_memsz = zeros->end - zeros->start,
                                                  .p_align = 1};
    header.e_phoff = ((uint64_t)lseek(fd, 0, SEEK_END) + 7) & ~UINT64_C(7);
    if (pwrite(fd, segments, size, (off_t)header.e_phoff) == (ssize_t)size && pwrite(fd, &header, sizeof header, 0) < 0)
        unlink(core);
}

void core_plan_free(struct core_plan *plan) {
    buffer_free(&plan->mappings);
    free(plan->zeros.items);
}
