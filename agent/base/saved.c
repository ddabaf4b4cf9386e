#include "base/saved.h"

#include <errno.h>
#include <iconv.h>

#include "base/file.h"
#include "base/text.h"

char *saved_decode(const char *data, size_t length) {
    size_t room = 2 * length;
    AUTO_FREE char *text = xzalloc(room + 1);
    char *end = text;
    if (length >= 2 && (memcmp(data, "\xff\xfe", 2) == 0 || memcmp(data, "\xfe\xff", 2) == 0)) {
        iconv_t decoder = iconv_open("UTF-8", "UTF-16");
        iconv(decoder, (char **)&data, &length, &end, &room);
        iconv_close(decoder);
        if (length > 1)
            return NULL;
    } else if (length) {
        end = mempcpy(text, data, length);
    }
    return text + strlen(text) == end ? SWAPPED(text, "\r\n", "\n", "\r", "\n", "\xc2\xa0", " ", "\xef\xbb\xbf", "")
                                      : NULL;
}

int saved_read(const char *path, size_t limit, char **text) {
    AUTO_BUFFER struct buffer content = {0};
    int r = file_read(path, limit, &content);
    return r < 0 ? r : (*text = saved_decode(content.data, content.length)) ? 0 : -EBADMSG;
}
