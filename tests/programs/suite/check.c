/* check write|read FILE BYTES: passes if the file then has that size. It prints much first, as real tests do. */
#include <stdio.h>
#include <stdlib.h>

#ifndef NUMBER
#define NUMBER 0
#endif

int main(int argc, char **argv) {
    static char block[1 << 16];
    FILE *file = argc == 4 ? fopen(argv[2], argv[1][0] == 'w' ? "w" : "r") : NULL;
    if (!file)
        return 1;
    size_t wanted = strtoul(argv[3], NULL, 10);
    size_t size = argv[1][0] == 'w' ? fwrite(block, 1, wanted, file) : 0;
    for (size_t count = 1; argv[1][0] == 'r' && count; size += count)
        count = fread(block, 1, sizeof block, file);
    for (int line = 1; line <= 2000; line++)
        printf("line %d\n", line);
    if (fclose(file) != 0 || size != wanted)
        return 1;
    printf("test %d passed\n", NUMBER);
}
