/* Each rank reports its own GPU, since a container may show it no other. The first rank of each
 * host reports the NICs too. */
#include <stdio.h>

#include "runtime/control/uneven.h"
#include "runtime/cuda/executor.h"
#include "runtime/identity.h"
#include "runtime/socket/socket.h"
#include "runtime/socket/tie.h"
#include "runtime/transport/network.h"
#include "runtime/transport/verbs/load.h"
#include "runtime/wiring/findings.h"
#include "runtime/wiring/policy.h"
#include "runtime/wiring/probe.h"
#include "support/array.h"
#include "support/standard_streams.h"
#include "topologies/discover/discover.h"

#define MOST_DEVICES (1 + 2 * TUTTI_MAX_HOST_NICS)

/* What the endpoints exchange before the devices. */
struct report_header {
    uint64_t network_space;
    int32_t device_count;
    int32_t uses_loopback;
};

struct reporter {
    struct tutti_comm *comm;
    struct tutti_survey *survey;
    bool with_gpus;
    struct report_header *headers; /* by endpoint */
    size_t *starts;                /* by endpoint, and one more */
    int *hosts;                    /* by rank */
    int count;
    struct tutti_found_device devices[MOST_DEVICES];
    int sockets[MOST_DEVICES];
};

/* GPUs are joined by their host whatever their ranks' network namespaces are. */
static bool share_host(const struct reporter *reporter, int a, int b)
{
    const struct tutti_comm *comm = reporter->comm;
    return comm->identities[a].machine == comm->identities[b].machine &&
           (comm->device == TUTTI_DEVICE_CUDA ||
            reporter->headers[a].network_space == reporter->headers[b].network_space);
}

/* Returns how many there are. */
static int number_hosts(struct reporter *reporter)
{
    int count = 0;
    for (int rank = 0; rank < reporter->comm->control->ranks; rank++) {
        int other = rank - 1;
        while (other >= 0 && !share_host(reporter, other, rank))
            other--;
        reporter->hosts[rank] = other < 0 ? count++ : reporter->hosts[other];
    }
    return count;
}

static void report_gpu(struct reporter *reporter)
{
    const struct tutti_comm *comm = reporter->comm;
    int self = comm->control->endpoint;
    struct tutti_found_device *device = &reporter->devices[reporter->count++];
    tutti_discover_gpu(comm->control->settings->system_root, comm->identities[self].device, device);
    if (comm->identities[self].index >= 0)
        device->index = comm->identities[self].index;
    device->gpu.no_gpudirect = !tutti_cuda_has_gpudirect(comm->executor);
    device->gpu.knows_peers = true;
    for (int rank = 0, bit = 0; rank < comm->control->ranks && bit < TUTTI_MAX_HOST_GPUS; rank++)
        if (reporter->hosts[rank] == reporter->hosts[self])
            device->gpu.peers |= (uint64_t)tutti_cuda_has_peer_access(comm->executor, rank)
                                 << bit++;
}

static void give_address(struct reporter *reporter, int device,
                         const struct tutti_interface *interface)
{
    struct tutti_found_nic *nic = &reporter->devices[device].nic;
    nic->interface = interface->index;
    nic->is_ipv6 = interface->address.family == AF_INET6;
    nic->prefix_bits = interface->prefix_bits;
    memcpy(nic->address, interface->address.bytes, sizeof nic->address);
    reporter->sockets[device] = tutti_probe_listen(nic);
}

static void report_rdma(struct reporter *reporter, const struct tutti_interface *interfaces,
                        int interface_count)
{
    const struct tutti_settings *settings = reporter->comm->control->settings;
    if (!tutti_network_allows_verbs(settings))
        return;
    int first = reporter->count;
    int count = tutti_discover_rdma(
        settings->system_root, &(struct tutti_port_filter){tutti_name_selected, settings->ib_hca},
        &reporter->devices[first]);
    if (count == 0 || tutti_verbs_load(NULL) != TUTTI_OK)
        return;
    reporter->count += count;
    for (int device = first; device < reporter->count; device++) {
        char name[IF_NAMESIZE] = "";
        if (reporter->devices[device].kind == TUTTI_FOUND_ROCE)
            tutti_discover_interface_of(settings->system_root, reporter->devices[device].name,
                                        name);
        for (int i = 0; i < interface_count; i++)
            if (strcmp(interfaces[i].name, name) == 0)
                give_address(reporter, device, &interfaces[i]);
    }
}

/* An interface with neither a rate nor a device is an overlay on the others. */
static void report_nics(struct reporter *reporter)
{
    const struct tutti_control *control = reporter->comm->control;
    struct tutti_interface interfaces[TUTTI_MAX_HOST_NICS];
    int count = tutti_interfaces_list(control->settings, &control->address, interfaces,
                                      TUTTI_MAX_HOST_NICS);
    report_rdma(reporter, interfaces, count);
    for (int i = 0; i < count; i++) {
        struct tutti_found_device *device = &reporter->devices[reporter->count];
        if (!interfaces[i].is_own && !interfaces[i].is_offered)
            continue;
        if (!interfaces[i].is_own && !tutti_interface_carries_its_sockets(&interfaces[i])) {
            tutti_log(control->settings, TUTTI_LOG_INFO,
                      "rank %d: TCP cannot use %s, which shares a subnet, without arp_ignore=1 or "
                      "routes by source",
                      control->endpoint, interfaces[i].name);
            continue;
        }
        tutti_discover_interface(control->settings->system_root, interfaces[i].name,
                                 interfaces[i].index, device);
        if (!interfaces[i].is_own && !device->nic.mbit_per_s && !device->depth)
            continue;
        if (!device->nic.mbit_per_s)
            device->nic.mbit_per_s = TUTTI_DEFAULT_INTERFACE_MBIT_PER_S;
        give_address(reporter, reporter->count++, &interfaces[i]);
    }
}

static void report(struct reporter *reporter, int host_count)
{
    const struct tutti_control *control = reporter->comm->control;
    if (control->endpoint >= control->ranks)
        return;
    int first = 0;
    while (reporter->hosts[first] != reporter->hosts[control->endpoint])
        first++;
    tutti_standard_streams_reserve();
    if (reporter->with_gpus)
        report_gpu(reporter);
    if (host_count > 1 && first == control->endpoint)
        report_nics(reporter);
    tutti_standard_streams_release();
}

static enum tutti_status gather_reports(struct reporter *reporter, struct tutti_error *err)
{
    struct tutti_control *control = reporter->comm->control;
    struct tutti_survey *survey = reporter->survey;
    TUTTI_TRY(tutti_survey_begin(survey, control->ranks, reporter->with_gpus, err));
    for (int i = 0; i < control->endpoints; i++) {
        if (i < control->ranks)
            TUTTI_TRY(tutti_survey_add_rank(survey, i, reporter->hosts[i],
                                            reporter->comm->identities[i].host,
                                            reporter->headers[i].device_count, err));
        reporter->starts[i + 1] = survey->device_count;
    }
    survey->devices = tutti_array_create(survey->device_count, sizeof *survey->devices);
    if (!survey->devices)
        return tutti_fail_memory(err, "gathering the hosts' reports");
    memcpy(&survey->devices[reporter->starts[control->endpoint]], reporter->devices,
           reporter->count * sizeof *survey->devices);
    TUTTI_TRY(tutti_control_allgather_uneven(control, survey->devices, reporter->starts,
                                             sizeof *survey->devices, err));
    return tutti_survey_read(survey, err);
}

/* If nothing arrived anywhere, a firewall may have stopped the probes, and no NIC is blamed. */
static enum tutti_status list_cut_off(const struct tutti_survey *survey,
                                      const struct tutti_probe_outcome *outcome, bool **out,
                                      struct tutti_error *err)
{
    bool *is_cut_off = *out = tutti_array_create(survey->nic_count, sizeof(bool));
    if (!is_cut_off)
        return tutti_fail_memory(err, "probing the NICs");
    for (int nic = 0; nic < survey->nic_count; nic++)
        is_cut_off[nic] = outcome->count > 0 && tutti_survey_nic(survey, nic)->port;
    for (int i = 0; i < outcome->count; i++)
        is_cut_off[outcome->arrivals[i].to] = false;
    return TUTTI_OK;
}

static enum tutti_status find_networks(struct reporter *reporter, bool **is_cut_off,
                                       struct tutti_error *err)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    struct tutti_survey *survey = reporter->survey;
    struct tutti_probe_outcome outcome = {0};
    bool probes = tutti_survey_needs_probes(survey), is_assumed = false;
    enum tutti_status status =
        probes ? tutti_probe(reporter->comm->control, survey, reporter->sockets, &outcome, err)
               : TUTTI_OK;
    if (status == TUTTI_OK)
        status =
            tutti_survey_find_networks(survey, outcome.arrivals, outcome.count, &is_assumed, err);
    if (status == TUTTI_OK && is_cut_off)
        status = list_cut_off(survey, &outcome, is_cut_off, err);
    else if (probes && is_assumed)
        tutti_findings_warn(reporter->comm, &warned,
                            "probes over UDP do not join the hosts (is a firewall in the way?): %s",
                            survey->nic_kind == TUTTI_FOUND_INTERFACE
                                ? "using one interface on each"
                                : "taking all their NICs to reach each other");
    free(outcome.arrivals);
    return status;
}

static void warn_of_unknown_links(const struct reporter *reporter)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    const struct tutti_survey *survey = reporter->survey;
    for (const struct tutti_surveyed_rank *rank = survey->ranks;
         rank < survey->ranks + survey->rank_count && survey->has_gpus; rank++) {
        const struct tutti_found_device *device = &survey->devices[rank->first_device];
        if (!device->gpu.knows_links && device->depth > 0)
            tutti_findings_warn(reporter->comm, &warned,
                                "the NVLinks of %s are unknown, since %s: going by its GPUs' model "
                                "(or set TUTTI_TOPOLOGY)",
                                survey->host_names[rank->host], device->gpu.failure);
    }
}

static void discard_report(struct reporter *reporter)
{
    while (reporter->count > 0)
        tutti_socket_close(&reporter->sockets[--reporter->count]);
}

static enum tutti_status report_and_announce(struct reporter *reporter, int host_count,
                                             struct tutti_error *err)
{
    struct tutti_control *control = reporter->comm->control;
    struct report_header own = {tutti_network_space_id(),
                                .uses_loopback = tutti_address_is_loopback(&control->address)};
    discard_report(reporter);
    report(reporter, host_count);
    own.device_count = reporter->count;
    return tutti_control_allgather(control, &own, reporter->headers, sizeof own, err);
}

/* To save a round of messages, the ranks report before they know each other's network namespaces,
 * and again in the rare case that those divide a machine. */
static enum tutti_status run(struct reporter *reporter, bool **is_cut_off, struct tutti_error *err)
{
    int machines = number_hosts(reporter);
    TUTTI_TRY(report_and_announce(reporter, machines, err));
    int host_count = number_hosts(reporter);
    /* Hosts that talk over loopback are only named apart, and use no NIC. */
    if (host_count > 1 ? reporter->headers->uses_loopback : !reporter->with_gpus)
        return TUTTI_OK;
    if (host_count > machines)
        TUTTI_TRY(report_and_announce(reporter, host_count, err));
    TUTTI_TRY(gather_reports(reporter, err));
    warn_of_unknown_links(reporter);
    return find_networks(reporter, is_cut_off, err);
}

enum tutti_status tutti_comm_survey(struct tutti_comm *comm, bool with_gpus,
                                    struct tutti_survey *survey, bool **is_cut_off,
                                    struct tutti_error *err)
{
    int endpoints = comm->control->endpoints;
    struct reporter *reporter = malloc(sizeof *reporter);
    if (!reporter)
        return tutti_comm_fail(comm, tutti_fail_memory(err, "discovering the wiring"), err);
    reporter->comm = comm;
    reporter->survey = survey;
    reporter->with_gpus = with_gpus;
    reporter->count = 0;
    reporter->headers = tutti_array_create(endpoints, sizeof *reporter->headers);
    reporter->starts = tutti_array_create(endpoints + 1, sizeof *reporter->starts);
    reporter->hosts = tutti_array_create(endpoints, sizeof *reporter->hosts);
    memset(reporter->sockets, -1, sizeof reporter->sockets);
    enum tutti_status status = reporter->headers && reporter->starts && reporter->hosts
                                   ? run(reporter, is_cut_off, err)
                                   : tutti_fail_memory(err, "discovering the wiring");
    discard_report(reporter);
    free(reporter->headers);
    free(reporter->starts);
    free(reporter->hosts);
    free(reporter);
    return tutti_comm_fail(comm, status, err);
}
