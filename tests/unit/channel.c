/* The test is the far end of the socket. */
#include "loop/channel.h"

#include <sys/socket.h>

#include "base/io.h"
#include "unit.h"

static void count(void *calls) {
    ++*(int *)calls;
}

static void settle(void) {
    for (int i = 0; i < 3; i++)
        loop_await(-1, now_ms() + 1);
}

/* An owner that has paused the queue's source waits for that word, and may get no other. */
TEST(a_queue_that_the_owner_emptied_itself_is_still_reported_once) {
    int ends[2];
    int calls = 0;
    struct channel channel;
    AUTO_BUFFER struct buffer heard = {0};
    AUTO_FREE char *data = xzalloc(8 * (size_t)BACKLOG);
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    AUTO_CLOSE int far = ends[1];
    assert_int_equal(setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &(int){BACKLOG / 4}, sizeof(int)), 0);
    assert_true(channel_open(&channel, ends[0], count, &calls));

    buffer_add(&channel.out, data, 8 * (size_t)BACKLOG);
    channel_flush(&channel);
    assert_true(channel.out.length >= BACKLOG);
    while (buffer_read(&heard, far) > 0)
        channel_flush(&channel);
    assert_int_equal(heard.length, 8 * BACKLOG);
    settle();
    assert_int_equal(calls, 1);

    buffer_add(&channel.out, data, 1);
    channel_flush(&channel);
    settle();
    assert_int_equal(calls, 1);
    channel_close(&channel);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_queue_that_the_owner_emptied_itself_is_still_reported_once)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
