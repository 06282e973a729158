/* Whether the host at the other end of a TCP connection still answers. The answers come from its
 * kernel, so they do not depend on whether the peer reads, runs or is stopped. */
#ifndef TUTTI_RUNTIME_SOCKET_SILENCE_H
#define TUTTI_RUNTIME_SOCKET_SILENCE_H

#include <stdint.h>

/* Start from zeros. */
struct tutti_silence {
    int64_t since_ns; /* it has been owed an answer and got none since then; or 0 */
    int64_t round_trip_ns;
};

/* Call it now and then. Returns how long the silence has lasted, as far as the calls show. */
int64_t tutti_silence_update(struct tutti_silence *silence, int fd, int64_t now_ns);

#endif
