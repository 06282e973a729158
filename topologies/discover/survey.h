/* A survey is the reports of all a job's ranks. Every rank holds the same one, and all that is
 * decided here depends on nothing else, so all ranks reach the same topology. */
#ifndef TUTTI_TOPOLOGIES_DISCOVER_SURVEY_H
#define TUTTI_TOPOLOGIES_DISCOVER_SURVEY_H

#include "ir/topology.h"
#include "topologies/discover/device.h"

#define TUTTI_SURVEY_NAME_BYTES 80

/* A probe from one device that arrived on another. */
struct tutti_arrival {
    int32_t from, to;
};

struct tutti_survey {
    int rank_count, host_count, device_count;
    bool has_gpus;
    struct tutti_surveyed_rank {
        int host;         /* hosts are numbered in the order of their first ranks */
        int position;     /* among its host's ranks */
        int first_device; /* its GPU if it has one, and then the NICs that it reported */
    } * ranks;            /* and one more, for the end of the devices */
    char (*host_names)[TUTTI_SURVEY_NAME_BYTES];
    struct tutti_found_device *devices;

    /* Set by tutti_survey_read. */
    enum tutti_found_kind nic_kind; /* the best that every host has */
    int nic_count;
    struct tutti_surveyed_nic {
        int device, host;
        int network; /* NICs with equal numbers reach each other; TUTTI_NONE for one left out */
    } * nics;        /* of that kind, host by host */
};

/* Start from zeros. */
enum tutti_status tutti_survey_begin(struct tutti_survey *survey, int rank_count, bool has_gpus,
                                     struct tutti_error *err);
/* Adds the ranks in order. `host` is one that has been given before, or the next number. */
enum tutti_status tutti_survey_add_rank(struct tutti_survey *survey, int rank, int host,
                                        const char *host_name, int device_count,
                                        struct tutti_error *err);
/* After the caller has set `devices`, which the survey frees. TUTTI_ERR_INPUT for a report that
 * discovery cannot have made. */
enum tutti_status tutti_survey_read(struct tutti_survey *survey, struct tutti_error *err);
void tutti_survey_clear(struct tutti_survey *survey);

static inline const struct tutti_found_nic *tutti_survey_nic(const struct tutti_survey *survey,
                                                             int nic)
{
    return &survey->devices[survey->nics[nic].device].nic;
}

/* Networks. A NIC is known by its position in `nics`. */

/* Whether probing could tell anything: some host has a choice of NICs, and all have addresses. */
bool tutti_survey_needs_probes(const struct tutti_survey *survey);
/* Marks the NICs that one should probe, which in a large job are a sample. They probe it too. */
void tutti_survey_choose_targets(const struct tutti_survey *survey, int nic, bool *targets);
/* Sets each NIC's network from the probes that arrived, which it sorts. `*is_assumed` says that
 * they did not join the hosts, so that the networks are those that are taken without probing. */
enum tutti_status tutti_survey_find_networks(struct tutti_survey *survey,
                                             struct tutti_arrival *arrivals, int count,
                                             bool *is_assumed, struct tutti_error *err);

/* The topology whose rank i is the survey's `ranks[i]`. It is refused with TUTTI_ERR_INPUT if
 * nothing joins them, with TUTTI_ERR_UNSUPPORTED if they share a GPU, and with TUTTI_ERR_SYSTEM if
 * nothing was found of one. */
enum tutti_status tutti_survey_topology(const struct tutti_survey *survey, const int *ranks,
                                        int count, struct tutti_topology **out,
                                        struct tutti_error *err);

#endif
