/* Reports its surroundings, in hex so that any bytes survive. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifndef ANSWER
#define ANSWER 42
#endif

static void show(const char *name, const char *value) {
    printf("%s=", name);
    for (; value && *value; value++)
        printf("%02x", (unsigned char)*value);
    putchar('\n');
}

static void checkpoint(int answer) {
    printf("past the checkpoint with %d\n", answer);
}

int main(int argc, char **argv) {
    char text[4096];
    printf("uid=%d node=%s\n", getuid(), open("/dev/nvgpu/igpu0/dbg", O_RDWR) >= 0 ? "open" : "closed");
    for (int i = 1; i < argc; i++)
        show("arg", argv[i]);
    show("greeting", getenv("GREETING"));
    show("tmpdir", getenv("TMPDIR"));
    show("libraries", getenv("LD_LIBRARY_PATH"));
    show("display", getenv("DISPLAY"));
    show("cwd", getcwd(text, sizeof text));
    const char *path = getenv("READ");
    const char *flood = getenv("FLOOD");
    FILE *input = path ? fopen(path, "r") : getenv("READ_INPUT") ? stdin : NULL;
    if (input && fgets(text, sizeof text, input))
        show("read", text);
    for (long lines = flood ? strtol(flood, NULL, 10) : 0; lines > 0; lines--)
        printf("flood %093ld\n", lines);
    checkpoint(ANSWER);
    return 7;
}
