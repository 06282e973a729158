#include "runtime/wiring/probe.h"

#include <netinet/in.h>
#include <time.h>

#include "runtime/control/uneven.h"
#include "runtime/socket/route.h"
#include "runtime/socket/socket.h"
#include "runtime/wiring/policy.h"
#include "support/array.h"
#include "support/standard_streams.h"

/* How a NIC is probed by one of ours, and so what it counts as. */
enum probe_kind { IN_SUBNET, BY_GATEWAY, KINDS, UNPROBED = KINDS };

/* What the endpoints add up after each round. */
struct tally {
    int32_t sent[KINDS], arrived[KINDS];
};

struct prober {
    struct tutti_control *control;
    const struct tutti_survey *survey;
    const int *sockets;
    int first, count; /* this rank's NICs */
    /* These two are by own NIC and then by any NIC. */
    uint8_t *kinds;
    bool *has_arrived;
    struct tally own, *tallies;
};

/* Room for the one message that says which interface a datagram takes or took. */
union interface_message {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(struct in6_pktinfo))];
};

static struct tutti_address address_of(const struct tutti_found_nic *nic)
{
    struct tutti_address address = {.family = nic->is_ipv6 ? AF_INET6 : AF_INET, .port = nic->port};
    memcpy(address.bytes, nic->address, sizeof address.bytes);
    return address;
}

int tutti_probe_listen(struct tutti_found_nic *nic)
{
    struct tutti_address address = address_of(nic);
    struct sockaddr_storage native;
    socklen_t length = tutti_address_to_native(&address, &native);
    int on = 1, fd = TUTTI_ABOVE_STANDARD_STREAMS(
                    socket(address.family, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (fd >= 0 &&
        setsockopt(fd, nic->is_ipv6 ? IPPROTO_IPV6 : IPPROTO_IP,
                   nic->is_ipv6 ? IPV6_RECVPKTINFO : IP_PKTINFO, &on, sizeof on) == 0 &&
        bind(fd, (struct sockaddr *)&native, length) == 0 && tutti_socket_address(fd, &address))
        nic->port = address.port;
    else
        tutti_socket_close(&fd);
    return fd;
}

static int socket_of(const struct prober *prober, int nic)
{
    const struct tutti_survey *survey = prober->survey;
    int first_device = survey->ranks[prober->control->endpoint].first_device;
    return prober->sockets[survey->nics[nic].device - first_device];
}

/* Outside its subnet, a NIC probes only what the kernel would route through it. */
static enum probe_kind kind_of(const struct tutti_found_nic *own,
                               const struct tutti_found_nic *other)
{
    struct tutti_address from = address_of(own), to = address_of(other);
    if (!own->port || !other->port || from.family != to.family)
        return UNPROBED;
    if (tutti_nics_share_subnet(own, other))
        return IN_SUBNET;
    return tutti_route_interface(&from, &to) == own->interface ? BY_GATEWAY : UNPROBED;
}

static void plan(struct prober *prober)
{
    const struct tutti_survey *survey = prober->survey;
    for (int i = 0; i < prober->count; i++) {
        uint8_t *kinds = &prober->kinds[(size_t)i * survey->nic_count];
        bool *targets = &prober->has_arrived[(size_t)i * survey->nic_count];
        tutti_survey_choose_targets(survey, prober->first + i, targets);
        for (int other = 0; other < survey->nic_count; other++) {
            kinds[other] = targets[other] ? kind_of(tutti_survey_nic(survey, prober->first + i),
                                                    tutti_survey_nic(survey, other))
                                          : UNPROBED;
            targets[other] = false;
            if (kinds[other] != UNPROBED)
                prober->own.sent[kinds[other]]++;
        }
    }
}

static void send_probe(const struct prober *prober, struct tutti_arrival probe)
{
    const struct tutti_found_nic *own = tutti_survey_nic(prober->survey, probe.from);
    struct tutti_address to = address_of(tutti_survey_nic(prober->survey, probe.to));
    struct sockaddr_storage native;
    struct in_pktinfo v4 = {.ipi_ifindex = (int)own->interface};
    struct in6_pktinfo v6 = {.ipi6_ifindex = own->interface};
    memcpy(&v4.ipi_spec_dst, own->address, sizeof v4.ipi_spec_dst);
    memcpy(&v6.ipi6_addr, own->address, sizeof v6.ipi6_addr);
    size_t bytes = own->is_ipv6 ? sizeof v6 : sizeof v4;
    union interface_message out = {.bytes = {0}};
    out.header.cmsg_len = CMSG_LEN(bytes);
    out.header.cmsg_level = own->is_ipv6 ? IPPROTO_IPV6 : IPPROTO_IP;
    out.header.cmsg_type = own->is_ipv6 ? IPV6_PKTINFO : IP_PKTINFO;
    memcpy(CMSG_DATA(&out.header), own->is_ipv6 ? (void *)&v6 : &v4, bytes);
    struct msghdr message = {.msg_name = &native,
                             .msg_namelen = tutti_address_to_native(&to, &native),
                             .msg_iov = &(struct iovec){&probe, sizeof probe},
                             .msg_iovlen = 1,
                             .msg_control = &out,
                             .msg_controllen = CMSG_SPACE(bytes)};
    sendmsg(socket_of(prober, probe.from), &message, 0);
}

static void send_all(const struct prober *prober)
{
    int nics = prober->survey->nic_count;
    for (int kind = 0; kind < KINDS; kind++)
        for (int at = 0; at < prober->count * nics; at++)
            if (prober->kinds[at] == kind)
                send_probe(prober, (struct tutti_arrival){prober->first + at / nics, at % nics});
}

static unsigned interface_of(const union interface_message *in)
{
    struct in_pktinfo v4;
    struct in6_pktinfo v6;
    memcpy(&v4, CMSG_DATA(&in->header), sizeof v4);
    memcpy(&v6, CMSG_DATA(&in->header), sizeof v6);
    return in->header.cmsg_level == IPPROTO_IPV6 ? v6.ipi6_ifindex : (unsigned)v4.ipi_ifindex;
}

/* Returns whether there was a datagram. Any that is not from the port of the NIC that it names is
 * another program's, and is ignored. */
static bool receive(struct prober *prober, int nic)
{
    const struct tutti_survey *survey = prober->survey;
    const struct tutti_found_nic *own = tutti_survey_nic(survey, nic);
    struct tutti_arrival probe;
    struct sockaddr_storage native;
    union interface_message in = {.bytes = {0}};
    struct msghdr message = {&native, sizeof native,      &(struct iovec){&probe, sizeof probe},
                             1,       .msg_control = &in, .msg_controllen = sizeof in};
    ssize_t bytes = recvmsg(socket_of(prober, nic), &message, MSG_TRUNC);
    struct tutti_address sender;
    if (bytes != sizeof probe || probe.to != nic || probe.from < 0 ||
        probe.from >= survey->nic_count || interface_of(&in) != own->interface ||
        !tutti_address_from_native((struct sockaddr *)&native, &sender))
        return bytes >= 0;
    const struct tutti_found_nic *other = tutti_survey_nic(survey, probe.from);
    struct tutti_address expected = address_of(other);
    bool *has_arrived =
        &prober->has_arrived[(nic - prober->first) * survey->nic_count + probe.from];
    if (!*has_arrived && memcmp(&sender, &expected, sizeof sender) == 0) {
        *has_arrived = true;
        prober->own.arrived[tutti_nics_share_subnet(own, other) ? IN_SUBNET : BY_GATEWAY]++;
    }
    return true;
}

static void receive_all(struct prober *prober)
{
    int most = TUTTI_PROBE_SUBNET_ROUNDS * prober->survey->nic_count;
    for (int i = 0; i < prober->count; i++)
        for (int taken = 0; taken < most && receive(prober, prober->first + i);)
            taken++;
}

static bool is_missing(const struct prober *prober, enum probe_kind kind)
{
    int64_t missing = 0;
    for (int i = 0; i < prober->control->endpoints; i++)
        missing += (int64_t)prober->tallies[i].sent[kind] - prober->tallies[i].arrived[kind];
    return missing > 0;
}

/* The rounds are counted and not timed, so that a rank that is held up loses no probe. */
static enum tutti_status run_rounds(struct prober *prober, struct tutti_error *err)
{
    struct tutti_control *control = prober->control;
    send_all(prober);
    TUTTI_TRY(tutti_control_barrier(control, err));
    for (int round = 0;; round++) {
        receive_all(prober);
        TUTTI_TRY(tutti_control_allgather(control, &prober->own, prober->tallies,
                                          sizeof prober->own, err));
        if (round >= (is_missing(prober, IN_SUBNET)    ? TUTTI_PROBE_SUBNET_ROUNDS
                      : is_missing(prober, BY_GATEWAY) ? TUTTI_PROBE_GATEWAY_ROUNDS
                                                       : 0))
            return TUTTI_OK;
        if (round > 0 && round % TUTTI_PROBE_ROUNDS_TO_REPEAT == 0)
            send_all(prober);
        nanosleep(&(struct timespec){0, (long)TUTTI_PROBE_FIRST_WAIT_NS << round}, NULL);
    }
}

static enum tutti_status share(const struct prober *prober, size_t *starts,
                               struct tutti_probe_outcome *outcome, struct tutti_error *err)
{
    struct tutti_control *control = prober->control;
    size_t nics = prober->survey->nic_count;
    for (int i = 0; i < control->endpoints; i++) {
        const uint32_t *arrived = (const uint32_t *)prober->tallies[i].arrived;
        starts[i + 1] = starts[i] + arrived[IN_SUBNET] + arrived[BY_GATEWAY];
    }
    if (starts[control->endpoints] > TUTTI_MIN(nics * nics, INT32_MAX))
        return tutti_fail(err, TUTTI_ERR_MISMATCH, "more probes are reported than were sent");
    outcome->count = (int)starts[control->endpoints];
    outcome->arrivals = tutti_array_create(outcome->count, sizeof *outcome->arrivals);
    if (!outcome->arrivals)
        return tutti_fail_memory(err, "probing the NICs");
    struct tutti_arrival *own = &outcome->arrivals[starts[control->endpoint]];
    for (size_t at = 0; at < prober->count * nics; at++)
        if (prober->has_arrived[at])
            *own++ = (struct tutti_arrival){(int)(at % nics), prober->first + (int)(at / nics)};
    return tutti_control_allgather_uneven(control, outcome->arrivals, starts, sizeof *own, err);
}

enum tutti_status tutti_probe(struct tutti_control *control, const struct tutti_survey *survey,
                              const int *sockets, struct tutti_probe_outcome *outcome,
                              struct tutti_error *err)
{
    struct prober prober = {.control = control, .survey = survey, .sockets = sockets};
    const struct tutti_surveyed_rank *own =
        control->endpoint < survey->rank_count ? &survey->ranks[control->endpoint] : NULL;
    for (int nic = survey->nic_count - 1; own && own->position == 0 && nic >= 0; nic--)
        if (survey->nics[nic].host == own->host) {
            prober.first = nic;
            prober.count++;
        }
    prober.kinds = tutti_array_create((size_t)prober.count * survey->nic_count, 1);
    prober.has_arrived = tutti_array_create((size_t)prober.count * survey->nic_count, sizeof(bool));
    prober.tallies = tutti_array_create(control->endpoints, sizeof *prober.tallies);
    size_t *starts = tutti_array_create(control->endpoints + 1, sizeof *starts);
    enum tutti_status status = prober.kinds && prober.has_arrived && prober.tallies && starts
                                   ? TUTTI_OK
                                   : tutti_fail_memory(err, "probing the NICs");
    if (status == TUTTI_OK) {
        plan(&prober);
        status = run_rounds(&prober, err);
    }
    if (status == TUTTI_OK)
        status = share(&prober, starts, outcome, err);
    free(prober.kinds);
    free(prober.has_arrived);
    free(prober.tallies);
    free(starts);
    return status;
}
