/* Which rank of a named topology each of a job's ranks is. The job may have only some of them. */
#ifndef TUTTI_RUNTIME_WIRING_PLACEMENT_H
#define TUTTI_RUNTIME_WIRING_PLACEMENT_H

#include "ir/topology.h"
#include "runtime/executor.h"

/* Before any split. */
struct tutti_job_ranks {
    const struct tutti_identity *identities;
    int count;
    bool is_emulated;
};

/* The job's hosts, if the topology describes only one of them; or else 0. */
int tutti_job_copies_needed(const struct tutti_job_ranks *job,
                            const struct tutti_topology *topology);

/* TUTTI_ERR_INPUT says why they do not fit. */
enum tutti_status tutti_job_place(const struct tutti_job_ranks *job,
                                  const struct tutti_topology *topology, int *places,
                                  struct tutti_error *err);

#endif
