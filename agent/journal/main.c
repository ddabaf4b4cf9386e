/* Reads the journal, as wire/crashes.h tells. Standard input is the worker's connection, or the service's socket. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>

#include "answer.h"
#include "base/io.h"
#include "base/log.h"
#include "base/text.h"
#include "wire/frame.h"
#include "wire/grant.h"
#include "wire/schema.h"

/* However often it is asked, it spends at most a twentieth of its time on counting. When it has been idle it leaves. */
static int serve_counts(void) {
    enum { IDLE_MS = 5 * 60 * 1000, REST = 19 };
    AUTO_JSON json_t *counts = NULL;
    for (int64_t due = 0; wait_for(AGENT_FD, POLLIN, now_ms() + IDLE_MS) == 0;) {
        AUTO_CLOSE int connection = accept4(AGENT_FD, NULL, NULL, SOCK_CLOEXEC);
        CLEANUP(sd_journal_closep) sd_journal *journal = NULL;
        AUTO_DEATHS struct deaths deaths = {0};
        int64_t start = now_ms();
        if (start >= due && sd_journal_open(&journal, SD_JOURNAL_LOCAL_ONLY) >= 0) {
            deaths_find(journal, true, &deaths);
            json_decref(counts);
            counts = answer_counts(&deaths);
            due = now_ms() + REST * (now_ms() - start);
        }
        json_dumpfd(counts, connection, 0);
    }
    return 0;
}

static json_t *answer(const struct grant *grant, const struct job_description *asked) {
    struct question question = {grant->uid, grant->ceiling == PRIVILEGE_ROOT, asked->in_unit, asked->in_container};
    CLEANUP(sd_journal_closep) sd_journal *journal = NULL;
    AUTO_DEATHS struct deaths deaths = {0};
    int r = sd_journal_open(&journal, SD_JOURNAL_LOCAL_ONLY);
    if (r < 0)
        return json_pack("{ss}", "error", strerror(-r));
    deaths_find(journal, !asked->in_unit && !asked->in_container, &deaths);
    if (!asked->id)
        return answer_list(&question, journal, &deaths);
    json_t *story = answer_story(&question, journal, &deaths, asked->id);
    if (!story && deaths.whole_since) {
        deaths_free(&deaths);
        deaths_find(journal, false, &deaths);
        story = answer_story(&question, journal, &deaths, asked->id);
    }
    return story ? story : json_object();
}

int main(UNUSED int argc, char **argv) {
    enum { REQUEST_MS = 60000 };
    static struct grant grant;
    AUTO_BUFFER struct buffer input = {0};
    AUTO_DESCRIPTION struct job_description asked = {0};
    struct frame frame;
    signal(SIGPIPE, SIG_IGN);
    if (streq(argv[1], "counts"))
        return serve_counts();
    if (!grant_receive(&grant))
        return -2 * fail("this program is started by jetson-debug-agent");
    for (int r = 0; (r = frame_take(&input, &frame)) <= 0;)
        if (r < 0 || wait_for(AGENT_FD, POLLIN, now_ms() + REQUEST_MS) < 0 || buffer_read(&input, AGENT_FD) <= 0)
            return 1;
    AUTO_FREE char *fault = description_read(JOB_CRASHES, frame.data, frame.length, &asked);
    AUTO_JSON json_t *reply = fault ? NULL : answer(&grant, &asked);
    AUTO_FREE char *text = json_dumps(reply, JSON_COMPACT);
    return !text || write_all(AGENT_FD, text, strlen(text)) < 0;
}
