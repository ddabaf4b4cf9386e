/* The same bytes as each kind of file that we, an editor or gdb have stored. */
#include <fcntl.h>
#include <unistd.h>

#include "auth/token.h"
#include "base/file.h"
#include "base/io.h"
#include "base/scratch.h"
#include "cli/launch_json.h"
#include "cli/project.h"
#include "elf/core.h"
#include "elf/debug_file.h"
#include "elf/exports.h"
#include "elf/mentions.h"
#include "fuzz.h"
#include "probe/unit.h"
#include "worker/service/service.h"
#include "worker/trees/record.h"

#define TOKEN_ID "0123456789ab"

static struct scratch folder;

static void remove_folder(void) {
    scratch_remove(&folder);
}

static void store(const uint8_t *data, size_t size) {
    if (!folder.path) {
        require(scratch_make(&folder) == 0 && chdir(folder.path) == 0 && atexit(remove_folder) == 0);
        require(file_write(RECORD_NAME, 0600, "") == 0 && link(RECORD_NAME, PROJECT_FILE) == 0);
        require(mkdir("tokens", 0700) == 0 && link(RECORD_NAME, "tokens/" TOKEN_ID) == 0);
    }
    AUTO_CLOSE int fd = open(RECORD_NAME, O_WRONLY | O_TRUNC | O_CLOEXEC);
    require(write_all(fd, data, size) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(options_free) struct options options = {0};
    struct token token;
    uint64_t offset = 0;
    store(data, size);
    AUTO_RECORD struct record record = record_read(".");
    require(entries_are_sound(&record.entries));
    require(token_load(".", TOKEN_ID, &token) < 0 || token.user[0]);
    project_apply(&options, "board send env cwd stdin display on-host setup toolkit", true);
    require(!options.gdb && !options.container && !options.privilege && !options.input && !options.fetch.count);

    AUTO_FREE char *text = xstrndup((const char *)data, size);
    AUTO_JSON json_t *entry = json_pack("{ss}", "name", "app");
    free(launch_json_add(text, entry, strlen(text) % 2, &(const char *){NULL}));

    struct service service = {0};
    service_parse(text, &service);
    unit_microseconds(service.watchdog);
    strv_free(&service.commands);
    free(service.watchdog);
    free(debug_file_beside(RECORD_NAME));
    files_mention(&(struct strv){(char *[]){RECORD_NAME, NULL}, 1}, "/a");

    AUTO_CLOSE int fd = file_open(RECORD_NAME, NULL);
    exports_find(fd, (const char *[]){"main"}, 1, &offset);
    if (core_machine(fd))
        core_mend(RECORD_NAME);
    return 0;
}
