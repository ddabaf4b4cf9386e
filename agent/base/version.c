#include "base/version.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct version version_parse(const char *text, const char **end) {
    int numbers[3] = {0};
    int parts = 0;
    while (text && parts < 3 && (parts == 0 || *text == '.')) {
        const char *digits = text + (parts > 0);
        size_t count = strspn(digits, "0123456789");
        if (count == 0 || count > 9)
            break;
        numbers[parts++] = (int)strtol(digits, NULL, 10);
        text = digits + count;
    }
    if (end)
        *end = text;
    return (struct version){parts, numbers[0], numbers[1], numbers[2]};
}

int version_compare(struct version a, struct version b) {
    return a.major != b.major ? a.major - b.major : a.minor - b.minor;
}

struct version_text version_format(struct version version, int parts) {
    struct version_text out = {"unknown"};
    if (version.parts >= 3 && parts >= 3)
        snprintf(out.text, sizeof out.text, "%d.%d.%d", version.major, version.minor, version.patch);
    else if (version.parts >= 2)
        snprintf(out.text, sizeof out.text, "%d.%d", version.major, version.minor);
    else if (version.parts == 1)
        snprintf(out.text, sizeof out.text, "%d", version.major);
    return out;
}
