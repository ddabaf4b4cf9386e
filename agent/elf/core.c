#include "elf/core.h"

#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <string.h>
#include <sys/procfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "elf/reading.h"

static Elf *begin_elf(int fd) {
    elf_version(EV_CURRENT);
    return elf_begin(fd, ELF_C_READ, NULL);
}

unsigned core_machine(int fd) {
    CLEANUP(elf_endp) Elf *elf = begin_elf(fd);
    GElf_Ehdr header;
    return gelf_getehdr(elf, &header) && header.e_type == ET_CORE ? header.e_machine : 0;
}

static bool is_dumped(Elf *elf, uint64_t address) {
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
            return true;
    return false;
}

/* The list is a count and the size of a page, then the start, end and offset of each mapping. */
static bool lists_only_dumped(Elf *elf, const char *list, size_t length) {
    uint64_t count = 0;
    uint64_t start = 0;
    memcpy(&count, list, min_size(sizeof count, length));
    for (size_t i = 0, at = 2 * sizeof start; i < count && at + sizeof start <= length; i++, at += 3 * sizeof start) {
        memcpy(&start, list + at, sizeof start);
        if (!is_dumped(elf, start))
            return false;
    }
    return true;
}

/* Writes at an offset from the content of each note of a type. Of lists of files, it changes only a short one. */
static int change_notes(const char *path, Elf64_Word type, off_t offset, const void *data, size_t length) {
    AUTO_CLOSE int fd = file_open(path, NULL);
    CLEANUP(elf_endp) Elf *elf = fd < 0 ? NULL : begin_elf(fd);
    GElf_Phdr segment;
    GElf_Nhdr note;
    size_t name = 0;
    size_t content = 0;
    for (int i = 0; gelf_getclass(elf) == ELFCLASS64 && gelf_getphdr(elf, i, &segment); i++) {
        Elf_Data *notes = segment.p_type == PT_NOTE
                              ? elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, segment.p_filesz, ELF_T_NHDR)
                              : NULL;
        for (size_t at = 0; notes && (at = gelf_getnote(notes, at, &note, &name, &content));) {
            if (note.n_type != type ||
                (type == NT_FILE && !lists_only_dumped(elf, (char *)notes->d_buf + content, note.n_descsz)))
                continue;
            AUTO_CLOSE int out = open(path, O_WRONLY | O_CLOEXEC);
            if (out < 0 || pwrite(out, data, length, (off_t)(segment.p_offset + content) + offset) < 0)
                return -errno;
        }
    }
    return 0;
}

/* Before a note's content stand its type and its owner's name, which is "CORE" in 8 bytes. */
int core_mend(const char *path) {
    return change_notes(path, NT_FILE, -12, &(Elf64_Word){0}, sizeof(Elf64_Word));
}

void core_set_signal(const char *path, int number) {
    change_notes(path, NT_PRSTATUS, offsetof(struct elf_prstatus, pr_cursig), &(short){(short)number}, sizeof(short));
}
