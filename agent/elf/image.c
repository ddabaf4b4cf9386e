#include "elf/image.h"

#include <limits.h>

#include "base/file.h"
#include "base/text.h"
#include "elf/reading.h"

enum { MAX_ENTRIES = 4096 };

struct reader {
    Elf *elf;
    const unsigned char *bytes;
    size_t size;
    struct image *image;
};

static bool fits(const struct reader *reader, uint64_t offset, uint64_t length) {
    return offset <= reader->size && length <= reader->size - offset;
}

static char *string_at(const struct reader *reader, uint64_t table, uint64_t offset) {
    if (!fits(reader, table, offset))
        return NULL;
    const char *start = (const char *)reader->bytes + table + offset;
    size_t room = min_size(reader->size - table - offset, 65536);
    return memchr(start, '\0', room) ? xstrdup(start) : NULL;
}

static uint64_t offset_of_address(const struct reader *reader, uint64_t address) {
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(reader->elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && address >= segment.p_vaddr && address - segment.p_vaddr < segment.p_filesz)
            return segment.p_offset + (address - segment.p_vaddr);
    return UINT64_MAX;
}

/* Goes by the segment, as the loader does: a file need have no sections. */
static bool read_dynamic(const struct reader *reader, const GElf_Phdr *segment) {
    struct image *image = reader->image;
    Elf_Data *data = elf_getdata_rawchunk(reader->elf, (int64_t)segment->p_offset, segment->p_filesz, ELF_T_DYN);
    uint64_t strings = UINT64_MAX;
    GElf_Dyn entry;
    for (int i = 0; data && i < MAX_ENTRIES && gelf_getdyn(data, i, &entry) && entry.d_tag != DT_NULL; i++)
        if (entry.d_tag == DT_STRTAB)
            strings = offset_of_address(reader, entry.d_un.d_ptr);
    for (int i = 0; data && i < MAX_ENTRIES && gelf_getdyn(data, i, &entry) && entry.d_tag != DT_NULL; i++) {
        char **slot = entry.d_tag == DT_SONAME    ? &image->soname
                      : entry.d_tag == DT_RPATH   ? &image->rpath
                      : entry.d_tag == DT_RUNPATH ? &image->runpath
                                                  : NULL;
        if (!slot && entry.d_tag != DT_NEEDED)
            continue;
        char *text = string_at(reader, strings, entry.d_un.d_val);
        if (!text)
            return false;
        if (slot)
            replace(slot, text);
        else
            strv_take(&image->needed, text);
    }
    return strings != UINT64_MAX;
}

static bool read_segments(const struct reader *reader, size_t count) {
    for (size_t i = 0; i < count; i++) {
        GElf_Phdr segment;
        if (!gelf_getphdr(reader->elf, (int)i, &segment) || !fits(reader, segment.p_offset, segment.p_filesz))
            return false;
        if (segment.p_type == PT_INTERP)
            replace(&reader->image->interpreter, string_at(reader, segment.p_offset, 0));
        if (segment.p_type == PT_DYNAMIC && !reader->image->needed.count && !read_dynamic(reader, &segment))
            return false;
    }
    return true;
}

/* The offset of the next record of a chain; -1 at its end. */
static int advance(int offset, uint64_t step) {
    return step && step < (uint64_t)(INT_MAX - offset) ? offset + (int)step : -1;
}

static void read_versions_needed(const struct reader *reader, Elf_Data *data, size_t strings) {
    struct strv *list = &reader->image->versions_needed;
    GElf_Verneed need;
    GElf_Vernaux version;
    int budget = MAX_ENTRIES;
    for (int at = 0; at >= 0 && budget > 0 && gelf_getverneed(data, at, &need); at = advance(at, need.vn_next))
        for (int next = advance(at, need.vn_aux); budget-- > 0 && next >= 0 && gelf_getvernaux(data, next, &version);
             next = advance(next, version.vna_next)) {
            const char *file = elf_strptr(reader->elf, strings, need.vn_file);
            const char *name = elf_strptr(reader->elf, strings, version.vna_name);
            if (file && name && !(version.vna_flags & VER_FLG_WEAK))
                strv_format(list, "%.255s %.255s", file, name);
        }
}

static void read_versions_defined(const struct reader *reader, Elf_Data *data, size_t strings) {
    struct strv *list = &reader->image->versions_defined;
    GElf_Verdef definition;
    GElf_Verdaux version;
    for (int at = 0; at >= 0 && list->count < MAX_ENTRIES && gelf_getverdef(data, at, &definition);
         at = advance(at, definition.vd_next)) {
        int first = advance(at, definition.vd_aux);
        const char *name = first >= 0 && gelf_getverdaux(data, first, &version)
                               ? elf_strptr(reader->elf, strings, version.vda_name)
                               : NULL;
        if (name)
            strv_format(list, "%.255s", name);
    }
}

static bool read_sections(const struct reader *reader, bool with_device_code) {
    struct image *image = reader->image;
    GElf_Shdr linked = {0};
    GElf_Shdr relocatable = {0};
    size_t names = 0;
    if (elf_getshdrstrndx(reader->elf, &names) < 0)
        return false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(reader->elf, section));) {
        GElf_Shdr header;
        const char *name = gelf_getshdr(section, &header) ? elf_strptr(reader->elf, names, header.sh_name) : NULL;
        if (!name || (header.sh_type != SHT_NOBITS && !fits(reader, header.sh_offset, header.sh_size)))
            return false;
        if (header.sh_type == SHT_NOBITS)
            continue;
        if (header.sh_type == SHT_GNU_verneed && !image->versions_needed.count)
            read_versions_needed(reader, elf_getdata(section, NULL), header.sh_link);
        if (header.sh_type == SHT_GNU_verdef)
            read_versions_defined(reader, elf_getdata(section, NULL), header.sh_link);
        image->debug_info |= streq(name, ".debug_info") || streq(name, ".zdebug_info");
        if (streq(name, ".gnu_debuglink"))
            replace(&image->debug_link, string_at(reader, header.sh_offset, 0));
        /* The note's header and its owner's name take 16 bytes. */
        if (streq(name, ".note.gnu.build-id") && header.sh_size > 17 && header.sh_size <= 80)
            replace(&image->build_id, hex_encode(reader->bytes + header.sh_offset + 16, header.sh_size - 16));
        if (streq(name, ".nv_fatbin"))
            linked = header;
        if (streq(name, "__nv_relfatbin"))
            relocatable = header;
    }
    if (with_device_code)
        fatbin_read(&image->device, reader->bytes + linked.sh_offset, linked.sh_size,
                    reader->bytes + relocatable.sh_offset, relocatable.sh_size);
    return true;
}

static bool read_elf(const struct reader *reader, bool with_device_code) {
    GElf_Ehdr header;
    /* The libelf of JetPack 4 and 5 gives a header even where the file ends inside it. */
    if (!gelf_getehdr(reader->elf, &header) || !fits(reader, 0, gelf_fsize(reader->elf, ELF_T_EHDR, 1, EV_CURRENT)) ||
        !fits(reader, header.e_shoff, (uint64_t)header.e_shnum * header.e_shentsize))
        return false;
    reader->image->machine = header.e_machine;
    reader->image->wide = header.e_ident[EI_CLASS] == ELFCLASS64;
    reader->image->loadable = (header.e_type == ET_EXEC || header.e_type == ET_DYN) && header.e_phnum > 0;
    /* Without sections, device code cannot be found, which is not the same as having none. */
    reader->image->device.garbled = with_device_code && !header.e_shoff;
    return read_segments(reader, header.e_phnum) && read_sections(reader, with_device_code);
}

void image_read(int file, const char *path, bool with_device_code, struct image *image) {
    *image = (struct image){.path = xstrdup(path)};
    AUTO_CLOSE int fd = file;
    if (fd < 0) {
        image->fault = file_error(fd);
        return;
    }
    elf_version(EV_CURRENT);
    CLEANUP(elf_endp) Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    struct reader reader = {.elf = elf, .image = image};
    reader.bytes = elf ? (const unsigned char *)elf_rawfile(elf, &reader.size) : NULL;
    if (elf && (!reader.bytes || reader.size < SELFMAG || memcmp(reader.bytes, ELFMAG, SELFMAG) != 0)) {
        bool script = reader.bytes && reader.size > 2 && memcmp(reader.bytes, "#!", 2) == 0;
        image->state = IMAGE_NOT_ELF;
        image->fault =
            script ? "It is a script; debug its interpreter, with the script as an argument" : "It is not an ELF file";
    } else if (!reader.bytes || !read_elf(&reader, with_device_code)) {
        image->state = IMAGE_GARBLED;
        image->fault = "It is a truncated or garbled ELF file";
    } else {
        image->state = IMAGE_SOUND;
    }
}

void image_free(struct image *image) {
    FREE_ALL(image->path, image->interpreter, image->soname, image->debug_link, image->build_id, image->rpath,
             image->runpath);
    strv_free(&image->needed);
    strv_free(&image->versions_needed);
    strv_free(&image->versions_defined);
    free(image->device.images.items);
    *image = (struct image){0};
}

const char *machine_name(unsigned machine) {
    switch (machine) {
    case EM_AARCH64:
        return "aarch64";
    case EM_X86_64:
        return "x86-64";
    case EM_ARM:
        return "32-bit Arm";
    case EM_386:
        return "32-bit x86";
    default:
        return "another processor";
    }
}
