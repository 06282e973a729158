/* What is known of a job's machine, and the steps that find it. This folder's files share it. */
#ifndef TUTTI_RUNTIME_WIRING_FINDINGS_H
#define TUTTI_RUNTIME_WIRING_FINDINGS_H

#include "runtime/comm/comm.h"
#include "topologies/discover/survey.h"

/* It does not change once it is complete, and a communicator's splits share it. */
struct tutti_findings {
    atomic_int references;
    int member_count;
    /* A rank keeps its machine and its local rank in every split. */
    struct tutti_placed_rank {
        uint64_t machine;
        int local_rank;
        int place; /* its rank in `named` or in `survey` */
    } * members;
    struct tutti_topology *named; /* by TUTTI_TOPOLOGY, or NULL */
    char *dead_nics;              /* the nodes to take out of that, with commas; or NULL */
    struct tutti_survey survey;   /* where none is named */
};

/* Rank 0 gives each kind of warning once in a process. */
void tutti_findings_warn(const struct tutti_comm *comm, atomic_flag *given, const char *format, ...)
    TUTTI_PRINTF(3);

/* The rest are collective over the endpoints. */

/* Reads TUTTI_TOPOLOGY and places the members in it. It leaves no topology if they do not fit. */
enum tutti_status tutti_findings_read_named(struct tutti_comm *comm,
                                            struct tutti_findings *findings,
                                            struct tutti_error *err);
enum tutti_status tutti_findings_check_named_nics(struct tutti_comm *comm,
                                                  struct tutti_findings *findings,
                                                  struct tutti_error *err);

/* Gathers the ranks' reports and probes their NICs. It leaves the survey empty if there is nothing
 * to find. `is_cut_off` gets a list by the survey's NICs, for the caller to free; it may be NULL.
 */
enum tutti_status tutti_comm_survey(struct tutti_comm *comm, bool with_gpus,
                                    struct tutti_survey *survey, bool **is_cut_off,
                                    struct tutti_error *err);

#endif
