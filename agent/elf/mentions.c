#include "elf/mentions.h"

#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/source_names.h"
#include "base/text.h"
#include "elf/reading.h"

/* A compiler that copies a string in place may keep it in pieces of this size. */
enum { PIECE = 16 };

static bool data_mentions(const char *data, size_t size, const char *folder) {
    size_t length = min_size(strlen(folder), PIECE);
    for (const char *at = data; (at = memmem(at, size - (size_t)(at - data), folder, length)); at++) {
        AUTO_FREE char *text = xstrndup(at, min_size(size - (size_t)(at - data), 4096));
        /* An assertion's text may go on after the file's name. */
        text[strcspn(text, ":(")] = '\0';
        if (!is_source_name(text))
            return true;
    }
    return false;
}

static bool file_mentions(const char *path, const char *folder) {
    AUTO_CLOSE int fd = file_open(path, NULL);
    size_t names = 0;
    elf_version(EV_CURRENT);
    CLEANUP(elf_endp) Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    for (Elf_Scn *section = NULL; elf_getshdrstrndx(elf, &names) == 0 && (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        const char *name = gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        const Elf_Data *data = is_one_of(name, ".rodata .data") ? elf_rawdata(section, NULL) : NULL;
        if (data && data->d_buf && data_mentions(data->d_buf, data->d_size, folder))
            return true;
    }
    return false;
}

bool files_mention(const struct strv *files, const char *folder) {
    STRV_FOREACH(path, *files)
        if (file_mentions(*path, folder))
            return true;
    return false;
}
