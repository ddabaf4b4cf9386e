#include "fuzz.h"
#include "report/report.h"
#include "wire/frame.h"
#include "wire/schema.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_BUFFER struct buffer in = {0};
    AUTO_BUFFER struct buffer out = {0};
    struct frame frame;
    buffer_add(&in, data, size);
    while (frame_take(&in, &frame) > 0)
        require(frame.length <= size);
    for (enum job_kind kind = 0; kind < JOB_KINDS; kind++) {
        AUTO_DESCRIPTION struct job_description asked = {0};
        AUTO_FREE char *fault = description_read(kind, (const char *)data, size, &asked);
        require(fault || kind != JOB_DEBUG || !asked.pid != !asked.program);
    }
    /* A report from a board is a wire message too. */
    AUTO_JSON json_t *report = json_loadb((const char *)data, size, 0, NULL);
    report_text(report, (struct text_style){.verbose = size % 2}, &out);
    require(!strchr(out.data, '\033'));
    report_html(report, &out);
    report_metrics(report, &out);
    return 0;
}
