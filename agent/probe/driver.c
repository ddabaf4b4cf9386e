#include "probe/driver.h"

#include <fnmatch.h>

#include "base/path.h"
#include "base/text.h"
#include "probe/loader.h"
#include "probe/rootfs.h"

/* Where the releases keep the driver, whether or not the loader has been told. */
#define OF_NVGPU "/usr/lib/aarch64-linux-gnu/nvidia /usr/lib/aarch64-linux-gnu/tegra /opt/nvidia/l4t-gpu-libs/nvgpu"
#define OF_SYSTEM "/usr/lib/aarch64-linux-gnu /lib/aarch64-linux-gnu /usr/lib/x86_64-linux-gnu /usr/lib64 /usr/lib /lib"
#define DRIVER_FOLDERS OF_NVGPU " /opt/nvidia/l4t-gpu-libs/openrm " OF_SYSTEM " /run/opengl-driver/lib"
#define OTHER_FOLDERS \
    " /usr/local/cuda/lib64 /usr/local/cuda/extras/CUPTI/lib64 /usr/local/lib /opt/nvidia/deepstream/deepstream/lib"

static bool has_content(const char *rootfs, const char *path) {
    struct stat status = {0};
    return rootfs_stat(rootfs, path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0;
}

bool driver_has_file(const char *rootfs, const char *folder, const char *name) {
    return has_content(rootfs, UNDER(folder, name));
}

const char *driver_misfit(const char *resolved, const struct image *image, const struct board_facts *board) {
    bool of_orin = strstr(resolved, "/l4t-gpu-libs/nvgpu/") || strstr(resolved, "/compat_orin/");
    if (!board_has_nvgpu(board))
        return of_orin && board->sm ? "an Orin" : NULL;
    if (strstr(resolved, "/l4t-gpu-libs/openrm/"))
        return "Thor";
    /* Tegra's is libcuda.so.1.1, and reaches the GPU through those libraries. The other is named for its release. */
    bool needs_nvrm = false;
    STRV_FOREACH(name, image->needed)
        needs_nvrm |= after_prefix(*name, "libnvrm") != NULL;
    bool of_servers = image->state == IMAGE_SOUND
                          ? !needs_nvrm
                          : fnmatch("*/@(libcuda.so.[0-9][0-9][0-9].*|cuda-13*/compat/*)", resolved, FNM_EXTMATCH) == 0;
    return of_servers && !of_orin && !is_one_of(FOLDER_OF(resolved), OF_NVGPU) ? "servers (SBSA) and desktops" : NULL;
}

const char *driver_file_misfit(const char *rootfs, const char *path, const struct board_facts *board) {
    AUTO_IMAGE struct image image = {0};
    AUTO_FREE char *resolved = NULL;
    image_read(rootfs_open(rootfs, path, NULL), path, false, &image);
    return rootfs_walk(rootfs, path, NULL, NULL, &resolved) == 0 ? driver_misfit(resolved, &image, board) : NULL;
}

/* With a board, that folder is left out which has the driver of another GPU. */
static char *find_in_usual_places(const char *rootfs, const char *folders, const char *name,
                                  const struct board_facts *board) {
    FOREACH_IN(folder, strv_of(folders, " "))
        if (driver_has_file(rootfs, folder, name) &&
            !(board && driver_misfit(UNDER(folder, name), &(struct image){0}, board)))
            return path_under(folder, name);
    return NULL;
}

/* Null for an empty file too. */
static char *find_part(const struct loader *loader, const char *name, const struct board_facts *board) {
    AUTO_FREE char *path = loader_find(loader, name, NULL, NULL, 0);
    return !path                               ? find_in_usual_places(loader->rootfs, DRIVER_FOLDERS, name, board)
           : has_content(loader->rootfs, path) ? TAKE(path)
                                               : NULL;
}

struct driver_facts driver_probe(const char *rootfs, const char *library_path, const struct board_facts *board) {
    AUTO_LOADER struct loader loader = loader_open(rootfs, library_path, "/");
    struct driver_facts driver = {.libcuda = loader_find(&loader, "libcuda.so.1", NULL, NULL, 0),
                                  .backend = find_part(&loader, "libcudadebugger.so.1", board)};
    bool unlisted = !driver.libcuda && loader.cache.length;
    if (!driver.libcuda && !(driver.libcuda = find_in_usual_places(rootfs, DRIVER_FOLDERS, "libcuda.so.1", board))) {
        driver.unlinked = find_in_usual_places(rootfs, DRIVER_FOLDERS, "libcuda.so.1.1", board);
        driver.packaged = package_version(rootfs, "nvidia-l4t-cuda").parts;
        return driver;
    }
    AUTO_IMAGE struct image image = {0};
    image_read(rootfs_open(rootfs, driver.libcuda, NULL), driver.libcuda, false, &image);
    driver.state = loader_is_stub(rootfs, driver.libcuda)                                ? LIBCUDA_STUB
                   : !has_content(rootfs, driver.libcuda)                                ? LIBCUDA_EMPTY
                   : (driver.misfit = driver_file_misfit(rootfs, driver.libcuda, board)) ? LIBCUDA_MISFIT
                   : image.state == IMAGE_GARBLED || image.state == IMAGE_UNREADABLE     ? LIBCUDA_GARBLED
                   : image.state != IMAGE_SOUND && !rootfs                               ? LIBCUDA_NOT_ELF
                   : unlisted                                                            ? LIBCUDA_UNLISTED
                                                                                         : LIBCUDA_SOUND;
    /* Nobody should take one of the system's folders off the loader's path. */
    AUTO_FREE char *folder = path_folder(driver.libcuda);
    if (driver.state == LIBCUDA_STUB || (driver.misfit && !is_one_of(folder, OF_SYSTEM)))
        driver.entry = loader_entry_for(&loader, folder, driver.misfit || strstr(folder, "/stubs"));
    /* The compiler for PTX is opened at run time, and comes in another package. */
    strv_add(&image.needed, "libnvidia-ptxjitcompiler.so.1");
    STRV_FOREACH(name, image.needed) {
        AUTO_FREE char *path = find_part(&loader, *name, board);
        if (!path)
            strv_add(&driver.lacks, *name);
    }
    return driver;
}

void driver_free(struct driver_facts *driver) {
    FREE_ALL(driver->libcuda, driver->backend, driver->entry, driver->unlinked);
    strv_free(&driver->lacks);
}

struct library_facts library_probe(const char *rootfs, const char *library_path, const char *name) {
    enum { MOST_SHOWN = 4 };
    AUTO_LOADER struct loader loader = loader_open(rootfs, library_path, "/");
    struct library_facts library = {.name = name, .path = loader_find(&loader, name, NULL, NULL, 0)};
    const char *ending = strstr(name, ".so");
    library.found = library.path != NULL;
    library.empty = library.found && !has_content(rootfs, library.path);
    if (!library.path)
        library.path = find_in_usual_places(rootfs, DRIVER_FOLDERS OTHER_FOLDERS, name, NULL);
    FOREACH_IN(
        folder,
        strv_of(library.path || !ending ? NULL : OF_NVGPU " /usr/lib/aarch64-linux-gnu /usr/lib" OTHER_FOLDERS, " "))
        FOREACH_IN(other, rootfs_names(rootfs, folder))
            if (strncmp(other, name, (size_t)(ending - name) + strlen(".so")) == 0 &&
                library.others.count < MOST_SHOWN && driver_has_file(rootfs, folder, other))
                strv_take(&library.others, path_under(folder, other));
    return library;
}

void library_free(struct library_facts *library) {
    free(library->path);
    strv_free(&library->others);
}
