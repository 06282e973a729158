#include "runtime/socket/silence.h"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <stdbool.h>

#include "support/array.h"
#include "support/clock.h"

int64_t tutti_silence_update(struct tutti_silence *silence, int fd, int64_t now_ns)
{
    struct tcp_info info = {0};
    (void)getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    /* A closed window is owed nothing until the kernel probes it. Data that an open one has room
     * for, and that has not left, is held up by this host's own link. */
    bool is_owed = info.tcpi_unacked || info.tcpi_probes ||
                   (info.tcpi_notsent_bytes && info.tcpi_snd_wnd >= info.tcpi_snd_mss);
    int64_t answered_ns = now_ns - info.tcpi_last_ack_recv * TUTTI_NS_PER_MS;
    if (!is_owed)
        silence->since_ns = 0;
    else
        silence->since_ns = silence->since_ns ? TUTTI_MAX(silence->since_ns, answered_ns) : now_ns;
    silence->round_trip_ns = info.tcpi_rtt * INT64_C(1000);
    return is_owed ? now_ns - silence->since_ns : 0;
}
