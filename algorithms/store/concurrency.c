#include "algorithms/store/concurrency.h"

#include "ir/maxima.h"
#include "support/json.h"

#define KEY "concurrency"

/* A provenance is free-form, so what does not fit means nothing. */
struct tutti_concurrency tutti_concurrency_of(const struct tutti_algorithm *algorithm)
{
    const json_t *json = json_object_get(algorithm->provenance, KEY);
    json_int_t groups = json_integer_value(json_object_get(json, "groups"));
    double slowdown = json_number_value(json_object_get(json, "slowdown"));
    if (groups < 1 || groups > TUTTI_MAX_RANKS || slowdown < 1 || slowdown > TUTTI_MAX_GB_PER_S)
        return (struct tutti_concurrency){.slowdown = 1};
    return (struct tutti_concurrency){(int)groups, slowdown,
                                      json_number_value(json_object_get(json, "bound_gb_per_s"))};
}

enum tutti_status tutti_concurrency_record(struct tutti_algorithm *algorithm,
                                           struct tutti_concurrency concurrency,
                                           struct tutti_error *err)
{
    json_decref(algorithm->provenance);
    algorithm->provenance =
        json_pack("{s{si sf sf}}", KEY, "groups", concurrency.groups, "slowdown",
                  concurrency.slowdown, "bound_gb_per_s", concurrency.bound_gb_per_s);
    return algorithm->provenance ? TUTTI_OK : tutti_fail_memory(err, "describing an algorithm");
}

enum tutti_status tutti_concurrent_cost(const struct tutti_algorithm *algorithm,
                                        struct tutti_cost *cost, struct tutti_error *err)
{
    TUTTI_TRY(tutti_algorithm_cost(algorithm, cost, err));
    cost->round_us_per_byte *= tutti_concurrency_of(algorithm).slowdown;
    return TUTTI_OK;
}
