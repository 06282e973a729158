/* Joins the reports of some of a job's ranks into their topology. Each host is assembled as an
 * importer's machine is, and then copied under its own name. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "support/array.h"
#include "topologies/discover/host.h"
#include "topologies/discover/survey.h"
#include "topologies/policy.h"
#include "topologies/shape/request.h"

struct join {
    struct tutti_wiring wiring;
    const struct tutti_survey *survey;
    const int *ranks;
    int count, host_count;
    struct joined_host {
        bool has_member;
        struct tutti_topology *topology;
        int *nodes; /* in the whole, by its own */
        int ranks_copied;
    } * hosts; /* by the survey's */
    struct joined_network {
        int nics, first; /* on the members' hosts */
        bool spans_hosts;
        int node;
    } * networks;
};

static bool is_connected(const struct join *join, int nic)
{
    const struct tutti_surveyed_nic *own = &join->survey->nics[nic];
    return own->network != TUTTI_NONE && join->hosts[own->host].has_member &&
           join->networks[own->network].spans_hosts;
}

static void count_members(struct join *join)
{
    const struct tutti_survey *survey = join->survey;
    for (int i = 0; i < join->count; i++) {
        struct joined_host *host = &join->hosts[survey->ranks[join->ranks[i]].host];
        join->host_count += !host->has_member;
        host->has_member = true;
    }
    for (int nic = 0; nic < survey->nic_count; nic++) {
        const struct tutti_surveyed_nic *own = &survey->nics[nic];
        if (own->network == TUTTI_NONE || !join->hosts[own->host].has_member)
            continue;
        struct joined_network *network = &join->networks[own->network];
        if (network->nics++ == 0)
            network->first = nic;
        network->spans_hosts |= survey->nics[network->first].host != own->host;
    }
}

static enum tutti_status list_gpus(const struct join *join, int host, struct tutti_host_gpus *gpus,
                                   struct tutti_error *err)
{
    const struct tutti_survey *survey = join->survey;
    gpus->no_gpudirect = join->host_count > 1 && survey->nic_kind == TUTTI_FOUND_INTERFACE;
    for (int i = 0; i < join->count; i++) {
        const struct tutti_surveyed_rank *rank = &survey->ranks[join->ranks[i]];
        const struct tutti_found_device *device = &survey->devices[rank->first_device];
        if (rank->host != host)
            continue;
        bool is_shared = rank->position >= TUTTI_MAX_HOST_GPUS;
        for (int other = 0; other < gpus->count; other++)
            is_shared |= strcmp(gpus->devices[other]->name, device->name) == 0;
        if (is_shared)
            return tutti_fail(err, TUTTI_ERR_UNSUPPORTED, "several ranks share a GPU");
        if (!device->depth && !device->gpu.knows_links)
            return tutti_fail(err, TUTTI_ERR_SYSTEM, "sysfs lacks the GPU %s, and %s", device->name,
                              device->gpu.failure);
        gpus->bits[gpus->count] = rank->position;
        gpus->devices[gpus->count++] = device;
    }
    return TUTTI_OK;
}

/* A process may move between cores, so with host buffers all of a host is around one CPU. */
static int add_cores(const struct join *join, int host, struct tutti_machine *machine)
{
    int cpu = tutti_machine_cpu(machine, TUTTI_NONE);
    for (int i = 0; i < join->count; i++) {
        const struct tutti_surveyed_rank *rank = &join->survey->ranks[join->ranks[i]];
        if (rank->host != host)
            continue;
        tutti_machine_add_core(machine, cpu, rank->position);
        if (tutti_wiring_ok(&machine->wiring))
            machine->parts[machine->part_count - 1].rank = i;
    }
    return cpu;
}

static enum tutti_status assemble_host(struct join *join, int host, struct tutti_error *err)
{
    const struct tutti_survey *survey = join->survey;
    struct tutti_host_gpus gpus = {0};
    if (survey->has_gpus)
        TUTTI_TRY(list_gpus(join, host, &gpus, err));
    struct tutti_machine machine =
        tutti_machine_begin("host", TUTTI_NVLINK_AUTO, join->wiring.figures, err);
    int cpu = TUTTI_NONE;
    if (survey->has_gpus)
        tutti_machine_add_found_gpus(&machine, &gpus);
    else
        cpu = add_cores(join, host, &machine);
    for (int nic = 0; nic < survey->nic_count; nic++)
        if (survey->nics[nic].host == host && is_connected(join, nic))
            tutti_machine_add_found_nic(&machine, &survey->devices[survey->nics[nic].device], cpu);
    return tutti_machine_end(&machine, &join->hosts[host].topology);
}

static void copy_node(struct join *join, int host, int node)
{
    char *name = join->survey->host_names[host];
    struct tutti_node like = join->hosts[host].topology->nodes[node];
    bool is_core = like.kind == TUTTI_NODE_RANK && !join->survey->has_gpus;
    bool has_prefix = join->host_count > 1;
    like.host = name;
    join->hosts[host].nodes[node] = tutti_wiring_add_node(
        &join->wiring, like, "%s%s%s%s", has_prefix ? name : "", has_prefix ? "/" : "",
        is_core ? "rank" : "", like.name + (is_core ? strlen("core") : 0));
}

/* The ranks come first, in the members' order, which is also their order on each host. */
static void copy_hosts(struct join *join)
{
    struct tutti_wiring *wiring = &join->wiring;
    for (int i = 0; i < join->count; i++) {
        int host = join->survey->ranks[join->ranks[i]].host;
        struct joined_host *own = &join->hosts[host];
        copy_node(join, host, own->topology->rank_nodes[own->ranks_copied++]);
    }
    for (int host = 0; host < join->survey->host_count; host++) {
        const struct tutti_topology *own = join->hosts[host].topology;
        if (!own)
            continue;
        for (int node = 0; node < own->node_count; node++)
            if (own->nodes[node].kind != TUTTI_NODE_RANK)
                copy_node(join, host, node);
        tutti_wiring_copy_links(wiring, own, join->hosts[host].nodes, NULL, "");
        for (int note = 0; note < own->note_count; note++)
            tutti_wiring_add_note(wiring, "%s", own->notes[note]);
    }
}

static int node_of_nic(const struct join *join, int nic)
{
    const struct tutti_surveyed_nic *own = &join->survey->nics[nic];
    const struct joined_host *host = &join->hosts[own->host];
    int node = 0;
    while (!tutti_node_is_nic(&host->topology->nodes[node]) ||
           strcmp(host->topology->nodes[node].device, join->survey->devices[own->device].name) != 0)
        node++;
    return host->nodes[node];
}

static double line_rate(struct join *join, int nic)
{
    return tutti_wiring_stated(&join->wiring, TUTTI_FIGURE_NIC,
                               tutti_survey_nic(join->survey, nic)->mbit_per_s / 8000.0,
                               TUTTI_DEFAULT_NIC_GB_PER_S);
}

/* Two NICs alone are a cable, and more have a switch. */
static void connect_nics(struct join *join)
{
    struct tutti_wiring *wiring = &join->wiring;
    for (int nic = 0, switches = 0; nic < join->survey->nic_count; nic++) {
        if (!is_connected(join, nic))
            continue;
        struct joined_network *network = &join->networks[join->survey->nics[nic].network];
        if (network->nics > 2 && network->first == nic)
            network->node = tutti_wiring_add_node(wiring, tutti_switch_node(TUTTI_ROLE_NETWORK),
                                                  "net%d", switches++);
        if (network->nics > 2)
            tutti_wiring_add_duplex(wiring, node_of_nic(join, nic), network->node,
                                    line_rate(join, nic), TUTTI_LINK_NET);
        else if (network->first != nic)
            tutti_wiring_add_duplex(
                wiring, node_of_nic(join, network->first), node_of_nic(join, nic),
                fmin(line_rate(join, network->first), line_rate(join, nic)), TUTTI_LINK_NET);
    }
}

static void wire(struct join *join)
{
    struct tutti_wiring *wiring = &join->wiring;
    count_members(join);
    for (int host = 0; host < join->survey->host_count && tutti_wiring_ok(wiring); host++) {
        struct joined_host *own = &join->hosts[host];
        if (own->has_member)
            wiring->status = assemble_host(join, host, wiring->err);
        if (own->topology)
            own->nodes = tutti_wiring_allocate(wiring, own->topology->node_count, sizeof(int));
    }
    if (!tutti_wiring_ok(wiring))
        return;
    copy_hosts(join);
    connect_nics(join);
}

enum tutti_status tutti_survey_topology(const struct tutti_survey *survey, const int *ranks,
                                        int count, struct tutti_topology **out,
                                        struct tutti_error *err)
{
    struct tutti_source_request request;
    TUTTI_TRY(tutti_source_request_parse("what was discovered", NULL, &request, err));
    request.is_imported = request.knows_peer_access = true;
    struct join join = {tutti_wiring_begin("discovered", &request.figures, err), survey, ranks,
                        .count = count};
    join.hosts = tutti_wiring_allocate(&join.wiring, survey->host_count, sizeof *join.hosts);
    join.networks = tutti_wiring_allocate(&join.wiring, survey->nic_count, sizeof *join.networks);
    if (join.hosts && join.networks)
        wire(&join);
    for (int host = 0; join.hosts && host < survey->host_count; host++) {
        tutti_topology_release(join.hosts[host].topology);
        free(join.hosts[host].nodes);
    }
    free(join.hosts);
    free(join.networks);
    struct tutti_topology *plain;
    TUTTI_TRY(tutti_wiring_end(&join.wiring, &plain));
    return tutti_source_request_apply(&request, plain, out, err);
}
