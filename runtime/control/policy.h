/* The control plane's tuned thresholds, and the times that derive from TUTTI_TIMEOUT. */
#ifndef TUTTI_RUNTIME_CONTROL_POLICY_H
#define TUTTI_RUNTIME_CONTROL_POLICY_H

#include "runtime/clock.h"
#include "support/array.h"

/* Most of these times shrink with a short TUTTI_TIMEOUT: see tutti_timeout_share. */

/* A wait this long counts as a stall. Shorter ones are common, and must cost no messages. */
#define TUTTI_STALL_NS (100 * TUTTI_NS_PER_MS)
/* The interval between a stalled endpoint's pings, which keeps their traffic small in a long
 * wait. */
#define TUTTI_PING_NS (200 * TUTTI_NS_PER_MS)
/* How long a suspected failure is held back: long enough for news of its real cause to cross the
 * job. */
#define TUTTI_SUSPICION_NS (500 * TUTTI_NS_PER_MS)
/* How long to go on waiting for a peer that has left. Its last data may arrive just after its close
 * message. */
#define TUTTI_DEPARTURE_NS (300 * TUTTI_NS_PER_MS)
/* How long destroying a control plane may wait for its last messages to leave. After a failure the
 * peers may be dead, so it gives up sooner. */
#define TUTTI_LINGER_NS (5 * TUTTI_NS_PER_S)
#define TUTTI_LINGER_AFTER_FAILURE_NS (500 * TUTTI_NS_PER_MS)
/* How often the survivors' allgather checks for dead peers and aborts, which do not wake it. */
#define TUTTI_SURVIVORS_CHECK_NS (20 * TUTTI_NS_PER_MS)

/* Links */

/* How often sockets that await acknowledgements are looked at, where a peer has several paths. */
#define TUTTI_LINK_CHECK_NS (40 * TUTTI_NS_PER_MS)
/* The same for the RDMA ports of a stalled rank. Each question goes to the firmware. */
#define TUTTI_PORT_CHECK_NS (250 * TUTTI_NS_PER_MS)
/* A socket is silent after this long without an acknowledgement. Linux delays one by 40 ms. */
#define TUTTI_SILENCE_NS (70 * TUTTI_NS_PER_MS)
/* The pause before the other paths to a silent peer are dialled again. */
#define TUTTI_REDIAL_NS TUTTI_NS_PER_S
/* A link with long queues gets this many of its round trips, if that is above TUTTI_LINK_TIMEOUT.
 */
#define TUTTI_SILENT_ROUND_TRIPS 4
/* Probes of a silent link. The first goes alone, since it is nearly always answered. A link that
 * loses nine packets in ten still answers one of 48 in 99 cases of 100, and TCP would hardly move
 * on it. The most are kept open, so that a late answer counts too. */
#define TUTTI_PROBES_PER_CHECK 5
#define TUTTI_LEAST_PROBES 48
#define TUTTI_MOST_PROBES 80
/* The peer is asked about its end again and again, since the question may take the dead link. */
#define TUTTI_CHECKS_PER_QUERY 3
/* A receiver acknowledges data messages after this many bytes, which bounds what senders keep. */
#define TUTTI_ACKNOWLEDGED_BYTES (16 << 10)

/* Counts */

/* The calls whose signatures an endpoint remembers. A peer that is further behind cannot be
 * compared with it. */
#define TUTTI_HISTORY_CALLS 1024
/* The latest of them that go with each ping, so that the peer can name the first call that
 * differs. */
#define TUTTI_REPORTED_CALLS 32
/* The handshakes that an endpoint's listener keeps in progress. In an alltoall, every other rank
 * connects at once. */
#define TUTTI_PENDING_HANDSHAKES 1024

static inline int64_t tutti_deadline(int64_t start_ns, int64_t timeout_ns)
{
    return timeout_ns > 0 && timeout_ns < TUTTI_NEVER - start_ns ? start_ns + timeout_ns
                                                                 : TUTTI_NEVER;
}

/* Caps a time at an eighth of TUTTI_TIMEOUT, so that all steps of finding a fault fit in a short
 * timeout. A timeout of 0 means no limit. */
static inline int64_t tutti_timeout_share(int64_t timeout_ns, int64_t most_ns)
{
    return timeout_ns > 0 ? TUTTI_MIN(timeout_ns / 8, most_ns) : most_ns;
}

/* How long before its deadline a wait starts to look for the rank at fault. */
static inline int64_t tutti_inquiry_ns(int64_t timeout_ns)
{
    return tutti_timeout_share(timeout_ns, 2 * TUTTI_NS_PER_S);
}

/* For a wait that a message ends anyway: how long it may sleep between looks at the clock. */
static inline int64_t tutti_check_interval_ns(int64_t timeout_ns)
{
    return tutti_timeout_share(timeout_ns / 8, 100 * TUTTI_NS_PER_MS);
}

static inline double tutti_seconds(int64_t ns)
{
    return (double)ns / TUTTI_NS_PER_S;
}

#endif
