#include "algorithms/quotient/arcs.h"

#include "ir/switch_tree.h"
#include "support/array.h"
#include "support/random.h"

static bool add_arc(struct tutti_orbit_arcs *arcs, struct tutti_orbit_arc arc)
{
    if (!TUTTI_RESERVE(arcs->arcs, arcs->arc_capacity, arcs->arc_count + 1))
        return false;
    arcs->arcs[arcs->arc_count++] = arc;
    return true;
}

static bool add_routes(struct tutti_orbit_arcs *arcs)
{
    const struct tutti_orbit_graph *q = arcs->quotient;
    for (int i = 0; i < q->routes->count; i++) {
        const struct tutti_route *route = &q->routes->routes[i];
        struct tutti_orbit_member end = q->holders[q->node_holders[route->destination]];
        struct tutti_orbit_arc arc = {
            .from = q->holders[q->node_holders[route->source]].orbit,
            .to = end.orbit,
            .offset = end.element,
            .send_count = 1,
            .sends = {{i, 0}},
        };
        bool is_usable = true;
        for (int hop = 0; hop <= route->via_count; hop++) {
            if (tutti_switch_tree_has_trunk(q->shifts->tree,
                                            &q->topology->links[route->resources[hop]]))
                continue;
            arc.links++;
            int orbit = q->shifts->resource_orbits[route->resources[hop]];
            is_usable &= orbit != TUTTI_NONE;
            arc.signature += tutti_hash_add(0, orbit);
            arc.crosses_network |=
                q->topology->links[route->resources[hop]].kind == TUTTI_LINK_NET ||
                tutti_switch_tree_has(q->shifts->tree,
                                      q->topology->links[route->resources[hop]].to);
        }
        if (is_usable && !add_arc(arcs, arc))
            return false;
    }
    return true;
}

static bool is_relay(const struct tutti_orbit_graph *quotient, int orbit)
{
    return quotient->orbits[orbit].kind == TUTTI_NODE_RELAY;
}

static struct tutti_orbit_arc join_arcs(const struct tutti_orbit_graph *quotient,
                                        struct tutti_orbit_arc path,
                                        const struct tutti_orbit_arc *next)
{
    path.sends[path.send_count++] = (struct tutti_shifted_route){next->sends[0].route, path.offset};
    int end = tutti_orbit_graph_member(
        quotient, next->to, tutti_shifts_add(quotient->shifts, path.offset, next->offset));
    path.to = next->to;
    path.offset = quotient->holders[end].element;
    path.links += next->links;
    path.signature += next->signature;
    path.crosses_network |= next->crosses_network;
    return path;
}

/* A relay cannot add, so in a reduction it is no node of the tree, but part of an arc. Of the ways
 * between two ends, only those with the fewest sends are kept. */
struct relaying {
    const struct tutti_orbit_arcs *single; /* arcs of one send, sorted by `from` */
    int starts[TUTTI_QUOTIENT_MAX_ORBITS + 1];
    struct tutti_orbit_arcs *paths;
    int *reached; /* by holder: the last `round` that found a way there */
    int first_round, round;
};

static bool add_paths(struct relaying *r, struct tutti_orbit_arc path, int sends)
{
    const struct tutti_orbit_graph *quotient = r->paths->quotient;
    if (is_relay(quotient, path.to) == (path.send_count == sends))
        return true;
    if (path.send_count == sends) {
        int *reached = &r->reached[tutti_orbit_graph_member(quotient, path.to, path.offset)];
        if ((*reached >= r->first_round && *reached < r->round) ||
            r->paths->arc_count == TUTTI_QUOTIENT_MAX_PATHS)
            return true;
        *reached = r->round;
        return add_arc(r->paths, path);
    }
    for (int i = r->starts[path.to]; i < r->starts[path.to + 1]; i++) {
        const struct tutti_orbit_arc *next = &r->single->arcs[i];
        if (!(path.crosses_network && next->crosses_network) &&
            !add_paths(r, join_arcs(quotient, path, next), sends))
            return false;
    }
    return true;
}

static bool pass_through_relays(const struct tutti_orbit_arcs *single,
                                struct tutti_orbit_arcs *paths)
{
    const struct tutti_orbit_graph *quotient = single->quotient;
    struct relaying r = {.single = single, .paths = paths};
    r.reached = tutti_array_create(quotient->holder_count, sizeof *r.reached);
    for (int i = 0; i < single->arc_count; i++)
        r.starts[single->arcs[i].from + 1]++;
    for (int orbit = 0; orbit < quotient->orbit_count; orbit++)
        r.starts[orbit + 1] += r.starts[orbit];
    bool has_memory = r.reached != NULL;
    for (int from = 0; has_memory && from < quotient->orbit_count; from++) {
        r.first_round = r.reached[tutti_orbit_graph_member(quotient, from, 0)] = ++r.round;
        for (int sends = 1; sends <= TUTTI_MAX_ARC_SENDS && !is_relay(quotient, from); sends++) {
            r.round++;
            for (int i = r.starts[from]; has_memory && i < r.starts[from + 1]; i++)
                has_memory = add_paths(&r, single->arcs[i], sends);
        }
    }
    free(r.reached);
    return has_memory;
}

/* An arc into a node that some shifts leave in place has an image for each of those. */
static bool add_reversed(struct tutti_orbit_arcs *arcs, const struct tutti_orbit_arc *arc)
{
    const struct tutti_orbit_graph *quotient = arcs->quotient;
    const struct tutti_shifts *shifts = quotient->shifts;
    int first = tutti_orbit_graph_member(quotient, arc->to, 0);
    int end = quotient->orbits[arc->to].size < shifts->order ? shifts->order : 1;
    for (int element = 0; element < end; element++) {
        if (tutti_orbit_graph_member(quotient, arc->to, element) != first)
            continue;
        int shift = tutti_shifts_subtract(shifts, element, arc->offset);
        struct tutti_orbit_arc reversed = *arc;
        reversed.from = arc->to;
        reversed.to = arc->from;
        reversed.offset =
            quotient->holders[tutti_orbit_graph_member(quotient, arc->from, shift)].element;
        for (int i = 0; i < arc->send_count; i++)
            reversed.sends[i].element = tutti_shifts_add(shifts, arc->sends[i].element, shift);
        if (!add_arc(arcs, reversed))
            return false;
    }
    return true;
}

static bool reverse_arcs(struct tutti_orbit_arcs *arcs, int radix)
{
    struct tutti_orbit_arcs paths = {.quotient = arcs->quotient};
    bool has_memory = pass_through_relays(arcs, &paths);
    if (tutti_topology_has_node_kind(arcs->quotient->topology, TUTTI_NODE_RELAY))
        tutti_orbit_arcs_thin(&paths, radix);
    arcs->arc_count = 0;
    for (int i = 0; has_memory && i < paths.arc_count; i++)
        has_memory = add_reversed(arcs, &paths.arcs[i]);
    tutti_orbit_arcs_thin(arcs, TUTTI_RADIX_NONE);
    tutti_orbit_arcs_free(&paths);
    return has_memory;
}

static bool add_use(struct tutti_orbit_arcs *arcs, int orbit, int chunks)
{
    if (!TUTTI_RESERVE(arcs->uses, arcs->use_capacity, arcs->use_count + 1))
        return false;
    arcs->uses[arcs->use_count++] = (struct tutti_orbit_use){orbit, chunks};
    return true;
}

static bool add_link_uses(struct tutti_orbit_arcs *arcs, int link, int weight)
{
    const struct tutti_shifts *shifts = arcs->quotient->shifts;
    int orbit = shifts->resource_orbits[link];
    bool has_memory = add_use(arcs, orbit, weight);
    for (int i = shifts->share_start[orbit]; i < shifts->share_start[orbit + 1]; i++) {
        struct tutti_limit_share share = shifts->shares[i];
        int limit = shifts->resource_orbits[share.resource];
        if (shifts->orbits[limit].resource == share.resource)
            has_memory &= add_use(arcs, limit, weight * share.links);
    }
    return has_memory;
}

static enum tutti_status add_uses(struct tutti_orbit_arcs *arcs, const struct tutti_route *route,
                                  struct tutti_crossings *crossings, struct tutti_error *err)
{
    const struct tutti_shifts *shifts = arcs->quotient->shifts;
    const struct tutti_crossing *crossing;
    TUTTI_TRY(tutti_crossings_find(crossings, shifts, route, &crossing, err));
    bool has_memory = true;
    for (const int *link = route->resources; link <= route->resources + route->via_count; link++)
        if (!tutti_switch_tree_has_trunk(shifts->tree, &shifts->topology->links[*link]))
            has_memory &=
                add_link_uses(arcs, *link, shifts->orbits[shifts->resource_orbits[*link]].weight);
    for (int i = 0; crossing && i < crossing->load_count; i++)
        has_memory &= add_link_uses(arcs, crossing->loads[i].link, crossing->loads[i].images);
    return has_memory ? TUTTI_OK : tutti_fail_memory(err, "listing arcs");
}

/* Under unequal leaves, each distance across the network loads the trunks in its own way. */
static enum tutti_status list_classes(struct tutti_orbit_arcs *arcs,
                                      struct tutti_crossings *crossings, struct tutti_error *err)
{
    const struct tutti_orbit_graph *quotient = arcs->quotient;
    for (int first = 0, end; first < arcs->arc_count; first = end) {
        const struct tutti_orbit_arc *arc = &arcs->arcs[first];
        end = quotient->shifts->tree && arc->crosses_network
                  ? first + 1
                  : tutti_orbit_arcs_class_end(arcs, first);
        struct tutti_arc_class class = {arc->from, arc->to, first, end - first, arcs->use_count, 0};
        for (int i = 0; i < arc->send_count; i++)
            TUTTI_TRY(
                add_uses(arcs, &quotient->routes->routes[arc->sends[i].route], crossings, err));
        class.use_count = arcs->use_count - class.first_use;
        if (!TUTTI_RESERVE(arcs->classes, arcs->class_capacity, arcs->class_count + 1))
            return tutti_fail_memory(err, "listing arcs");
        arcs->classes[arcs->class_count++] = class;
        arcs->class_start[arc->from + 1]++;
    }
    for (int orbit = 0; orbit < quotient->orbit_count; orbit++)
        arcs->class_start[orbit + 1] += arcs->class_start[orbit];
    return TUTTI_OK;
}

bool tutti_orbit_arcs_list(struct tutti_orbit_arcs *arcs, const struct tutti_orbit_graph *quotient,
                           int radix, bool is_reduction)
{
    *arcs = (struct tutti_orbit_arcs){.quotient = quotient, .is_reduction = is_reduction};
    bool has_memory = add_routes(arcs);
    tutti_orbit_arcs_thin(arcs, radix);
    return has_memory && (!is_reduction || reverse_arcs(arcs, radix));
}

enum tutti_status tutti_orbit_arcs_init(struct tutti_orbit_arcs *arcs,
                                        const struct tutti_orbit_graph *quotient, int radix,
                                        bool is_reduction, struct tutti_error *err)
{
    if (!tutti_orbit_arcs_list(arcs, quotient, radix, is_reduction))
        return tutti_fail_memory(err, "listing arcs");
    struct tutti_crossings crossings = {0};
    enum tutti_status status = list_classes(arcs, &crossings, err);
    tutti_crossings_free(&crossings);
    return status;
}

void tutti_orbit_arcs_free(struct tutti_orbit_arcs *arcs)
{
    free(arcs->arcs);
    free(arcs->classes);
    free(arcs->uses);
}
