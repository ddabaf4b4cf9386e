/* Text that a person saved, with whatever editor: UTF-8, or UTF-16 with a byte-order mark. It
 * comes out as UTF-8 with LF line ends, and with a space for each no-break space. */
#pragma once

#include <stddef.h>

/* Null when it is not text. */
char *saved_decode(const char *data, size_t length);
/* Gives what file_read() does, or -EBADMSG when it is not text. */
int saved_read(const char *path, size_t limit, char **text);
