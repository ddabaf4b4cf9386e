/* Versions of up to three numbers. */
#pragma once

#include <stdbool.h>

struct version {
    int parts; /* 0 when the version is not known */
    int major, minor, patch;
};

/* Reads the numbers at the start of text, which may be null. Sets *end, if given, to what follows them. */
struct version version_parse(const char *text, const char **end);
/* Orders by major and minor. */
int version_compare(struct version a, struct version b);

/* Returned by value, so that it can stand among a format's arguments. */
struct version_text {
    char text[40];
};
struct version_text version_format(struct version version, int parts);
#define RELEASE(version) (version_format(version, 2).text)
#define FULL_VERSION(version) (version_format(version, 3).text)
