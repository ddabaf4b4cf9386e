/* The same bytes as lines of the journal, as a process's tables, and as a core. */
#include <sys/mman.h>
#include <unistd.h>

#include "base/io.h"
#include "fuzz.h"
#include "journal/answer.h"
#include "worker/crash/mapped.h"

static void take_lines(const struct strv *lines) {
    AUTO_GPU_FAULT struct gpu_fault fault = {0};
    AUTO_DEATHS struct deaths deaths = {0};
    AUTO_STRV struct strv places = {0};
    STRV_FOREACH(line, *lines) {
        gpu_fault_take(&fault, *line);
        deaths_take(&deaths, &(struct record){.message = *line, .transport = "kernel"}, NULL);
        deaths_take(&deaths, &(struct record){.message = *line, .pid = "1", .uid = "0", .unit = "a"}, NULL);
        deaths_take(&deaths,
                    &(struct record){
                        .uid = "0", .core_pid = *line, .core_signal = *line, .core_time = *line, .core_cgroup = *line},
                    "c");
    }
    free(gpu_fault_culprits(&fault).items);
    deaths_join(&deaths);
    json_decref(answer_list(&(struct question){.sees_all = true, .unit = "none"}, NULL, &deaths));
    mounts_trace(lines, lines, "/bin/true", &places);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    AUTO_STRV struct strv lines = strv_of(text, "\n");
    AUTO_CLOSE int fd = memfd_create("core", 0);
    take_lines(&lines);
    require(write_all(fd, data, size) == 0 && lseek(fd, 0, SEEK_SET) == 0);
    CLEANUP(dump_close) struct dump dump = {.stream = {fd, size % 4 == 1 ? ".zst" : size % 4 == 2 ? ".lz4" : ""}};
    AUTO_JSON json_t *record = json_pack("{so}", "maps", json_texts(&lines));
    AUTO_VEC mapped_files files = mapped_open(record, true);
    dump_open(&dump);
    VEC_FOREACH(file, files) {
        file->fd = fd;
        mapped_judge(file, &dump);
        free(file->path);
    }
    dump_is_whole(&dump);
    return 0;
}
