/* Collecting and checking the ranks' reports. */
#include "topologies/discover/survey.h"

#include <stdio.h>
#include <string.h>

#include "support/array.h"
#include "support/text.h"

#define MOST_DEVICES_OF_RANK (1 + 2 * TUTTI_MAX_HOST_NICS)

enum tutti_status tutti_survey_begin(struct tutti_survey *survey, int rank_count, bool has_gpus,
                                     struct tutti_error *err)
{
    survey->rank_count = rank_count;
    survey->has_gpus = has_gpus;
    survey->ranks = tutti_array_create(rank_count + 1, sizeof *survey->ranks);
    survey->host_names = tutti_array_create(rank_count, sizeof *survey->host_names);
    return survey->ranks && survey->host_names ? TUTTI_OK
                                               : tutti_fail_memory(err, "listing the hosts");
}

/* Containers and network namespaces often have the same name, and nodes need different ones. */
static void name_host(struct tutti_survey *survey, int host, const char *given)
{
    char *name = survey->host_names[host];
    int length = sprintf(name, "%.63s", *given ? given : "unnamed");
    tutti_text_make_printable(name);
    for (char *at = name; (at = strpbrk(at, "/~"));)
        *at = '-';
    for (int other = 0; other < host; other++)
        if (strcmp(survey->host_names[other], name) == 0)
            sprintf(name + length, "~%d", host);
}

enum tutti_status tutti_survey_add_rank(struct tutti_survey *survey, int rank, int host,
                                        const char *host_name, int device_count,
                                        struct tutti_error *err)
{
    struct tutti_surveyed_rank *own = &survey->ranks[rank];
    int previous = host == survey->host_count ? TUTTI_NONE : rank - 1;
    while (previous >= 0 && survey->ranks[previous].host != host)
        previous--;
    own->host = host;
    own->position = previous < 0 ? 0 : survey->ranks[previous].position + 1;
    if (device_count < survey->has_gpus ||
        device_count > (own->position ? survey->has_gpus : MOST_DEVICES_OF_RANK))
        return tutti_fail(err, TUTTI_ERR_INPUT, "rank %d reports %d devices", rank, device_count);
    if (previous < 0)
        name_host(survey, survey->host_count++, host_name);
    own[1].first_device = survey->device_count += device_count;
    return TUTTI_OK;
}

static enum tutti_status check_report(const struct tutti_survey *survey, int rank,
                                      struct tutti_error *err)
{
    const struct tutti_surveyed_rank *own = &survey->ranks[rank];
    for (int i = own->first_device; i < own[1].first_device; i++) {
        TUTTI_TRY(tutti_found_device_check(&survey->devices[i], err));
        if ((survey->devices[i].kind == TUTTI_FOUND_GPU) !=
            (survey->has_gpus && i == own->first_device))
            return tutti_fail(err, TUTTI_ERR_INPUT, "its GPU is missing or out of place");
    }
    return TUTTI_OK;
}

/* Lists the NICs of one kind, and returns whether every host has some. */
static bool list_nics(struct tutti_survey *survey, enum tutti_found_kind kind)
{
    int hosts = 0;
    survey->nic_kind = kind;
    survey->nic_count = 0;
    for (const struct tutti_surveyed_rank *rank = survey->ranks;
         rank < survey->ranks + survey->rank_count; rank++) {
        int before = survey->nic_count;
        for (int i = rank->first_device; i < rank[1].first_device; i++)
            if (survey->devices[i].kind == (int)kind)
                survey->nics[survey->nic_count++] =
                    (struct tutti_surveyed_nic){i, rank->host, TUTTI_NONE};
        hosts += survey->nic_count > before;
    }
    return hosts == survey->host_count;
}

enum tutti_status tutti_survey_read(struct tutti_survey *survey, struct tutti_error *err)
{
    for (int rank = 0; rank < survey->rank_count; rank++) {
        if (check_report(survey, rank, err) == TUTTI_OK)
            continue;
        tutti_error_prefix(err, "the report of rank %d", rank);
        return TUTTI_ERR_INPUT;
    }
    survey->nics = tutti_array_create(survey->device_count, sizeof *survey->nics);
    if (!survey->nics)
        return tutti_fail_memory(err, "listing the NICs");
    /* In the transports' order of preference. */
    if (!list_nics(survey, TUTTI_FOUND_INFINIBAND) && !list_nics(survey, TUTTI_FOUND_ROCE))
        list_nics(survey, TUTTI_FOUND_INTERFACE);
    return TUTTI_OK;
}

void tutti_survey_clear(struct tutti_survey *survey)
{
    free(survey->ranks);
    free(survey->host_names);
    free(survey->devices);
    free(survey->nics);
    *survey = (struct tutti_survey){0};
}
