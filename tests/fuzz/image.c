#include "elf/image.h"
#include "base/file.h"
#include "base/io.h"
#include "fuzz.h"
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_CLOSE int fd = memfd_create("image", 0);
    AUTO_FREE char *path = xformat("/proc/self/fd/%d", fd);
    AUTO_IMAGE struct image image = {0};
    require(write_all(fd, data, size) == 0);
    image_read(file_open(path, NULL), path, true, &image);
    require(image.state == IMAGE_SOUND || image.fault);
    return 0;
}
