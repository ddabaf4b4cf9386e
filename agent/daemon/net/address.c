#include "address.h"

#include <arpa/inet.h>
#include <errno.h>

#include "base/text.h"

static bool is_v6(const struct address *address) {
    return address->any.sa_family == AF_INET6;
}

bool address_parse(const char *text, struct address *address) {
    const char *colon = strrchr(text, ':');
    uint64_t port = 0;
    if (!colon || !parse_number(colon + 1, 65535, &port))
        return false;
    bool v6 = text[0] == '[' && colon[-1] == ']';
    AUTO_FREE char *host = xstrndup(text + v6, (size_t)(colon - text) - (v6 ? 2 : 0));
    memset(address, 0, sizeof *address);
    address->any.sa_family = v6 ? AF_INET6 : AF_INET;
    address_set_port(address, (unsigned)port);
    return v6 ? inet_pton(AF_INET6, host, &address->v6.sin6_addr) == 1
              : inet_pton(AF_INET, streq(host, "localhost") ? "127.0.0.1" : host, &address->v4.sin_addr) == 1;
}

struct address address_of(int fd, bool peer) {
    struct address address;
    socklen_t size = sizeof address;
    memset(&address, 0, sizeof address);
    if (peer)
        getpeername(fd, &address.any, &size);
    else
        getsockname(fd, &address.any, &size);
    if (is_v6(&address) && IN6_IS_ADDR_V4MAPPED(&address.v6.sin6_addr))
        address.v4 = (struct sockaddr_in){AF_INET, address.v6.sin6_port, {address.v6.sin6_addr.s6_addr32[3]}, {0}};
    return address;
}

struct address_text address_text(const struct address *address, bool with_port) {
    struct address_text out = {""};
    char host[INET6_ADDRSTRLEN] = "unknown";
    inet_ntop(address->any.sa_family, is_v6(address) ? (const void *)&address->v6.sin6_addr : &address->v4.sin_addr,
              host, sizeof host);
    if (with_port)
        snprintf(out.text, sizeof out.text, is_v6(address) ? "[%s]:%hu" : "%s:%hu", host,
                 (unsigned short)address_port(address));
    else
        memcpy(out.text, host, sizeof host);
    return out;
}

socklen_t address_size(const struct address *address) {
    return is_v6(address) ? sizeof address->v6 : sizeof address->v4;
}

unsigned address_port(const struct address *address) {
    return ntohs(is_v6(address) ? address->v6.sin6_port : address->v4.sin_port);
}

void address_set_port(struct address *address, unsigned port) {
    *(is_v6(address) ? &address->v6.sin6_port : &address->v4.sin_port) = htons((uint16_t)port);
}

bool address_same_host(const struct address *a, const struct address *b) {
    if (a->any.sa_family != b->any.sa_family)
        return false;
    /* Two links can each have a host with the same link-local address. */
    return is_v6(a)
               ? IN6_ARE_ADDR_EQUAL(&a->v6.sin6_addr, &b->v6.sin6_addr) && a->v6.sin6_scope_id == b->v6.sin6_scope_id
               : a->v4.sin_addr.s_addr == b->v4.sin_addr.s_addr;
}

bool address_is_loopback(const struct address *address) {
    if (is_v6(address))
        return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
    return address->any.sa_family == AF_INET && ntohl(address->v4.sin_addr.s_addr) >> 24 == 127;
}

int address_listen(const struct address *address) {
    AUTO_CLOSE int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, &address->any, address_size(address)) < 0 || listen(fd, 4096) < 0)
        return -errno;
    return take_fd(&fd);
}
