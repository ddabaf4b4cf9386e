/* The least that libmicrohttpd can do: one body from a file, to every request. bare-server PORT FILE */
#include <microhttpd.h>
#include <netinet/in.h>
#include <unistd.h>

#include "base/file.h"

#if MHD_VERSION >= 0x00097002
typedef enum MHD_Result mhd_result;
#else
typedef int mhd_result;
#endif

static mhd_result answer(void *response, struct MHD_Connection *connection, const char *path, const char *method,
                         const char *version, const char *body, size_t *size, void **context) {
    (void)path, (void)method, (void)version, (void)body;
    *size = 0;
    if (*context)
        return MHD_queue_response(connection, 200, response);
    *context = response;
    return MHD_YES;
}

int main(int argc, char **argv) {
    AUTO_BUFFER struct buffer body = {0};
    if (argc != 3 || file_read(argv[2], 1 << 20, &body) < 0)
        return 2;
    struct sockaddr_in address = {AF_INET, htons((uint16_t)strtol(argv[1], NULL, 10)), {htonl(INADDR_LOOPBACK)}, {0}};
    struct MHD_Response *response = MHD_create_response_from_buffer(body.length, body.data, MHD_RESPMEM_PERSISTENT);
    MHD_add_response_header(response, "Content-Type", "application/json");
    if (!MHD_start_daemon(MHD_USE_EPOLL_INTERNAL_THREAD, 0, NULL, NULL, answer, response, MHD_OPTION_SOCK_ADDR,
                          &address, MHD_OPTION_END))
        return 1;
    return pause();
}
