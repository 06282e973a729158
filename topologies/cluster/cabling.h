/* A cluster's network as its operators' files give it: hosts by name, switches, and the cables
 * between them. It says nothing of what is inside a host. Failures are kept in its wiring. */
#ifndef TUTTI_TOPOLOGIES_CLUSTER_CABLING_H
#define TUTTI_TOPOLOGIES_CLUSTER_CABLING_H

#include "support/counters.h"
#include "topologies/shape/host_names.h"
#include "topologies/wiring.h"

#define TUTTI_MAX_SWITCHES (1 << 14)
#define TUTTI_MAX_CABLES (1 << 20)
#define TUTTI_DEVICE_NAME_BYTES 32

struct tutti_cabled_host {
    char name[TUTTI_HOST_NAME_BYTES];
    int block;                 /* Slurm's, counted from 1; or 0 */
    int first_port, last_port; /* or TUTTI_NONE */
};

/* Where a cable enters a host. In Slurm's files it stands for all NICs that go to that switch. */
struct tutti_host_port {
    int host, next;         /* the host's next port, or TUTTI_NONE */
    int to_switch, to_port; /* one of them is TUTTI_NONE */
    char device[TUTTI_DEVICE_NAME_BYTES];
    bool is_device_guessed;
    double gb_per_s; /* 0 if it is not stated */
};

struct tutti_cabled_switch {
    char name[96];
    double link_speed; /* of the links to its children, in Slurm's arbitrary unit; or 0 */
};

/* The cables between two switches. */
struct tutti_trunk {
    int lower, upper;
    double gb_per_s;
};

/* Start from zeros and `wiring`. */
struct tutti_cabling {
    struct tutti_wiring *wiring;
    bool lists_nics; /* and their rates; otherwise the switches form a tree */
    struct tutti_cabled_host *hosts;
    struct tutti_host_port *ports;
    struct tutti_cabled_switch *switches;
    struct tutti_trunk *trunks;
    int host_count, port_count, switch_count, trunk_count;
    size_t host_capacity, port_capacity, switch_capacity, trunk_capacity;
    struct tutti_counters host_numbers;
};

void tutti_cabling_release(struct tutti_cabling *cabling);

/* The counter for a name in any case, which starts at 0; or NULL after any failure. */
uint32_t *tutti_cabling_counter(struct tutti_cabling *cabling, struct tutti_counters *counters,
                                const char *name, size_t length);

/* These return a position, or TUTTI_NONE after any failure. A host is added only once. */
int tutti_cabling_add_host(struct tutti_cabling *cabling, const char *name);
int tutti_cabling_add_switch(struct tutti_cabling *cabling, const char *name);
int tutti_cabling_add_port(struct tutti_cabling *cabling, struct tutti_host_port port);
void tutti_cabling_add_trunk(struct tutti_cabling *cabling, struct tutti_trunk trunk);
/* By its name, or else by the part before the first dot; or TUTTI_NONE. */
int tutti_cabling_find_host(struct tutti_cabling *cabling, const char *name);

/* slurm.c and ibnetdiscover.c. The readers change the text. */
bool tutti_is_slurm_topology(const char *text);
void tutti_cabling_read_slurm(struct tutti_cabling *cabling, char *text);
bool tutti_is_ibnetdiscover(const char *text);
void tutti_cabling_read_ibnetdiscover(struct tutti_cabling *cabling, char *text);

/* tree.c. Given what each port could carry, works out the rates of a tree's links.
 * `oversubscription` is 0 if the user gave none. */
void tutti_cabling_rate_tree(struct tutti_cabling *cabling, double oversubscription);

/* switches.c. Adds to the wiring the switches in use and those between them, with their trunks, and
 * gives each one's node, or TUTTI_NONE. */
void tutti_cabling_wire_switches(struct tutti_cabling *cabling, const bool *is_used, int *nodes);

#endif
