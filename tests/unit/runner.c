/* The test is the server, and never answers in time. */
#include "cli/client/runner.h"

#include <sys/socket.h>
#include <unistd.h>

#include "base/io.h"
#include "unit.h"

/* A watch that is left would call libcurl with no handle. */
TEST(a_runner_that_has_given_up_its_connection_watches_it_no_more) {
    AUTO_FREE char *name = xformat("@jetson-debug-test-%d", getpid());
    struct runner runner = {0};
    AUTO_CLOSE int listener = listen_at(name, SOCK_STREAM);
    CURL *curl = curl_easy_init();
    runner_aim(curl, &(struct board){.host = "localhost", .port = 1}, "/");
    curl_easy_setopt(curl, CURLOPT_ABSTRACT_UNIX_SOCKET, name + 1);
    runner_start(&runner, curl);
    assert_true(loop_await(listener, now_ms() + 60000));
    AUTO_CLOSE int server = accept(listener, NULL, NULL);
    assert_true(loop_await(server, now_ms() + 60000));
    assert_false(LIST_EMPTY(&runner.sockets));

    CURLM *multi = runner_give_up(&runner);
    assert_int_equal(write_all(server, "HTTP/1.1 204 No Content\r\n\r\n", 27), 0);
    loop_await(-1, now_ms() + 10);
    assert_true(runner.busy && LIST_EMPTY(&runner.sockets));
    curl_easy_cleanup(curl);
    curl_multi_cleanup(multi);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_runner_that_has_given_up_its_connection_watches_it_no_more)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
