#include "elf/debug_file.h"

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "elf/reading.h"

static void read_section(Elf_Scn *section, const char *name, struct debug_file *file) {
    const Elf_Data *data = elf_rawdata(section, NULL);
    const char *bytes = data ? data->d_buf : NULL;
    if (!bytes)
        return;
    file->has_code |= streq(name, ".text");
    file->has_debug_info |= is_one_of(name, ".debug_info .zdebug_info .debug_str");
    if (streq(name, ".gnu_debuglink") || streq(name, ".gnu_debugaltlink"))
        replace(streq(name, ".gnu_debuglink") ? &file->link : &file->shared, xstrndup(bytes, data->d_size));
    /* The note's header and its owner's name take 16 bytes. */
    if (streq(name, ".note.gnu.build-id") && data->d_size > 17 && data->d_size <= 80)
        replace(&file->build_id, hex_encode(bytes + 16, data->d_size - 16));
}

bool debug_file_read(const char *path, struct debug_file *file) {
    AUTO_CLOSE int fd = file_open(path, NULL);
    GElf_Ehdr header;
    GElf_Phdr segment;
    size_t names = 0;
    elf_version(EV_CURRENT);
    CLEANUP(elf_endp) Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    if (!gelf_getehdr(elf, &header) || elf_getshdrstrndx(elf, &names) < 0)
        return false;
    file->is_program = header.e_type == ET_EXEC;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        file->is_program |= segment.p_type == PT_INTERP;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr about;
        if (gelf_getshdr(section, &about) && about.sh_type != SHT_NOBITS)
            read_section(section, elf_strptr(elf, names, about.sh_name), file);
    }
    return true;
}

void debug_file_free(struct debug_file *file) {
    FREE_ALL(file->build_id, file->link, file->shared);
    *file = (struct debug_file){0};
}

/* Without build ids, gdb compares the checksum that the link has. */
char *debug_file_beside(const char *path) {
    AUTO_DEBUG_FILE struct debug_file stripped = {0};
    AUTO_STRV struct strv places = {0};
    if (!debug_file_read(path, &stripped) || stripped.has_debug_info)
        return NULL;
    if (stripped.link && !strchr(stripped.link, '/')) {
        strv_format(&places, "%s/%s", FOLDER_OF(path), stripped.link);
        strv_format(&places, "%s/.debug/%s", FOLDER_OF(path), stripped.link);
    }
    if (stripped.build_id)
        STRV_ADD_ALL(&places, PATH("%s.debug", path), PATH("%s.dbg", path));
    STRV_FOREACH(place, places) {
        AUTO_DEBUG_FILE struct debug_file file = {0};
        if (debug_file_read(*place, &file) && file.has_debug_info &&
            (!stripped.build_id || streq(file.build_id, stripped.build_id)))
            return xstrdup(*place);
    }
    return NULL;
}
