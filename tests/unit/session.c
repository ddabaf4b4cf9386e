/* The test is the broker and the worker, at the far end of the job's socket, and the debugger too. */
#include "daemon/jobs/session.h"

#include <sys/un.h>
#include <unistd.h>

#include "base/io.h"
#include "base/scratch.h"
#include "base/text.h"
#include "unit.h"

#define READY "{\"privilege\":\"user\"}"

static struct scratch scratch;
static struct sockaddr_un address = {.sun_family = AF_UNIX};
static struct setup setup = {.broker = address.sun_path, .config.connect_timeout = 60};
static struct jobs jobs = {.setup = &setup};
static struct sessions sessions;
static struct credentials credentials = {.secret = "secret", .token = {.id = "id", .user = "dev", .hash = {"hash"}}};
static int listener, worker;
static struct session_watcher watcher;
static enum session_state last_state;
static char *problem;

static void on_change(UNUSED void *owner, struct session *session) {
    last_state = session->state;
    if (last_state == SESSION_GONE && session->job)
        replace(&problem, xstrdup(session->job->problem.code));
}

static int set_up(UNUSED void **state) {
    TAILQ_INIT(&sessions.all);
    worker = -1;
    listener = socket(AF_UNIX, SOCK_STREAM, 0);
    return scratch_make(&scratch) || snprintf(address.sun_path, sizeof address.sun_path, "%s/b", scratch.path) < 0 ||
           bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, 4);
}

static int tear_down(UNUSED void **state) {
    sessions_free(&sessions);
    assert_true(LIST_EMPTY(&jobs.all));
    closep(&listener);
    closep(&worker);
    scratch_remove(&scratch);
    replace(&problem, NULL);
    return 0;
}

static struct session *start(void) {
    AUTO_DESCRIPTION struct job_description asked = {.json = json_pack("{ss}", "program", "/app")};
    struct session_order order = {.credentials = &credentials, .asked = &asked, .subject = "/app"};
    struct session *session = session_start(&sessions, &jobs, &order);
    session_unwatch(&watcher);
    watcher.changed = on_change;
    session_watch(session, &watcher);
    last_state = SESSION_STARTING;
    worker = accept(listener, NULL, NULL);
    return session;
}

static void worker_says(enum frame_type type, const char *text) {
    assert_int_equal(frame_write(worker, type, text, strlen(text)), 0);
}

static void expect_next(enum session_state wanted) {
    int64_t deadline = now_ms() + 3000;
    for (enum session_state before = last_state; last_state == before && now_ms() < deadline;)
        loop_await(-1, now_ms() + 1);
    assert_int_equal(last_state, wanted);
}

static struct session *start_waiting(void) {
    struct session *session = start();
    worker_says(FRAME_REPLY, READY);
    expect_next(SESSION_WAITING);
    return session;
}

static void expect_end(const struct session *session, const char *reason) {
    closep(&worker);
    expect_next(SESSION_ENDED);
    assert_string_equal(json_get_text(session->document, "state"), "ended");
    assert_string_equal(json_get_text(session->document, "reason"), reason);
    assert_int_equal(sessions_live(&sessions, NULL), 0);
}

static int connect_debugger(struct session *session) {
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    assert_true(transport_adopt(&session->transport, ends[0], NULL, NULL, "+", 1));
    close(ends[0]);
    assert_int_equal(last_state, SESSION_CONNECTED);
    return ends[1];
}

TEST(a_session_shows_only_once_started_and_only_to_its_token) {
    const char *id = json_get_text(start()->document, "id");
    assert_null(sessions_find(&sessions, &credentials.token, id));
    worker_says(FRAME_REPLY, READY);
    expect_next(SESSION_WAITING);
    assert_non_null(sessions_find(&sessions, &credentials.token, id));
    assert_null(sessions_find(&sessions, &(struct token){.id = "id", .hash = {"other"}}, id));
}

TEST(the_last_packet_reaches_the_debugger_before_the_end) {
    struct session *session = start_waiting();
    AUTO_CLOSE int debugger = connect_debugger(session);
    AUTO_BUFFER struct buffer heard = {0};
    worker_says(FRAME_DATA, "$W07#be");
    worker_says(FRAME_END, "{\"reason\":\"program-exited\",\"exit_code\":7}");
    expect_end(session, "program-exited");
    assert_int_equal(json_get_number(session->document, "exit_code"), 7);
    while (buffer_read(&heard, debugger) > 0)
        continue;
    assert_string_equal(heard.data, "$W07#be");
}

TEST(it_has_ended_only_when_the_worker_has_cleared_up) {
    struct session *session = start_waiting();
    close(connect_debugger(session));
    expect_next(SESSION_ENDING);
    session_end(session, "deleted");
    assert_string_equal(json_get_text(session->document, "state"), "connected");
    worker_says(FRAME_END, "{\"reason\":\"stopped\"}");
    expect_end(session, "debugger-left");
}

TEST(each_other_ending_has_its_reason) {
    expect_end(start_waiting(), "worker-failed");

    struct session *session = start_waiting();
    worker_says(FRAME_END, "{\"reason\":\"<made up>\"}");
    expect_end(session, "worker-failed");

    session = start_waiting();
    job_fail(session->job, "unauthorized", "The token was revoked");
    expect_end(session, "revoked");

    setup.config.connect_timeout = 0;
    session = start();
    worker_says(FRAME_REPLY, READY);
    while (last_state < SESSION_ENDING)
        loop_turn();
    setup.config.connect_timeout = 60;
    expect_end(session, "timeout");
}

TEST(one_that_cannot_start_is_gone_with_a_problem) {
    static const struct {
        enum frame_type type;
        const char *text, *code;
    } rows[] = {{FRAME_DENIED, "unauthorized The token is not valid", "unauthorized"},
                {FRAME_PROBLEM, "{\"code\":\"not-ready\"}", "not-ready"},
                {FRAME_REPLY, "{\"privilege\":\"root\"}", "worker-failed"},
                {FRAME_REPLY, "[]", "worker-failed"},
                {FRAME_DATA, "+", "worker-failed"},
                {FRAME_END, "{}", "worker-failed"}};
    for (size_t i = 0; i < COUNT(rows); i++) {
        start();
        worker_says(rows[i].type, rows[i].text);
        expect_next(SESSION_GONE);
        assert_string_equal(problem, rows[i].code);
        assert_true(TAILQ_EMPTY(&sessions.all));
        closep(&worker);
    }
}

TEST(an_exclusive_gpu_takes_one_session) {
    start_waiting();
    AUTO_CLOSE int first = worker;
    start();
    worker_says(FRAME_REPLY, "{\"privilege\":\"user\",\"exclusive\":true}");
    expect_next(SESSION_GONE);
    assert_string_equal(problem, "busy");
    assert_int_equal(sessions_live(&sessions, NULL), 1);
}

TEST(a_starting_session_goes_with_its_request) {
    start();
    session_unwatch(&watcher);
    assert_true(TAILQ_EMPTY(&sessions.all) && LIST_EMPTY(&jobs.all));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_session_shows_only_once_started_and_only_to_its_token, set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_last_packet_reaches_the_debugger_before_the_end, set_up, tear_down),
        cmocka_unit_test_setup_teardown(it_has_ended_only_when_the_worker_has_cleared_up, set_up, tear_down),
        cmocka_unit_test_setup_teardown(each_other_ending_has_its_reason, set_up, tear_down),
        cmocka_unit_test_setup_teardown(one_that_cannot_start_is_gone_with_a_problem, set_up, tear_down),
        cmocka_unit_test_setup_teardown(an_exclusive_gpu_takes_one_session, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_starting_session_goes_with_its_request, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
