/* What a program needs beside itself, and the user need not name. */
#pragma once

#include "manifest.h"

/* Adds the project's own libraries that the program, and the libraries that were named, would load here. Gives the
 * physical paths of all those, and the folders in which the board's loader must look. `program` may be null. */
void needs_add_libraries(struct manifest *manifest, const char *program, struct strv *code, struct strv *folders);

bool is_binary(const char *path);
bool is_library_name(const char *path);
bool is_script(const char *path);
/* Adds the Python modules, extensions and packages that lie beside a script, and the binaries and shell scripts that it
 * names. 0, or -1 after saying why. */
int needs_add_modules(struct manifest *manifest, const char *script);
