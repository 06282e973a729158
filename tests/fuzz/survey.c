/* The ranks' reports and the probes that arrived, read and joined as the runtime does.
 *
 * The input is a byte for the ranks and whether they have GPUs, a byte of host and of devices for
 * each rank, then the devices as they travel, and then two bytes for each arrival. */
#include <string.h>

#include "ir/json.h"
#include "support/array.h"
#include "tests/fuzz/fuzz.h"
#include "topologies/discover/survey.h"

enum { MOST_RANKS = 8, MOST_ARRIVALS = 256 };

static void join(const struct tutti_survey *survey, int step)
{
    struct tutti_error err = {""};
    struct tutti_topology *topology;
    int ranks[MOST_RANKS] = {0}, count = 0;
    for (int rank = survey->rank_count - 1; rank >= 0; rank -= step)
        ranks[count++] = rank;
    if (!fuzz_accepted(tutti_survey_topology(survey, ranks, count, &topology, &err), &err))
        return;
    fuzz_expect(topology->rank_count == count, "the topology has other ranks");
    for (int rank = 0; rank < count; rank++) {
        const struct tutti_surveyed_rank *own = &survey->ranks[ranks[rank]];
        const struct tutti_node *node = tutti_topology_rank(topology, rank);
        fuzz_expect(strcmp(node->host, survey->host_names[own->host]) == 0 &&
                        (!survey->has_gpus ||
                         strcmp(node->device, survey->devices[own->first_device].name) == 0),
                    "a rank is out of place");
    }
    fuzz_require(tutti_topology_save(topology, fuzz_output_file(), &err), &err);
    tutti_topology_release(topology);
}

static enum tutti_status read_survey(const uint8_t *data, const uint8_t *end,
                                     struct tutti_survey *survey, struct tutti_error *err)
{
    int ranks = 1 + *data % MOST_RANKS;
    TUTTI_TRY(tutti_survey_begin(survey, ranks, *data & MOST_RANKS, err));
    for (int rank = 0; rank < ranks; rank++) {
        int host = TUTTI_MIN(data[1 + rank] >> 4, survey->host_count);
        TUTTI_TRY(tutti_survey_add_rank(survey, rank, host, host % 2 ? "a/b" : "",
                                        data[1 + rank] & 15, err));
    }
    data += 1 + MOST_RANKS;
    size_t bytes = TUTTI_MIN(survey->device_count * sizeof *survey->devices, (size_t)(end - data));
    survey->devices = tutti_array_create(survey->device_count, sizeof *survey->devices);
    memcpy(survey->devices, data, bytes);
    TUTTI_TRY(tutti_survey_read(survey, err));

    struct tutti_arrival arrivals[MOST_ARRIVALS];
    bool targets[16 * MOST_RANKS], is_assumed;
    int count = 0;
    for (data += bytes; end - data >= 2 && count < MOST_ARRIVALS; data += 2)
        arrivals[count++] = (struct tutti_arrival){data[0], data[1]};
    if (tutti_survey_needs_probes(survey))
        tutti_survey_choose_targets(survey, 0, targets);
    return tutti_survey_find_networks(survey, arrivals, count, &is_assumed, err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct tutti_error err = {""};
    struct tutti_survey survey = {0};
    if (size > MOST_RANKS && fuzz_accepted(read_survey(data, data + size, &survey, &err), &err)) {
        join(&survey, 1);
        join(&survey, 2);
    }
    tutti_survey_clear(&survey);
    return 0;
}
