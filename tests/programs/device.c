/* Makes a real character device of the given name through CUSE, so that udev hears of it, and serves opens. */
#include <fcntl.h>
#include <linux/fuse.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

int main(int argc, char **argv) {
    static union {
        struct fuse_in_header header;
        char bytes[1 << 17];
    } request;
    char name[256];
    int fd = open("/dev/cuse", O_RDWR);
    snprintf(name, sizeof name, "DEVNAME=%s", argv[argc - 1]);
    while (read(fd, &request, sizeof request) > 0) {
        struct cuse_init_out init = {.major = 7, .minor = 11, .max_read = 4096, .max_write = 4096};
        struct fuse_open_out opened = {0};
        struct fuse_out_header header = {.unique = request.header.unique};
        struct iovec parts[3] = {{&header, sizeof header}};
        if (request.header.opcode == CUSE_INIT) {
            parts[1] = (struct iovec){&init, sizeof init};
            parts[2] = (struct iovec){name, strlen(name) + 1};
        } else if (request.header.opcode == FUSE_OPEN) {
            parts[1] = (struct iovec){&opened, sizeof opened};
        }
        header.len = parts[0].iov_len + parts[1].iov_len + parts[2].iov_len;
        if (writev(fd, parts, 3) < 0)
            break;
    }
    return 1;
}
