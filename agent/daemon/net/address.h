/* IPv4 and IPv6 socket addresses. An IPv4 address that came through an IPv6 socket is turned back into IPv4. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>

struct address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    };
};

struct address_text {
    char text[INET6_ADDRSTRLEN + 8];
};

/* "1.2.3.4:80" or "[::1]:80". */
bool address_parse(const char *text, struct address *address);
/* A socket's own address, or its peer's. */
struct address address_of(int fd, bool peer);
struct address_text address_text(const struct address *address, bool with_port);
socklen_t address_size(const struct address *address);
unsigned address_port(const struct address *address);
void address_set_port(struct address *address, unsigned port);
bool address_same_host(const struct address *a, const struct address *b);
bool address_is_loopback(const struct address *address);
/* A non-blocking listener, or a negative errno. */
int address_listen(const struct address *address);
