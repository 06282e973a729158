#include "topologies/shape/request.h"

#include <limits.h>
#include <math.h>
#include <string.h>

#include "ir/maxima.h"
#include "support/array.h"
#include "topologies/policy.h"
#include "topologies/shape/network.h"
#include "topologies/words.h"

#define MOST_OVERSUBSCRIPTION 1000

static enum tutti_status parse_nvlink(const char *text, enum tutti_nvlink_choice *choice,
                                      struct tutti_error *err)
{
    static const char *const names[] = {[TUTTI_NVLINK_AUTO] = "auto",
                                        [TUTTI_NVLINK_SWITCH] = "switch,nvswitch",
                                        [TUTTI_NVLINK_BRIDGE] = "bridge,direct",
                                        [TUTTI_NVLINK_NONE] = "none"};
    for (size_t i = 0; i < TUTTI_LENGTH(names); i++) {
        *choice = i;
        if (!text || tutti_words_contain(names[i], text))
            return TUTTI_OK;
    }
    return tutti_fail(err, TUTTI_ERR_INPUT, "--nvlink %s: expected auto, switch, bridge or none",
                      text);
}

static enum tutti_status parse_ratio(const char *text, double *ratio, struct tutti_error *err)
{
    char *end;
    *ratio = strtod(text, &end);
    if (*end == ':' && end[1])
        *ratio /= strtod(end + 1, &end);
    if (*end || !(*ratio >= 1 && *ratio <= MOST_OVERSUBSCRIPTION))
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "--oversubscribe %s: expected a ratio from 1 to %d, as in 4 or 4:1", text,
                          MOST_OVERSUBSCRIPTION);
    return TUTTI_OK;
}

/* Leaves `names` empty for a count. */
static enum tutti_status parse_hosts(const char *text, int *count, struct tutti_host_names *names,
                                     struct tutti_error *err)
{
    char *end;
    long number = strtol(text, &end, 10);
    enum tutti_status status = TUTTI_OK;
    if (end == text || *end)
        status = tutti_host_names_parse(text, names, err);
    else if (number < 1 || number > INT_MAX)
        status = tutti_fail(err, TUTTI_ERR_INPUT, "out of range: it must be from 1 to %d",
                            TUTTI_MAX_RANKS);
    *count = (int)(names->count ? (long)names->count : number);
    if (status != TUTTI_OK)
        tutti_error_prefix(err, "--hosts %.200s", text);
    return status;
}

static enum tutti_status parse_network(const struct tutti_source_options *options,
                                       struct tutti_cluster_network *network,
                                       struct tutti_error *err)
{
    const char *kind = options->network ? options->network : "flat";
    network->nics = options->nics;
    network->by_rail = tutti_words_contain("rail,rails,by-rail", kind);
    if (tutti_names_match(kind, "oversubscribed"))
        network->oversubscription = TUTTI_DEFAULT_OVERSUBSCRIPTION;
    else if (tutti_network_is_switchless(kind))
        network->switchless = kind;
    else if (!network->by_rail && !tutti_names_match(kind, "flat"))
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "--network %s: expected flat, rail or oversubscribed; or with no switch, "
                          "ring, mesh or a grid such as torus:4x4",
                          kind);
    if (network->switchless && options->oversubscribe)
        return tutti_fail(err, TUTTI_ERR_INPUT, "--network %s has no spine to oversubscribe", kind);
    if (options->hosts < 0)
        return tutti_fail(err, TUTTI_ERR_INPUT, "--hosts %d: expected 1 or more", options->hosts);
    if (network->hosts == 0 && (options->network || (options->nics && !options->machines)))
        return tutti_fail(err, TUTTI_ERR_INPUT, "--%s needs --hosts",
                          options->network ? "network" : "nics");
    if (options->nics && !options->nics[strspn(options->nics, ", ")])
        return tutti_fail(err, TUTTI_ERR_INPUT, "--nics: no NIC is listed");
    return options->oversubscribe
               ? parse_ratio(options->oversubscribe, &network->oversubscription, err)
               : TUTTI_OK;
}

enum tutti_status tutti_source_request_parse(const char *origin,
                                             const struct tutti_source_options *options,
                                             struct tutti_source_request *request,
                                             struct tutti_error *err)
{
    static const struct tutti_source_options none;
    options = options ? options : &none;
    *request = (struct tutti_source_request){.origin = origin, .options = options};
    TUTTI_TRY(tutti_figures_parse(options->assume, &request->figures, err));
    TUTTI_TRY(parse_nvlink(options->nvlink, &request->nvlink, err));
    request->network.hosts = options->hosts;
    if (options->host_list)
        TUTTI_TRY(parse_hosts(options->host_list, &request->network.hosts, &request->names, err));
    request->network.names = request->names.count ? &request->names : NULL;
    return parse_network(options, &request->network, err);
}

void tutti_source_request_clear(struct tutti_source_request *request)
{
    free(request->names.names);
}

/* Applies one flag or group of flags. It leaves *out NULL when it has nothing to do. */
typedef enum tutti_status transform(struct tutti_source_request *request,
                                    const struct tutti_topology *topology,
                                    struct tutti_topology **out, struct tutti_error *err);

static enum tutti_status apply_memory(struct tutti_source_request *request,
                                      const struct tutti_topology *topology,
                                      struct tutti_topology **out, struct tutti_error *err)
{
    const struct tutti_source_options *options = request->options;
    bool is_needed = options->host_memory || options->no_p2p;
    bool lacks_gpudirect = options->no_gpudirect;
    for (int node = 0; node < topology->node_count; node++) {
        is_needed |= topology->nodes[node].no_p2p;
        lacks_gpudirect |= topology->nodes[node].no_gpudirect;
    }
    bool has_network = request->network.hosts > 1;
    for (int link = 0; link < topology->link_count; link++)
        has_network |= topology->links[link].kind == TUTTI_LINK_NET;
    struct tutti_staging staging = {options->no_p2p, options->no_gpudirect,
                                    is_needed || (lacks_gpudirect && has_network),
                                    request->network.hosts};
    if (!staging.adds_relays && !staging.no_gpudirect)
        return TUTTI_OK;
    return tutti_topology_add_staging(topology, staging, &request->figures, out, err);
}

static enum tutti_status apply_hosts(struct tutti_source_request *request,
                                     const struct tutti_topology *topology,
                                     struct tutti_topology **out, struct tutti_error *err)
{
    if (request->network.hosts == 0 && request->network.oversubscription > 0)
        return tutti_fail(err, TUTTI_ERR_INPUT, "--oversubscribe needs --hosts or a fat tree");
    if (request->network.hosts <= 1 && !request->network.names)
        return TUTTI_OK;
    return tutti_topology_join_hosts(topology, &request->network, &request->figures, out, err);
}

static enum tutti_status apply_without(struct tutti_source_request *request,
                                       const struct tutti_topology *topology,
                                       struct tutti_topology **out, struct tutti_error *err)
{
    const char *list = request->options->without;
    if (!list)
        return TUTTI_OK;
    char *nodes = tutti_host_names_spell_out(&request->names, list);
    enum tutti_status status = nodes ? tutti_topology_remove(topology, nodes, out, err)
                                     : tutti_fail_memory(err, "reading --without");
    free(nodes);
    if (status != TUTTI_OK)
        tutti_error_prefix(err, "--without %s", list);
    return status;
}

static enum tutti_status apply_ranks(struct tutti_source_request *request,
                                     const struct tutti_topology *topology,
                                     struct tutti_topology **out, struct tutti_error *err)
{
    const char *list = request->options->ranks;
    if (!list)
        return TUTTI_OK;
    int count, *ranks = tutti_array_create(topology->rank_count, sizeof *ranks);
    if (!ranks)
        return tutti_fail_memory(err, "reading --ranks");
    enum tutti_status status = tutti_ranks_parse(list, topology->rank_count, ranks, &count, err);
    if (status == TUTTI_OK)
        status = tutti_topology_keep_ranks(topology, ranks, count, out, err);
    if (status != TUTTI_OK)
        tutti_error_prefix(err, "--ranks %s", list);
    free(ranks);
    return status;
}

static enum tutti_status apply_aggregators(struct tutti_source_request *request,
                                           const struct tutti_topology *topology,
                                           struct tutti_topology **out, struct tutti_error *err)
{
    const char *list = request->options->aggregators;
    if (!list)
        return TUTTI_OK;
    char *nodes = tutti_host_names_spell_out(&request->names, list);
    enum tutti_status status = nodes ? tutti_topology_add_aggregators(topology, nodes, out, err)
                                     : tutti_fail_memory(err, "reading --aggregators");
    free(nodes);
    if (status != TUTTI_OK)
        tutti_error_prefix(err, "--aggregators %s", list);
    return status;
}

/* Notes that peer access and GPUDirect are assumed to work, but only where an algorithm would
 * depend on them. */
static void note_capabilities(struct tutti_wiring *wiring,
                              const struct tutti_source_request *request,
                              const struct tutti_topology *topology)
{
    bool has_fabric = false, no_p2p = false, no_gpudirect = false;
    for (int link = 0; link < topology->link_count; link++)
        has_fabric |= topology->links[link].kind == TUTTI_LINK_NVLINK ||
                      topology->links[link].kind == TUTTI_LINK_XGMI;
    for (int node = 0; node < topology->node_count; node++) {
        no_p2p |= topology->nodes[node].no_p2p;
        no_gpudirect |= topology->nodes[node].no_gpudirect;
    }
    bool has_gpus = tutti_topology_rank(topology, 0)->index != TUTTI_NONE;
    if (has_gpus && topology->rank_count > 1 && !has_fabric && !no_p2p &&
        !request->knows_peer_access)
        tutti_wiring_add_note(wiring, "assumed: peer access works, as it does not on recent "
                                      "GeForce cards (--no-p2p)");
    if (has_gpus && request->network.hosts > 1 && !no_gpudirect)
        tutti_wiring_add_note(wiring, "assumed: GPUDirect RDMA works (--no-gpudirect)");
}

static void note_unused(struct tutti_wiring *wiring, const struct tutti_source_request *request)
{
    for (int figure = 0; figure < TUTTI_FIGURE_COUNT; figure++)
        if (request->figures.given[figure] > 0 && request->figures.noted[figure] == 0)
            tutti_wiring_add_note(wiring, "warning: --assume %s has no effect on this topology",
                                  tutti_figure_kinds[figure].key);
}

static enum tutti_status apply_unit(struct tutti_source_request *request,
                                    const struct tutti_topology *topology,
                                    struct tutti_topology **out, struct tutti_error *err)
{
    TUTTI_TRY(tutti_topology_check_joined(topology, err));
    bool chooses_unit = request->is_imported || request->network.hosts > 1;
    if (!chooses_unit && !request->options->assume)
        return TUTTI_OK;
    int64_t unit = topology->unit_kb_per_s, chosen = 0;
    if (chooses_unit)
        TUTTI_TRY(tutti_topology_choose_unit(topology, &chosen, err));
    if (chosen > 0 && (request->is_imported || chosen < unit))
        unit = chosen;

    struct tutti_wiring wiring = tutti_wiring_begin_copy(topology, &request->figures, err);
    double gb_per_s =
        tutti_wiring_stated(&wiring, TUTTI_FIGURE_UNIT, (double)unit / TUTTI_KB_PER_GB, 0);
    if (tutti_wiring_ok(&wiring))
        wiring.topology->unit_kb_per_s = llround(gb_per_s * TUTTI_KB_PER_GB);
    if (request->is_imported)
        note_capabilities(&wiring, request, topology);
    note_unused(&wiring, request);
    return tutti_wiring_end(&wiring, out);
}

enum tutti_status tutti_source_request_apply(struct tutti_source_request *request,
                                             struct tutti_topology *topology,
                                             struct tutti_topology **out, struct tutti_error *err)
{
    static transform *const transforms[] = {apply_memory, apply_hosts, apply_without,
                                            apply_ranks,  apply_unit,  apply_aggregators};
    enum tutti_status status = TUTTI_OK;
    if (request->nvlink != TUTTI_NVLINK_AUTO && !request->is_imported)
        status = tutti_fail(err, TUTTI_ERR_INPUT,
                            "--nvlink is for reading a tool's output, and this states its links");
    for (size_t i = 0; i < TUTTI_LENGTH(transforms) && status == TUTTI_OK; i++) {
        struct tutti_topology *next = NULL;
        status = transforms[i](request, topology, &next, err);
        if (next) {
            tutti_topology_release(topology);
            topology = next;
        }
    }
    if (status == TUTTI_OK) {
        *out = topology;
        return TUTTI_OK;
    }
    tutti_topology_release(topology);
    tutti_error_prefix(err, "%s", request->origin);
    return status;
}
