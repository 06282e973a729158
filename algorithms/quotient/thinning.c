/* Chooses the few arcs that trees may use. */
#include "algorithms/quotient/arcs.h"
#include "support/array.h"

/* The least radix that writes the numbers below `order` in as few digits as `most` does. */
static int even_radix(int order, int most)
{
    int digits = 0, radix = 2;
    for (int64_t reach = 1; reach < order; reach *= most)
        digits++;
    for (;; radix++) {
        int64_t reach = 1;
        for (int i = 0; i < digits; i++)
            reach *= radix;
        if (reach >= order)
            return radix;
    }
}

static int count_digits(int number, int radix)
{
    int count = 0;
    for (; number > 0; number /= radix)
        count += number % radix != 0;
    return count;
}

static void set_digits(struct tutti_orbit_arcs *arcs, int radix)
{
    const struct tutti_shifts *shifts = arcs->quotient->shifts;
    for (int i = 0; i < arcs->arc_count; i++)
        arcs->arcs[i].digits = 0;
    for (int axis = shifts->axis_count - 1, stride = 1; axis >= 0; axis--) {
        int order = shifts->orders[axis];
        int base = even_radix(order, radix ? radix : TUTTI_RADIX_BY_AXIS);
        for (int i = 0; i < arcs->arc_count; i++)
            arcs->arcs[i].digits += count_digits(arcs->arcs[i].offset / stride % order, base);
        stride *= order;
    }
}

static int compare_arcs(const void *left, const void *right)
{
    const struct tutti_orbit_arc *a = left, *b = right;
    if (a->from != b->from || a->to != b->to)
        return a->from != b->from ? a->from - b->from : a->to - b->to;
    if (a->links != b->links)
        return a->links - b->links;
    if (a->signature != b->signature)
        return a->signature < b->signature ? -1 : 1;
    if (a->digits != b->digits || a->offset != b->offset)
        return a->digits != b->digits ? a->digits - b->digits : a->offset - b->offset;
    /* No two arcs tie, so every qsort gives the same order. */
    for (int i = 0; i < TUTTI_MAX_ARC_SENDS; i++)
        if (a->sends[i].route != b->sends[i].route)
            return a->sends[i].route - b->sends[i].route;
    return a->sends[0].element - b->sends[0].element;
}

int tutti_orbit_arcs_class_end(const struct tutti_orbit_arcs *arcs, int first)
{
    const struct tutti_orbit_arc *all = arcs->arcs;
    int end = first + 1;
    while (end < arcs->arc_count && all[end].from == all[first].from &&
           all[end].to == all[first].to && all[end].signature == all[first].signature)
        end++;
    return end;
}

/* What the arcs from one orbit have in common. */
struct departures {
    int from, orbits_reached, classes;
    int rail_links; /* of the shortest arc across the network to the same orbit, or 0 */
};

static struct departures describe_departures(const struct tutti_orbit_arcs *arcs, int first)
{
    struct departures departures = {.from = arcs->arcs[first].from};
    for (int i = first; i < arcs->arc_count && arcs->arcs[i].from == departures.from; i++) {
        const struct tutti_orbit_arc *arc = &arcs->arcs[i];
        departures.orbits_reached += i == first || arc[-1].to != arc->to;
        departures.classes += i == first || arc[-1].signature != arc->signature;
        if (arc->crosses_network && arc->to == arc->from && !departures.rail_links)
            departures.rail_links = arc->links;
    }
    return departures;
}

/* Across the network a rank keeps to its rail, unless another orbit is nearer. Where it reaches
 * many orbits without the network, as in a rack, their numbers are taken as offsets. */
static bool is_class_needed(const struct tutti_orbit_graph *quotient,
                            const struct departures *departures, const struct tutti_orbit_arc *arc)
{
    if (departures->classes > TUTTI_QUOTIENT_FEW_CLASSES && arc->digits > 1)
        return false;
    if (arc->to == arc->from || quotient->orbits[arc->to].kind != quotient->orbits[arc->from].kind)
        return true;
    if (arc->crosses_network)
        return !departures->rail_links || arc->links < departures->rail_links;
    int orbits = quotient->orbit_count;
    return departures->orbits_reached <= TUTTI_QUOTIENT_FEW_ARCS ||
           count_digits((arc->to - arc->from + orbits) % orbits,
                        even_radix(orbits, TUTTI_QUOTIENT_RADIX)) == 1;
}

void tutti_orbit_arcs_thin(struct tutti_orbit_arcs *arcs, int radix)
{
    const struct tutti_orbit_graph *quotient = arcs->quotient;
    if (arcs->arc_count == 0)
        return;
    set_digits(arcs, radix);
    qsort(arcs->arcs, arcs->arc_count, sizeof *arcs->arcs, compare_arcs);
    struct departures departures = {.from = TUTTI_NONE};
    int kept = 0;
    for (int first = 0, end; first < arcs->arc_count; first = end) {
        struct tutti_orbit_arc best = arcs->arcs[first];
        end = tutti_orbit_arcs_class_end(arcs, first);
        if (departures.from != best.from)
            departures = describe_departures(arcs, first);
        if (radix != TUTTI_RADIX_NONE && !is_class_needed(quotient, &departures, &best))
            continue;
        /* An aggregator that shifts leave in place is the one peer of all that it serves. */
        const struct tutti_holder_orbit *from = &quotient->orbits[best.from];
        bool keeps_all =
            radix == TUTTI_RADIX_NONE ||
            (end - first <= TUTTI_QUOTIENT_FEW_ARCS &&
             departures.classes <= TUTTI_QUOTIENT_FEW_CLASSES) ||
            (from->kind == TUTTI_NODE_AGGREGATOR && from->size < quotient->shifts->order);
        for (int i = first, offset = TUTTI_NONE; i < end; i++) {
            struct tutti_orbit_arc arc = arcs->arcs[i];
            if (arc.offset != offset && (keeps_all || arc.digits <= TUTTI_MAX(best.digits, 1)))
                arcs->arcs[kept++] = arc;
            offset = arc.offset;
        }
    }
    arcs->arc_count = kept;
}
