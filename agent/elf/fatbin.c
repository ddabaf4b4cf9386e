/* A section is a run of containers, one for each source file; a container is a run of entries, each a header and a
 * payload. All is little-endian. Only headers are read, so the time does not depend on the size of the code. */
#include "elf/fatbin.h"

#include <lz4.h>
#include <stdint.h>

#define CONTAINER_MAGIC 0xba55ed50U
enum { CONTAINER_HEADER = 16, ENTRY_HEADER = 48, MAX_IMAGES = 1 << 18, MAX_SM = 9999, CUBIN_PEEK = 4096 };
enum { KIND_PTX = 1, KIND_CUBIN = 2 };
enum { FLAG_DEBUG = 0x2, FLAG_LZ4 = 0x2000, FLAG_ZSTD = 0x8000, FLAG_EXACT = 0x100000, FLAG_FAMILY = 0x200000 };

struct fatbin_entry {
    unsigned kind;
    uint64_t flags;
    struct version format; /* of the PTX language, or of the cubin */
    int sm;
    const unsigned char *name, *payload;
    size_t name_length, payload_length;
};

static uint64_t little(const unsigned char *bytes, size_t width) {
    uint64_t value = 0;
    while (width--)
        value = value << 8 | bytes[width];
    return value;
}

/* Returns the entry's size, or 0 when it does not fit. */
static size_t read_entry(const unsigned char *at, size_t left, struct fatbin_entry *entry) {
    if (left < ENTRY_HEADER)
        return 0;
    uint64_t header = little(at + 4, 4);
    uint64_t payload = little(at + 8, 8);
    uint64_t name = little(at + 32, 4);
    uint64_t name_length = little(at + 36, 4);
    uint64_t sm = little(at + 28, 4);
    if (header < ENTRY_HEADER || header > left || payload > left - header || name + name_length > header || sm > MAX_SM)
        return 0;
    *entry = (struct fatbin_entry){.kind = (unsigned)little(at, 2),
                                   .flags = little(at + 40, 8),
                                   .format = {2, (int)little(at + 26, 2), (int)little(at + 24, 2), 0},
                                   .sm = (int)sm,
                                   .name = at + name,
                                   .name_length = name_length,
                                   .payload = at + header,
                                   .payload_length = payload};
    return header + payload;
}

static struct version toolkit_of_ptx(struct version isa) {
    if (isa.major == 6)
        return isa.minor < 3 ? (struct version){2, 9, isa.minor, 0} : (struct version){2, 10, isa.minor - 3, 0};
    /* CUDA 12.6 kept 12.5's language, and there was no 12.7. */
    if (isa.major == 8 && isa.minor > 5)
        return (struct version){2, 12, isa.minor + 1, 0};
    return isa.major > 6 && isa.major < 100 ? (struct version){2, isa.major + 4, isa.minor, 0} : (struct version){0};
}

static struct version toolkit_of_cubin(const struct fatbin_entry *entry) {
    char start[CUBIN_PEEK + 1] = {0};
    int length = (int)min_size(entry->payload_length, CUBIN_PEEK);
    if (entry->flags & FLAG_LZ4)
        LZ4_decompress_safe_partial((const char *)entry->payload, start, length, 64, CUBIN_PEEK);
    else if (!(entry->flags & FLAG_ZSTD))
        memcpy(start, entry->payload, (size_t)length);

    /* Up to CUDA 12, the ELF header's version is the release. Later a note has it. */
    int release = (int)little((unsigned char *)start + 20, 2);
    if (memcmp(start, "\177ELF", 4) == 0 && release >= 50 && release < 1000)
        return (struct version){2, release / 10, release % 10, 0};
    const char *note = memmem(start, CUBIN_PEEK, "tools, release ", 15);
    if (note)
        return version_parse(note + 15, NULL);
    /* CUDA 12.8 wrote the newer format for sm_100 and later only. */
    return entry->format.minor >= 8 && entry->sm < 100 ? (struct version){1, 13, 0, 0} : (struct version){0};
}

static bool could_be_stub(const struct fatbin_entry *entry, bool alone) {
    if (entry->kind != KIND_CUBIN)
        return false;
    if (!(entry->flags & (FLAG_LZ4 | FLAG_ZSTD)))
        return entry->payload_length <= 16384 && !memmem(entry->payload, entry->payload_length, ".text.", 6);
    /* The linker names its output after all its inputs, with a space after each. */
    return entry->name_length ? entry->name[entry->name_length - 1] == ' ' : !alone && entry->payload_length < 1024;
}

static void read_container(struct device_code *code, const unsigned char *at, size_t left, bool stub, bool alone) {
    size_t first = code->images.count;
    while (left) {
        struct fatbin_entry entry = {0};
        size_t size = read_entry(at, left, &entry);
        if (!size || code->images.count == MAX_IMAGES) {
            code->garbled = true;
            return;
        }
        at += size;
        left -= size;
        /* Other kinds, such as the input of link-time optimisation, are not run by the driver. */
        if (entry.kind != KIND_PTX && entry.kind != KIND_CUBIN)
            continue;
        stub = stub && could_be_stub(&entry, alone);
        struct device_image *image = VEC_ADD(code->images);
        *image = (struct device_image){.unit = code->units,
                                       .sm = entry.sm,
                                       .ptx = entry.kind == KIND_PTX,
                                       .target = entry.flags & FLAG_EXACT    ? TARGET_EXACT
                                                 : entry.flags & FLAG_FAMILY ? TARGET_FAMILY
                                                                             : TARGET_ONWARD,
                                       .debug = entry.flags & FLAG_DEBUG,
                                       .line_info = entry.name_length > 0};
        /* One look into a payload for each source file is enough. */
        if (image->ptx || code->images.count == first + 1)
            image->toolkit = image->ptx ? toolkit_of_ptx(entry.format) : toolkit_of_cubin(&entry);
    }
    if (stub)
        code->images.count = first;
    else if (code->images.count > first)
        code->units++;
}

/* Where there may be a stub, the linker has put an empty cubin first, for an architecture of its own choice. */
static void read_section(struct device_code *code, const unsigned char *data, size_t length, bool may_have_stub) {
    for (size_t at = 0, padding = 0; at < length && !code->garbled;) {
        if (data[at] == 0 && at > 0 && padding++ < 4096) {
            at++;
            continue;
        }
        size_t left = length - at;
        uint64_t size = left < CONTAINER_HEADER ? 0 : little(data + at + 8, 8);
        if (left < CONTAINER_HEADER || little(data + at, 4) != CONTAINER_MAGIC ||
            little(data + at + 6, 2) != CONTAINER_HEADER || size > left - CONTAINER_HEADER) {
            code->garbled = true;
            return;
        }
        read_container(code, data + at + CONTAINER_HEADER, size, may_have_stub && at == 0,
                       size == left - CONTAINER_HEADER);
        at += CONTAINER_HEADER + size;
        padding = 0;
    }
}

/* Adds the relocatable units that the linked code was made from. The linker also leaves NVIDIA's device runtime in that
 * section; it shows by having cubins for GPUs that the program was not linked for. */
static void add_linked_from(struct device_code *code, const struct device_code *relocatable,
                            const struct device_code *linked) {
    bool linked_for[MAX_SM + 1] = {false};
    AUTO_FREE bool *foreign = xzalloc(relocatable->units + 1);
    VEC_FOREACH(image, linked->images)
        linked_for[image->sm] |= !image->ptx;
    VEC_FOREACH(image, relocatable->images)
        foreign[image->unit] |= !image->ptx && !linked_for[image->sm];
    /* The driver can link them anew for another GPU, so they and the first linked container are one unit. */
    VEC_FOREACH(image, relocatable->images)
        if (!foreign[image->unit]) {
            *VEC_ADD(code->images) = *image;
            code->images.items[code->images.count - 1].unit = 0;
        }
}

void fatbin_read(struct device_code *code, const unsigned char *linked, size_t linked_length,
                 const unsigned char *relocatable, size_t relocatable_length) {
    struct device_code inputs = {0};
    struct device_code outputs = {0};
    read_section(&inputs, relocatable, relocatable_length, false);
    read_section(&outputs, linked, relocatable_length ? linked_length : 0, false);
    add_linked_from(code, &inputs, &outputs);
    read_section(code, linked, linked_length, !code->images.count);
    code->garbled |= inputs.garbled;
    FREE_ALL(inputs.images.items, outputs.images.items);
}
