#include "mapped.h"

#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "elf/reading.h"
#include "probe/rootfs.h"

enum { MAX_FILES = 1500, HEADER_COMPARED = 1024, DYNAMIC_COMPARED = 512 };

/* A line has the addresses, the permissions, the offset, the device, the inode and the path. */
static void take_mapping(mapped_files *files, const char *line) {
    AUTO_STRV struct strv words = strv_of(line, " ");
    AUTO_FREE char *path = strchr(line, '/') ? SWAPPED(strchr(line, '/'), " (deleted)", "") : NULL;
    if (!path || words.count < 6 || after_prefix(path, "/dev/") || after_prefix(path, "/memfd:"))
        return;
    char *end = NULL;
    uint64_t start = strtoull(line, &end, 16);
    struct mapped_file *file = files->count ? &files->items[files->count - 1] : NULL;
    if (!strtoull(words.items[2], NULL, 16) && (!file || !streq(file->path, path) || !file->has_code)) {
        if (file && !file->has_code)
            free(files->items[--files->count].path);
        *(file = VEC_ADD(*files)) = (struct mapped_file){
            xstrdup(path), NULL, -1, start, .inode = strtoull(words.items[4], NULL, 10), .state = FILE_MISSING};
    }
    if (file && streq(file->path, path)) {
        file->end = strtoull(end + (*end != 0), NULL, 16);
        file->has_code |= strchr(words.items[1], 'x') != NULL;
    }
}

/* No program can set a file's ctime. A new file often gets the inode of the one that it replaces. */
static void open_file(struct mapped_file *file, const struct strv *places, time_t crashed) {
    for (size_t i = 0; i < places->count && file->state != FILE_SAME; i += 2) {
        struct stat status;
        AUTO_FREE char *real = NULL;
        AUTO_CLOSE int fd =
            rootfs_locate(places->items[i], places->items[i + 1], &real) < 0 ? -1 : file_open(real, &status);
        bool is_same = fd >= 0 && status.st_ino == file->inode && status.st_ctime <= crashed;
        if (fd < 0 || (file->at && !is_same))
            continue;
        closep(&file->fd);
        file->fd = take_fd(&fd);
        file->state = is_same ? FILE_SAME : FILE_TOUCHED;
        replace(&file->at, path_normal(real));
    }
}

mapped_files mapped_open(const json_t *record, bool in_container) {
    mapped_files files = {0};
    AUTO_FREE char *table = file_text("/proc/self/mountinfo");
    AUTO_STRV struct strv ours = strv_of(table, "\n");
    AUTO_STRV struct strv theirs = {0};
    json_get_texts(record, "mounts", &theirs);
    JSON_FOREACH(line, json_object_get(record, "maps"))
        if (files.count < MAX_FILES && json_is_string(line))
            take_mapping(&files, json_string_value(line));
    if (files.count && !files.items[files.count - 1].has_code)
        free(files.items[--files.count].path);
    VEC_FOREACH(file, files) {
        AUTO_STRV struct strv places = {0};
        if (!in_container)
            STRV_ADD_ALL(&places, "", file->path);
        mounts_trace(&theirs, &ours, file->path, &places);
        open_file(file, &places, (time_t)json_get_number(record, "seconds"));
    }
    return files;
}

/* Every core has the table by which the loader has linked a file, with the sizes and places of its parts. The loader
 * adds the file's address to some of them. */
static bool links_differ(Elf *elf, const GElf_Phdr *segment, uint64_t bias, struct dump *dump) {
    Elf_Data *table = elf_getdata_rawchunk(elf, (int64_t)segment->p_offset, segment->p_filesz, ELF_T_DYN);
    GElf_Dyn now;
    GElf_Dyn then;
    for (int i = 0; i < DYNAMIC_COMPARED && gelf_getdyn(table, i, &now) && now.d_tag &&
                    dump_read(dump, bias + segment->p_vaddr + (size_t)i * sizeof then, &then, sizeof then);
         i++)
        if (now.d_tag != then.d_tag ||
            (now.d_tag != DT_DEBUG && then.d_un.d_val != now.d_un.d_val && then.d_un.d_val != now.d_un.d_val + bias))
            return true;
    return false;
}

void mapped_judge(struct mapped_file *file, struct dump *dump) {
    char now[HEADER_COMPARED];
    char then[HEADER_COMPARED];
    GElf_Phdr segment;
    uint64_t bias = 0;
    elf_version(EV_CURRENT);
    CLEANUP(elf_endp) Elf *elf = elf_begin(file->fd, ELF_C_READ_MMAP, NULL);
    /* Other kernels keep each file's first page, which has the build id. */
    if (elf && pread(file->fd, now, sizeof now, 0) == sizeof now && dump_read(dump, file->start, then, sizeof then)) {
        bool has_id = memmem(now, sizeof now, "\3\0\0\0GNU", 8);
        file->state = memcmp(now, then, sizeof now) != 0 ? FILE_OTHER : has_id ? FILE_SAME : file->state;
    }
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && !segment.p_offset)
            bias = file->start - segment.p_vaddr;
        else if (segment.p_type == PT_DYNAMIC &&
                 (dump_has(dump, bias + segment.p_vaddr) ? links_differ(elf, &segment, bias, dump)
                                                         : file->state != FILE_SAME))
            file->state = FILE_OTHER;
    if (file->state == FILE_TOUCHED && elf_kind(elf) != ELF_K_ELF)
        file->state = FILE_OTHER;
}
