/* Preloaded into a server that has no option for it, this keeps the server from listening beyond loopback. */

#include <arpa/inet.h>
#include <sys/syscall.h>
#include <unistd.h>

int bind(int descriptor, const struct sockaddr *address, socklen_t length) {
    if (address->sa_family == AF_INET) {
        struct sockaddr_in narrowed = *(const struct sockaddr_in *)address;
        narrowed.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        return syscall(SYS_bind, descriptor, &narrowed, length);
    }
    if (address->sa_family == AF_INET6) {
        struct sockaddr_in6 narrowed = *(const struct sockaddr_in6 *)address;
        int is_v6_only = 0;
        socklen_t size = sizeof is_v6_only;
        getsockopt(descriptor, IPPROTO_IPV6, IPV6_V6ONLY, &is_v6_only, &size);
        inet_pton(AF_INET6, is_v6_only ? "::1" : "::ffff:127.0.0.1", &narrowed.sin6_addr);
        return syscall(SYS_bind, descriptor, &narrowed, length);
    }
    return syscall(SYS_bind, descriptor, address, length);
}
