/* Reserves addresses as libcuda does, writes to one page of them, and aborts. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

char *reserved, *used;

int main(void) {
    size_t size = (size_t)1 << 30;
    reserved = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    used = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(used, "written", sizeof "written");
    abort();
}
