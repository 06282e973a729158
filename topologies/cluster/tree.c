/* The rates of the links in a tree of switches, of which Slurm's files state at most the ratios. */
#include <math.h>
#include <stdlib.h>

#include "topologies/cluster/cabling.h"

struct subtree {
    double gb_per_s; /* that can enter it from below */
    int parents, unrated_children;
    int first_uplink; /* a trunk, counted from 1; or 0 */
    bool has_hosts;
};

/* The GB/s for one unit of LinkSpeed, such that the fastest leaf carries all that the fastest host
 * sends. It is 0 unless the speeds differ: one figure for all is that of a cable, and says nothing
 * of how many join two switches. */
static double find_unit(const struct tutti_cabling *cabling)
{
    double leaf_speed = 0, gb_per_s = 0;
    for (int i = 0; i < cabling->port_count; i++) {
        leaf_speed = fmax(leaf_speed, cabling->switches[cabling->ports[i].to_switch].link_speed);
        gb_per_s = fmax(gb_per_s, cabling->ports[i].gb_per_s);
    }
    for (int i = 0; leaf_speed > 0 && i < cabling->switch_count; i++)
        if (cabling->switches[i].link_speed > 0 && cabling->switches[i].link_speed != leaf_speed) {
            tutti_wiring_add_note(cabling->wiring,
                                  "decided: LinkSpeed has no unit, so %g is taken for a host's %g "
                                  "GB/s (--oversubscribe R)",
                                  leaf_speed, gb_per_s);
            return gb_per_s / leaf_speed;
        }
    return 0;
}

static void rate_ports(struct tutti_cabling *cabling, double unit, struct subtree *subtrees)
{
    for (int i = 0; i < cabling->port_count; i++) {
        struct tutti_host_port *port = &cabling->ports[i];
        double stated = unit * cabling->switches[port->to_switch].link_speed;
        if (stated > 0)
            port->gb_per_s = fmin(port->gb_per_s, stated);
        subtrees[port->to_switch].gb_per_s += port->gb_per_s;
        subtrees[port->to_switch].has_hosts = true;
    }
}

/* Goes up from the leaves. `ready` has room for every switch. */
static void rate_trunks(struct tutti_cabling *cabling, double unit, double oversubscription,
                        struct subtree *subtrees, const int *next_uplinks, int *ready)
{
    int count = 0;
    for (int i = 0; i < cabling->switch_count; i++)
        if (subtrees[i].unrated_children == 0)
            ready[count++] = i;
    for (int done = 0; done < count; done++) {
        const struct subtree *lower = &subtrees[ready[done]];
        for (int at = lower->first_uplink; at; at = next_uplinks[at - 1]) {
            struct tutti_trunk *trunk = &cabling->trunks[at - 1];
            trunk->gb_per_s =
                oversubscription ? 0 : unit * cabling->switches[trunk->upper].link_speed;
            if (trunk->gb_per_s == 0)
                trunk->gb_per_s = lower->gb_per_s / lower->parents /
                                  (lower->has_hosts ? fmax(oversubscription, 1) : 1);
            subtrees[trunk->upper].gb_per_s += trunk->gb_per_s;
            if (--subtrees[trunk->upper].unrated_children == 0)
                ready[count++] = trunk->upper;
        }
    }
    for (int i = 0; i < cabling->switch_count; i++)
        if (subtrees[i].unrated_children > 0)
            tutti_wiring_refuse(cabling->wiring, "%s, or a switch below it, is its own child",
                                cabling->switches[i].name);
}

void tutti_cabling_rate_tree(struct tutti_cabling *cabling, double oversubscription)
{
    struct tutti_wiring *wiring = cabling->wiring;
    struct subtree *subtrees =
        tutti_wiring_allocate(wiring, cabling->switch_count, sizeof *subtrees);
    int *next_uplinks = tutti_wiring_allocate(wiring, cabling->trunk_count, sizeof(int));
    int *ready = tutti_wiring_allocate(wiring, cabling->switch_count, sizeof(int));
    if (subtrees && next_uplinks && ready) {
        for (int i = 0; i < cabling->trunk_count; i++) {
            struct subtree *lower = &subtrees[cabling->trunks[i].lower];
            next_uplinks[i] = lower->first_uplink;
            lower->first_uplink = i + 1;
            lower->parents++;
            subtrees[cabling->trunks[i].upper].unrated_children++;
        }
        double unit = find_unit(cabling);
        if (cabling->trunk_count && !unit && !oversubscription)
            tutti_wiring_add_note(
                wiring,
                "assumed: a switch's uplinks carry all that lies under it (--oversubscribe R)");
        rate_ports(cabling, unit, subtrees);
        rate_trunks(cabling, unit, oversubscription, subtrees, next_uplinks, ready);
    }
    free(subtrees);
    free(next_uplinks);
    free(ready);
}
