#include "elf/exports.h"

#include <gelf.h>

#include "base/text.h"

void exports_find(int fd, const char *const *names, size_t count, uint64_t *offsets) {
    memset(offsets, 0, count * sizeof *offsets);
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        GElf_Sym symbol;
        Elf_Data *data =
            gelf_getshdr(section, &header) && header.sh_type == SHT_DYNSYM ? elf_getdata(section, NULL) : NULL;
        for (int i = 0; data && gelf_getsym(data, i, &symbol); i++)
            for (size_t n = 0; n < count; n++)
                if (streq(elf_strptr(elf, header.sh_link, symbol.st_name), names[n]))
                    offsets[n] = symbol.st_value;
    }
    elf_end(elf);
}
