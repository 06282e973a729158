/* What one algorithm puts on each link and limit. */
#include <inttypes.h>
#include <math.h>

#include "support/array.h"
#include "synth/show/views.h"

static int compare_shares(const void *a, const void *b, void *share)
{
    int left = *(const int *)a, right = *(const int *)b;
    double difference = ((const double *)share)[right] - ((const double *)share)[left];
    return difference > 0 ? 1 : difference < 0 ? -1 : left - right;
}

enum tutti_status tutti_usage_measure(const struct tutti_algorithm *algorithm,
                                      struct tutti_usage *usage, struct tutti_error *err)
{
    const struct tutti_topology *topology = algorithm->topology;
    int count = tutti_resource_count(topology);
    *usage = (struct tutti_usage){topology, tutti_array_create(count, sizeof *usage->chunks),
                                  tutti_array_create(count, sizeof *usage->share),
                                  tutti_array_create(count, sizeof *usage->order), algorithm};
    if (!usage->chunks || !usage->share || !usage->order) {
        tutti_usage_free(usage);
        return tutti_fail_memory(err, "counting the load of links");
    }
    tutti_algorithm_add_load(algorithm, usage->chunks);
    double longest = 0;
    for (int i = 0; i < count; i++) {
        usage->share[i] = (double)usage->chunks[i] / (double)tutti_resource_kb_per_s(topology, i);
        usage->order[i] = i;
        longest = fmax(longest, usage->share[i]);
    }
    for (int i = 0; longest > 0 && i < count; i++)
        usage->share[i] /= longest;
    qsort_r(usage->order, count, sizeof *usage->order, compare_shares, usage->share);
    return TUTTI_OK;
}

struct tutti_short_text tutti_usage_amount(const struct tutti_usage *usage, int resource)
{
    struct tutti_short_text amount;
    if (usage->algorithm->list)
        return tutti_size_format((double)usage->chunks[resource] / usage->algorithm->chunks);
    snprintf(amount.text, sizeof amount.text, "%" PRId64, usage->chunks[resource]);
    return amount;
}

const char *tutti_usage_unit(const struct tutti_usage *usage)
{
    return usage->algorithm->list ? "bytes" : "chunks";
}

void tutti_usage_free(struct tutti_usage *usage)
{
    free(usage->chunks);
    free(usage->share);
    free(usage->order);
    *usage = (struct tutti_usage){0};
}
