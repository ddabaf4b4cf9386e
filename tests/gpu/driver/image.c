#include "image.h"

#include <elf.h>
#include <errno.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/io.h"
#include "board.h"
#include "connection.h"

static uint64_t number_at(const char *bytes, size_t offset, size_t size) {
    uint64_t number = 0;
    memcpy(&number, bytes + offset, size);
    return number;
}

static int from_fat_binary(const char *fat, struct buffer *cubin) {
    enum { KIND_CUBIN = 2 };
    const char *entry = fat + number_at(fat, 6, 2);
    for (const char *end = entry + number_at(fat, 8, 8); entry < end;) {
        const char *payload = entry + number_at(entry, 4, 4);
        uint64_t size = number_at(entry, 8, 8);
        if (number_at(entry, 0, 2) == KIND_CUBIN && number_at(entry, 28, 4) == (uint64_t)board_sm()) {
            buffer_add(cubin, payload, size);
            return CUDA_SUCCESS;
        }
        entry = payload + size;
    }
    return CUDA_ERROR_NO_BINARY_FOR_GPU;
}

static int from_ptx(const char *ptx, struct buffer *cubin) {
    AUTO_CLOSE int in = memfd_create("ptx", 0);
    AUTO_CLOSE int out = memfd_create("cubin", 0);
    AUTO_FREE char *ptxas = beside_driver("ptxas");
    AUTO_FREE char *gpu = xformat("--gpu-name=sm_%d", board_sm());
    AUTO_FREE char *input = xformat("/proc/self/fd/%d", in);
    AUTO_FREE char *output = xformat("--output-file=/proc/self/fd/%d", out);
    char *argv[] = {ptxas, "--device-debug", gpu, output, input, NULL};
    pid_t pid = 0;
    int status = 0;
    if (write_all(in, ptx, strlen(ptx)) < 0 || posix_spawn(&pid, ptxas, NULL, NULL, argv, environ) != 0 ||
        TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 || status != 0)
        return CUDA_ERROR_INVALID_PTX;
    while (buffer_read(cubin, out) > 0)
        continue;
    return CUDA_SUCCESS;
}

int image_to_cubin(const char *image, struct buffer *cubin) {
    if (number_at(image, 0, 4) == 0xba55ed50)
        return from_fat_binary(image, cubin);
    if (memcmp(image, ELFMAG, SELFMAG) != 0)
        return from_ptx(image, cubin);
    /* A cubin ends with its two tables. */
    Elf64_Ehdr header;
    memcpy(&header, image, sizeof header);
    size_t sections = header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr);
    size_t segments = header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr);
    buffer_add(cubin, image, sections > segments ? sections : segments);
    return CUDA_SUCCESS;
}
