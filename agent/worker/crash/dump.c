#include "dump.h"

#include <string.h>
#include <sys/procfs.h>

enum { MOST_REWINDS = 8, MOST_NOTES = 16 };
#if defined(__aarch64__)
enum { OUR_MACHINE = EM_AARCH64 };
#else
enum { OUR_MACHINE = EM_X86_64 };
#endif

static const struct dump_block *find_block(struct dump *dump, uint64_t number) {
    for (size_t i = 0; i < min_size(dump->blocks_read, DUMP_BLOCKS_KEPT); i++)
        if (dump->blocks[i].number == number)
            return &dump->blocks[i];
    if (number < dump->next_block && dump->rewinds++ >= MOST_REWINDS)
        return NULL;
    if (number < dump->next_block) {
        unpacker_rewind(&dump->stream);
        dump->next_block = 0;
    }
    struct dump_block *block = &dump->blocks[dump->blocks_read++ % DUMP_BLOCKS_KEPT];
    do {
        block->number = dump->next_block++;
        block->length = unpacker_read(&dump->stream, block->data, DUMP_BLOCK);
    } while (block->number < number && block->length == DUMP_BLOCK);
    return block->number == number ? block : NULL;
}

static bool read_at(struct dump *dump, uint64_t offset, void *data, size_t length) {
    for (size_t done = 0, piece = 0; done < length; done += piece) {
        const struct dump_block *block = find_block(dump, (offset + done) / DUMP_BLOCK);
        size_t start = (offset + done) % DUMP_BLOCK;
        if (!block || start >= block->length)
            return false;
        memcpy((char *)data + done, block->data + start, piece = min_size(length - done, block->length - start));
    }
    return true;
}

/* The thread that crashed comes first. */
static void find_thread(struct dump *dump, uint64_t at) {
    Elf64_Nhdr note;
    struct elf_prstatus status;
    for (int i = 0; i < MOST_NOTES && !dump->thread.known && read_at(dump, at, &note, sizeof note); i++) {
        at += sizeof note + ((note.n_namesz + UINT64_C(3)) & ~UINT64_C(3));
        if (note.n_type == NT_PRSTATUS && read_at(dump, at, &status, sizeof status)) {
            dump->thread.id = status.pr_pid;
            thread_take_registers(&dump->thread, status.pr_reg);
        }
        at += (note.n_descsz + UINT64_C(3)) & ~UINT64_C(3);
    }
}

bool dump_open(struct dump *dump) {
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    dump->blocks = xzalloc(DUMP_BLOCKS_KEPT * sizeof *dump->blocks);
    if (!read_at(dump, 0, &header, sizeof header) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
        header.e_type != ET_CORE || header.e_machine != OUR_MACHINE)
        return false;
    for (size_t i = 0;
         i < header.e_phnum && read_at(dump, header.e_phoff + i * sizeof segment, &segment, sizeof segment); i++) {
        *VEC_ADD(dump->segments) = segment;
        if (segment.p_filesz && segment.p_offset + segment.p_filesz > dump->size)
            dump->size = segment.p_offset + segment.p_filesz;
    }
    VEC_FOREACH(each, dump->segments)
        if (each->p_type == PT_NOTE)
            find_thread(dump, each->p_offset);
    return dump->thread.known;
}

static const Elf64_Phdr *find_segment(const struct dump *dump, uint64_t address) {
    VEC_FOREACH(segment, dump->segments)
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
            return segment;
    return NULL;
}

bool dump_has(const struct dump *dump, uint64_t address) {
    return find_segment(dump, address);
}

bool dump_read(void *dump, uint64_t address, void *data, size_t length) {
    const Elf64_Phdr *segment = find_segment(dump, address);
    return segment && length <= segment->p_filesz - (address - segment->p_vaddr) &&
           read_at(dump, segment->p_offset + address - segment->p_vaddr, data, length);
}

/* The checksum comes after the last byte. */
bool dump_is_whole(struct dump *dump) {
    char last = 0;
    bool is_long_enough = read_at(dump, dump->size - 1, &last, 1);
    find_block(dump, UINT64_MAX);
    return is_long_enough && !dump->stream.damaged;
}

void dump_close(struct dump *dump) {
    unpacker_rewind(&dump->stream);
    FREE_ALL(dump->blocks, dump->segments.items);
}
