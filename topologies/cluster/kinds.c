#include "topologies/cluster/kinds.h"

#include <math.h>
#include <string.h>

#include "support/array.h"
#include "topologies/load.h"
#include "topologies/words.h"

struct opening {
    struct tutti_host_kinds *kinds;
    struct tutti_cabling *cabling;
    struct tutti_wiring *wiring;
    struct tutti_source_request *request;
    int usual; /* the kind of the hosts that are not listed, or TUTTI_NONE */
};

static int add_kind(struct opening *opening, const char *source)
{
    struct tutti_host_kinds *kinds = opening->kinds;
    if (kinds->count == TUTTI_MAX_HOST_KINDS)
        tutti_wiring_refuse(opening->wiring, "--machine: past the limit of %d kinds of host",
                            TUTTI_MAX_HOST_KINDS);
    else if (source && !*source)
        tutti_wiring_refuse(opening->wiring, "--machine: expected a topology after '='");
    else if (source && !(kinds->at[kinds->count].source = strdup(source)))
        opening->wiring->status = tutti_fail_memory(opening->wiring->err, "reading --machine");
    return tutti_wiring_ok(opening->wiring) ? kinds->count++ : TUTTI_NONE;
}

/* A host that is switched off is missing from ibnetdiscover's output, so one may be unknown. */
static void assign_hosts(struct opening *opening, const char *list, const char *source)
{
    struct tutti_wiring *wiring = opening->wiring;
    struct tutti_host_names names = {0};
    int kind = add_kind(opening, source), known = 0;
    if (tutti_wiring_ok(wiring) &&
        (wiring->status = tutti_host_names_parse(list, &names, wiring->err)))
        tutti_error_prefix(wiring->err, "--machine %.200s", list);
    for (size_t i = 0; i < names.count && tutti_wiring_ok(wiring); i++) {
        int host = tutti_cabling_find_host(opening->cabling, names.names[i]);
        if (host == TUTTI_NONE)
            continue;
        if (opening->kinds->members[host].kind != TUTTI_NONE)
            tutti_wiring_refuse(wiring, "--machine: %s is given two machines", names.names[i]);
        opening->kinds->members[host] = (struct tutti_kind_member){kind, (int)i};
        opening->kinds->at[kind].is_listed = true;
        known++;
    }
    if (known == 0)
        tutti_wiring_refuse(wiring, "--machine: no host is called %.200s; the first is %s", list,
                            opening->cabling->hosts->name);
    free(names.names);
}

static char *end_of_item(char *at)
{
    for (bool is_bracketed = false; *at && (is_bracketed || *at != ','); at++)
        is_bracketed = *at == '[' || (is_bracketed && *at != ']');
    return at;
}

/* Commas separate both the entries and the hosts of one, so an item with no "=" is the machine of
 * all other hosts unless it names some. */
static void parse_entries(struct opening *opening, char *text)
{
    for (char *list = text, *item = text; *item && tutti_wiring_ok(opening->wiring);) {
        char *end = end_of_item(item), separator = *end;
        *end = '\0';
        char *equals = strchr(item, '=');
        bool names_hosts = !equals && separator &&
                           (list != item || strchr(item, '[') ||
                            tutti_cabling_find_host(opening->cabling, item) != TUTTI_NONE);
        if (equals) {
            *equals = '\0';
            assign_hosts(opening, list, equals + 1);
        } else if (names_hosts) {
            *end = separator;
        } else if (list != item || opening->usual != TUTTI_NONE) {
            tutti_wiring_refuse(opening->wiring, "--machine %.200s: expected HOSTS=TOPOLOGY", list);
        } else {
            opening->usual = add_kind(opening, item);
        }
        item = end + (separator != '\0');
        list = names_hosts ? list : item;
    }
}

static int compare_names(const void *left, const void *right)
{
    return strverscmp(((const struct tutti_kind_device *)left)->name,
                      ((const struct tutti_kind_device *)right)->name);
}

static int compare_rates(const void *left, const void *right)
{
    const struct tutti_kind_device *a = left, *b = right;
    return a->gb_per_s != b->gb_per_s ? (a->gb_per_s < b->gb_per_s) - (a->gb_per_s > b->gb_per_s)
                                      : compare_names(a, b);
}

/* Taking all hosts of a kind together keeps the order right on one whose cable is missing. Returns
 * the rate of the fastest cable. */
static double list_devices(const struct opening *opening, int number)
{
    struct tutti_host_kind *kind = &opening->kinds->at[number];
    double fastest = 0;
    for (int i = 0; opening->cabling->lists_nics && i < opening->cabling->port_count; i++) {
        const struct tutti_host_port *port = &opening->cabling->ports[i];
        if (opening->kinds->members[port->host].kind != number)
            continue;
        int at = 0;
        while (at < kind->device_count && strcmp(kind->devices[at].name, port->device) != 0)
            at++;
        if (at == TUTTI_MAX_KIND_DEVICES)
            continue;
        kind->device_count = TUTTI_MAX(kind->device_count, at + 1);
        kind->devices[at].name = port->device;
        kind->devices[at].gb_per_s += fmax(port->gb_per_s, 1);
        fastest = fmax(fastest, port->gb_per_s);
    }
    return fastest;
}

static enum tutti_status load_machine(const struct opening *opening, const char *source,
                                      struct tutti_topology **out)
{
    struct tutti_error *err = opening->wiring->err;
    if (!source) {
        struct tutti_wiring wiring = tutti_wiring_begin("host", NULL, err);
        tutti_wiring_add_node(&wiring, tutti_plain_node(TUTTI_NODE_RANK), "rank0");
        return tutti_wiring_end(&wiring, out);
    }
    const struct tutti_source_options *all = opening->request->options;
    struct tutti_source_options options = {.no_p2p = all->no_p2p,
                                           .no_gpudirect = all->no_gpudirect};
    struct tutti_source_request request = {.origin = source,
                                           .options = &options,
                                           .figures = opening->request->figures,
                                           .network.hosts = 2,
                                           .nvlink = opening->request->nvlink};
    enum tutti_status status = tutti_source_load(source, &request, out, err);
    opening->request->figures = request.figures;
    opening->request->knows_peer_access &= request.knows_peer_access || !request.is_imported;
    return status;
}

/* A machine that lists no NICs gets those that the cabling has. */
static enum tutti_status make_pair(const struct opening *opening, struct tutti_host_kind *kind,
                                   const struct tutti_topology *machine, double fastest)
{
    struct tutti_figures *all = &opening->request->figures, figures = *all;
    const struct tutti_cluster_network network = {.hosts = 2,
                                                  .nics = opening->request->network.nics};
    const double listed[TUTTI_FIGURE_COUNT] = {
        [TUTTI_FIGURE_NIC] = fastest, [TUTTI_FIGURE_NICS] = kind->device_count};
    bool has_nics = false;
    for (int node = 0; node < machine->node_count; node++)
        has_nics |= tutti_node_is_nic(&machine->nodes[node]);
    for (int i = 0; i < TUTTI_FIGURE_COUNT; i++)
        if (!has_nics && listed[i] > 0 && figures.given[i] == 0)
            figures.given[i] = figures.noted[i] = listed[i];
    enum tutti_status status =
        tutti_topology_join_hosts(machine, &network, &figures, &kind->pair, opening->wiring->err);
    for (int i = 0; i < TUTTI_FIGURE_COUNT; i++)
        if (all->given[i] > 0)
            all->noted[i] = figures.noted[i];
    return status;
}

static void find_slots(struct tutti_host_kind *kind)
{
    const struct tutti_topology *pair = kind->pair;
    for (int node = 0; node < pair->node_count; node++) {
        const struct tutti_node *it = &pair->nodes[node];
        bool is_shared = strncmp(it->name, "rack0/", strlen("rack0/")) == 0;
        kind->slots[node] = it->host
                                ? (int)strtol(it->host + strlen(TUTTI_HOST_PLACEHOLDER), NULL, 10)
                            : is_shared ? TUTTI_SLOT_SHARED
                                        : TUTTI_SLOT_UNUSED;
        kind->slot_count = TUTTI_MAX(kind->slot_count, (kind->slots[node] + 1) / 2);
    }
    for (int node = 0; node < pair->node_count; node++) {
        if (kind->slots[node] >= kind->slot_count)
            kind->slots[node] = TUTTI_SLOT_UNUSED;
        for (int at = pair->out_start[node];
             kind->slots[node] >= 0 && at < pair->out_start[node + 1]; at++) {
            const struct tutti_link *link = &pair->links[pair->out_links[at]];
            if (link->kind == TUTTI_LINK_NET && strcmp(pair->nodes[link->to].name, "network") == 0)
                kind->nics[kind->nic_count++] =
                    (struct tutti_kind_nic){node, (double)link->kb_per_s / TUTTI_KB_PER_GB};
        }
    }
}

static int count_nics(const struct tutti_host_kind *kind, int slot)
{
    int count = 0;
    for (int i = 0; i < kind->nic_count; i++)
        count += kind->slots[kind->nics[i].node] == slot;
    return count;
}

/* Without names in common, the devices are the machine's NICs in order. If there are too many,
 * those that carry the most count, since the others are for storage. */
static void match_devices(const struct opening *opening, struct tutti_host_kind *kind)
{
    for (int i = 0; i < kind->nic_count; i++)
        for (int at = 0; at < kind->device_count; at++)
            kind->shares_names |= tutti_node_is_called(&kind->pair->nodes[kind->nics[i].node],
                                                       kind->devices[at].name);
    if (kind->shares_names || kind->device_count == 0)
        return;
    qsort(kind->devices, kind->device_count, sizeof *kind->devices, compare_rates);
    kind->device_count = TUTTI_MIN(kind->device_count, count_nics(kind, 0));
    qsort(kind->devices, kind->device_count, sizeof *kind->devices, compare_names);
    char names[512] = "";
    for (int at = 0; at < kind->device_count; at++)
        tutti_words_append(names, sizeof names, kind->devices[at].name);
    if (kind->source)
        tutti_wiring_add_note(opening->wiring, "decided: the NICs of %.200s are %s, in that order",
                              kind->source, names);
}

static void open_kind(struct opening *opening, int number)
{
    struct tutti_host_kind *kind = &opening->kinds->at[number];
    struct tutti_wiring *wiring = opening->wiring;
    struct tutti_topology *machine = NULL;
    wiring->status = load_machine(opening, kind->source, &machine);
    if (tutti_wiring_ok(wiring))
        wiring->status = make_pair(opening, kind, machine, list_devices(opening, number));
    tutti_topology_release(machine);
    if (!tutti_wiring_ok(wiring)) {
        if (kind->source)
            tutti_error_prefix(wiring->err, "--machine");
        return;
    }
    kind->slots = tutti_wiring_allocate(wiring, kind->pair->node_count, sizeof *kind->slots);
    kind->nics = tutti_wiring_allocate(wiring, kind->pair->node_count, sizeof *kind->nics);
    if (kind->slots && kind->nics) {
        find_slots(kind);
        match_devices(opening, kind);
    }
}

void tutti_host_kinds_open(struct tutti_host_kinds *kinds, struct tutti_cabling *cabling,
                           struct tutti_source_request *request)
{
    struct tutti_wiring *wiring = cabling->wiring;
    struct opening opening = {kinds, cabling, wiring, request, TUTTI_NONE};
    const char *given = request->options->machines;
    char *text = tutti_wiring_allocate(wiring, given ? strlen(given) + 1 : 1, 1);
    kinds->members = tutti_wiring_allocate(wiring, cabling->host_count, sizeof *kinds->members);
    for (int host = 0; kinds->members && host < cabling->host_count; host++)
        kinds->members[host].kind = TUTTI_NONE;
    if (kinds->members && text && given)
        parse_entries(&opening, memcpy(text, given, strlen(given) + 1));
    free(text);
    if (kinds->count == 0) {
        opening.usual = add_kind(&opening, NULL);
        tutti_wiring_add_note(wiring, "assumed: each host is one rank (--machine HOSTS=TOPOLOGY)");
    }
    for (int host = 0, position = 0; kinds->members && host < cabling->host_count; host++)
        if (kinds->members[host].kind == TUTTI_NONE)
            kinds->members[host] = (struct tutti_kind_member){opening.usual, position++};
    request->knows_peer_access = true;
    for (int kind = 0; kinds->members && kind < kinds->count && tutti_wiring_ok(wiring); kind++)
        open_kind(&opening, kind);
}

void tutti_host_kinds_release(struct tutti_host_kinds *kinds)
{
    for (struct tutti_host_kind *kind = kinds->at; kind < kinds->at + kinds->count; kind++) {
        free(kind->source);
        tutti_topology_release(kind->pair);
        free(kind->slots);
        free(kind->nics);
    }
    free(kinds->members);
}

/* Fewer devices than NICs are spread evenly over them, as over a host's sockets. */
const struct tutti_kind_nic *tutti_host_kind_find_nic(const struct tutti_host_kind *kind, int slot,
                                                      const char *device)
{
    int wanted = TUTTI_NONE, position = 0;
    for (int at = 0; at < kind->device_count; at++)
        if (strcmp(kind->devices[at].name, device) == 0)
            wanted = at * count_nics(kind, slot) / kind->device_count;
    for (const struct tutti_kind_nic *nic = kind->nics; nic < kind->nics + kind->nic_count; nic++)
        if (kind->slots[nic->node] == slot &&
            (kind->shares_names ? tutti_node_is_called(&kind->pair->nodes[nic->node], device)
                                : position++ == wanted))
            return nic;
    return NULL;
}
