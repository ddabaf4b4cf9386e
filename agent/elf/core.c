#include "elf/core.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

static void end_elf(Elf **elf) {
    elf_end(*elf);
}

static Elf *begin_elf(int fd) {
    elf_version(EV_CURRENT);
    return elf_begin(fd, ELF_C_READ, NULL);
}

unsigned core_machine(int fd) {
    CLEANUP(end_elf) Elf *elf = begin_elf(fd);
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

/* Where the type of that list's note stands in the file, or 0. */
static off_t find_short_list(Elf *elf) {
    GElf_Phdr segment;
    GElf_Nhdr note;
    size_t name = 0;
    size_t list = 0;
    for (int i = 0; gelf_getclass(elf) == ELFCLASS64 && gelf_getphdr(elf, i, &segment); i++) {
        Elf_Data *notes = segment.p_type == PT_NOTE
                              ? elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, segment.p_filesz, ELF_T_NHDR)
                              : NULL;
        for (size_t at = 0; notes && (at = gelf_getnote(notes, at, &note, &name, &list));)
            if (note.n_type == NT_FILE && lists_only_dumped(elf, (char *)notes->d_buf + list, note.n_descsz))
                return (off_t)(segment.p_offset + name - sizeof note.n_type);
    }
    return 0;
}

int core_mend(const char *path) {
    static const Elf64_Word unknown_type = 0;
    AUTO_CLOSE int fd = file_open(path, NULL);
    CLEANUP(end_elf) Elf *elf = fd < 0 ? NULL : begin_elf(fd);
    off_t place = elf ? find_short_list(elf) : 0;
    AUTO_CLOSE int out = place ? open(path, O_WRONLY | O_CLOEXEC) : -1;
    return place && (out < 0 || pwrite(out, &unknown_type, sizeof unknown_type, place) < 0) ? -errno : 0;
}
