#include "cli/stdio/mi.h"
#include "enter/engine.h"
#include "fuzz.h"
#include "report/report.h"
#include "wire/frame.h"
#include "wire/lasting.h"
#include "wire/schema.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_BUFFER struct buffer in = {0};
    AUTO_BUFFER struct buffer out = {0};
    struct frame frame;
    buffer_add(&in, data, size);
    while (frame_take(&in, &frame) > 0)
        require(frame.length <= size);
    struct lasting stream = {0};
    buffer_add(&stream.kept, data, size);
    buffer_clear(&in);
    buffer_add(&in, data, size);
    lasting_read(&stream, &in, &out);
    require(stream.received == out.length && lasting_unsent(&stream) <= size);
    lasting_free(&stream);
    buffer_clear(&out);
    for (enum job_kind kind = 0; kind < JOB_KINDS; kind++) {
        AUTO_DESCRIPTION struct job_description asked = {0};
        AUTO_FREE char *fault = description_read(kind, (const char *)data, size, &asked);
        require(fault || kind != JOB_DEBUG || !asked.pid != !asked.program || asked.unit || asked.resume);
    }
    struct mi_commands commands = {.attaches = size % 2};
    AUTO_BUFFER struct buffer passed = {0};
    buffer_add(&commands.in, data, size);
    mi_pass_commands(&commands, &passed);
    buffer_free(&commands.in);
    /* A report from a board is a wire message too. */
    AUTO_JSON json_t *report = json_loadb((const char *)data, size, 0, NULL);
    report_text(report, (struct text_style){.verbose = size % 2}, &out);
    require(!strchr(out.data, '\033'));
    report_html(report, &out);
    report_metrics(report, &out);
    /* So is a container engine's answer. */
    free(container_read(report, &(struct container){0}));
    return 0;
}
