#include "runtime/socket/paths.h"

#include <string.h>

#include "runtime/socket/interface.h"

int tutti_addresses_count(const struct tutti_addresses *addresses)
{
    int count = 0;
    while (count < TUTTI_MOST_ADDRESSES && addresses->at[count].family)
        count++;
    return count;
}

bool tutti_addresses_match(const struct tutti_address *a, const struct tutti_address *b)
{
    return a->family == b->family && memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

bool tutti_socket_paths_match(const struct tutti_socket_path *a, const struct tutti_socket_path *b)
{
    return tutti_addresses_match(&a->from, &b->from) && tutti_addresses_match(&a->to, &b->to);
}

/* The kernel keeps the route to a subnet whose link is down, so it never tries a router. */
static bool is_behind_dead_link(const struct tutti_interfaces *interfaces,
                                const struct tutti_address *address)
{
    bool is_dead = false;
    for (int i = 0; i < interfaces->count; i++) {
        if (!tutti_interface_is_on_link(&interfaces->at[i], address))
            continue;
        if (interfaces->at[i].is_up)
            return false;
        is_dead = true;
    }
    return is_dead;
}

/* Adds the paths from those own addresses that share a subnet with `to`, or else from all. Starting
 * at `first` pairs the second NIC with the second where all are in one subnet. */
static int add_paths(const struct tutti_interfaces *interfaces, const struct tutti_addresses *own,
                     int first, const struct tutti_address *to, struct tutti_socket_path *paths)
{
    int count = 0, own_count = tutti_addresses_count(own);
    for (int routed = 0; routed < 2 && count == 0; routed++)
        for (int i = 0; i < own_count; i++) {
            const struct tutti_address *from = &own->at[(first + i) % own_count];
            const struct tutti_interface *interface = tutti_interfaces_find(interfaces, from);
            if (routed || (interface && tutti_interface_is_on_link(interface, to)))
                paths[count++] = (struct tutti_socket_path){*from, *to};
        }
    return count;
}

int tutti_socket_paths_list(const struct tutti_interfaces *interfaces,
                            const struct tutti_addresses *own, const struct tutti_addresses *theirs,
                            struct tutti_socket_path paths[TUTTI_MOST_PATHS])
{
    int count = 0;
    bool is_same_host = tutti_interfaces_find(interfaces, &theirs->at[0]);
    for (int i = 0; !is_same_host && i < tutti_addresses_count(theirs); i++) {
        const struct tutti_address *to = &theirs->at[i];
        /* Every host may have the same address on some interface, as for its service processor. */
        if (!tutti_interfaces_find(interfaces, to) && !is_behind_dead_link(interfaces, to))
            count += add_paths(interfaces, own, i, to, paths + count);
    }
    if (count == 0)
        paths[count++] = (struct tutti_socket_path){own->at[0], theirs->at[0]};
    return count;
}
