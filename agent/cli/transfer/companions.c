#include "companions.h"

#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "elf/image.h"

void companions_list(const char *path, const char *copy, struct strv *paths) {
    AUTO_IMAGE struct image image = {0};
    AUTO_FREE char *folder = path_folder(path);
    image_read(file_open(copy, NULL), copy, false, &image);
    if (image.state != IMAGE_SOUND || has_suffix(path, ".debug"))
        return;
    if (after_prefix(image.interpreter, "/"))
        strv_add(paths, image.interpreter);
    /* gdb runs one only if the user has put its folder on the safe path. */
    if (!after_prefix(path, "/lib") && !after_prefix(path, "/usr/lib")) {
        strv_format(paths, "%s-gdb.py", path);
        strv_format(paths, "%s-gdb.gdb", path);
    }
    if (image.build_id && !image.debug_info)
        strv_format(paths, "/usr/lib/debug/.build-id/%.2s/%s.debug", image.build_id, image.build_id + 2);
    /* A distribution's link merely repeats the build id. */
    if (image.debug_link && !image.debug_info &&
        !(image.build_id && after_prefix(image.debug_link, image.build_id + 2))) {
        strv_format(paths, "%s/%s", folder, image.debug_link);
        strv_format(paths, "%s/.debug/%s", folder, image.debug_link);
        strv_format(paths, "/usr/lib/debug%s/%s", folder, image.debug_link);
    }
}

void companions_add_printers(const char *copy, const char *scripts) {
    static const char hook[] = "import gdb, glob, sys\n"
                               "if not any('libstdc++' in getattr(each, 'name', '') for each in gdb.pretty_printers):\n"
                               "    sys.path += sorted(glob.glob('/usr/share/gcc*/python'), reverse=True)\n"
                               "    try:\n"
                               "        from libstdcxx.v6 import register_libstdcxx_printers\n"
                               "        register_libstdcxx_printers(gdb.current_objfile())\n"
                               "    except ImportError:\n"
                               "        pass\n";
    AUTO_FREE char *real = after_prefix(basename(copy), "libstdc++.so") ? realpath(copy, NULL) : NULL;
    AUTO_FREE char *path = real ? xformat("%s%s-gdb.py", scripts, real) : NULL;
    AUTO_FREE char *folder = path ? path_folder(path) : NULL;
    if (path && access(path, F_OK) < 0 && folder_make(folder, 0700) == 0)
        file_write(path, 0600, hook);
}
