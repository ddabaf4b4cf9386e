#include "module.h"

#include <elf.h>

enum { CODE_ALIGNMENT = 0x100, RELOCATION_64 = 2, KERNEL_MARK = 0x10 };

#define SECTIONS(section, module) \
    for (Elf64_Shdr *section = section_at(module, 0); section < section_at(module, header_of(module)->e_shnum); \
         section++)
#define SYMBOLS(symbol, module, table) \
    for (Elf64_Sym *symbol = content(module, table), *last = symbol + (table)->sh_size / sizeof *symbol; \
         symbol < last; symbol++)

static const Elf64_Ehdr *header_of(const struct module *module) {
    return (const void *)module->image.data;
}

static Elf64_Shdr *section_at(const struct module *module, size_t index) {
    return (Elf64_Shdr *)(void *)(module->image.data + header_of(module)->e_shoff) + index;
}

static void *content(const struct module *module, const Elf64_Shdr *section) {
    return module->image.data + section->sh_offset;
}

static const char *string_at(const struct module *module, size_t table, size_t offset) {
    return (const char *)content(module, section_at(module, table)) + offset;
}

static const Elf64_Shdr *section_named(const struct module *module, const char *name) {
    SECTIONS(section, module) {
        if (strcmp(string_at(module, header_of(module)->e_shstrndx, section->sh_name), name) == 0)
            return section;
    }
    return NULL;
}

/* Only the 64-bit kind, which the debug information has. Without them a breakpoint stays pending. */
static void relocate(const struct module *module, const Elf64_Shdr *table) {
    const Elf64_Sym *symbols = content(module, section_named(module, ".symtab"));
    for (size_t at = 0; at < table->sh_size; at += table->sh_entsize) {
        Elf64_Rela entry = {0};
        memcpy(&entry, (char *)content(module, table) + at, table->sh_entsize);
        if (ELF64_R_TYPE(entry.r_info) != RELOCATION_64)
            continue;
        char *place = (char *)content(module, section_at(module, table->sh_info)) + entry.r_offset;
        if (table->sh_type == SHT_REL)
            memcpy(&entry.r_addend, place, sizeof entry.r_addend);
        uint64_t address = symbols[ELF64_R_SYM(entry.r_info)].st_value + (uint64_t)entry.r_addend;
        memcpy(place, &address, sizeof address);
    }
}

struct module module_load(const char *cubin, size_t size, uint64_t start) {
    struct module module = {.start = start, .end = start};
    buffer_add(&module.image, cubin, size);
    SECTIONS(section, &module) {
        if (section->sh_flags & SHF_EXECINSTR) {
            section->sh_addr = module.end;
            module.end += (section->sh_size / CODE_ALIGNMENT + 1) * CODE_ALIGNMENT;
        }
    }
    SYMBOLS(symbol, &module, section_named(&module, ".symtab")) {
        if (symbol->st_shndx < header_of(&module)->e_shnum)
            symbol->st_value += section_at(&module, symbol->st_shndx)->sh_addr;
    }
    SECTIONS(section, &module) {
        if (section->sh_type == SHT_REL || section->sh_type == SHT_RELA)
            relocate(&module, section);
    }
    return module;
}

/* A kernel's notes are records of a format, a kind and a number, which in one format counts the bytes that follow. */
static void read_parameters(const struct module *module, const Elf64_Shdr *notes, struct parameters *parameters) {
    enum { FORMAT_SIZED = 4, KIND_PARAMETER = 0x17 };
    const uint16_t *record = content(module, notes);
    for (const uint16_t *end = record + notes->sh_size / 2; record < end;) {
        if (record[0] >> 8 == KIND_PARAMETER && record[4] < MAX_PARAMETERS) {
            parameters->offsets[record[4]] = record[5];
            parameters->sizes[record[4]] = record[7] >> 2;
            parameters->count++;
        }
        record += 2 + ((record[0] & 0xff) == FORMAT_SIZED ? record[1] / 2 : 0);
    }
}

uint64_t module_find_kernel(const struct module *module, const char *name, struct parameters *parameters) {
    const Elf64_Shdr *table = section_named(module, ".symtab");
    AUTO_FREE char *notes = xformat(".nv.info.%s", name);
    SYMBOLS(symbol, module, table) {
        if (symbol->st_other & KERNEL_MARK && strcmp(string_at(module, table->sh_link, symbol->st_name), name) == 0) {
            read_parameters(module, section_named(module, notes), parameters);
            return symbol->st_value;
        }
    }
    return 0;
}

const char *module_code(const struct module *module, uint64_t address, size_t size) {
    SECTIONS(section, module) {
        if (section->sh_addr && address >= section->sh_addr && address + size <= section->sh_addr + section->sh_size)
            return (char *)content(module, section) + (address - section->sh_addr);
    }
    return NULL;
}
