#include "runtime/select/classics.h"

#include "algorithms/invariant/classics.h"
#include "ir/maxima.h"
#include "ir/verify.h"
#include "runtime/lower/sums.h"
#include "runtime/select/large_classics.h"
#include "runtime/select/machine.h"
#include "runtime/select/policy.h"

static bool can_list_routes(const struct tutti_selector *selector)
{
    return (int64_t)selector->rank_set.ranks * (selector->rank_set.ranks - 1) <= TUTTI_MAX_ROUTES;
}

bool tutti_selector_affords_classic(const struct tutti_selector *selector,
                                    const struct tutti_engine *classic,
                                    const struct tutti_signature *call,
                                    const struct tutti_sum_tree *sum_tree)
{
    const struct tutti_rank_set *rank_set = &selector->rank_set;
    bool on_gpus = selector->device == TUTTI_DEVICE_CUDA;
    if (sum_tree && selector->layout)
        return classic == &tutti_engine_direct;
    if (selector->layout)
        return tutti_large_classic_exists(selector->layout, classic, call->kind);
    /* A connection between host buffers is not tied to one NIC, so rails would only add
     * connections. */
    if (classic->follows_rails)
        return on_gpus && !sum_tree;
    if (rank_set->ranks <= TUTTI_SELECT_FEW_RANKS)
        return true;
    if (sum_tree)
        return tutti_classic_follows_any_tree(classic);
    if (tutti_collective_is_flow(call->kind))
        return classic->scales_for_flows;
    /* The two that follow rails take the place of these, so that no more are built. */
    if (classic->has_rail_form)
        return !on_gpus || !tutti_rank_set_spans_hosts(rank_set);
    return classic->scales;
}

static enum tutti_status build_on_routes(struct tutti_selector *selector,
                                         const struct tutti_engine *classic,
                                         const struct tutti_signature *call,
                                         const struct tutti_sum_tree *sum_tree,
                                         struct tutti_algorithm **out, struct tutti_error *err)
{
    if (!can_list_routes(selector))
        return tutti_fail(err, TUTTI_ERR_UNSUPPORTED,
                          "it has no form for this many ranks; leave the choice to the runtime");
    if (!selector->routes)
        TUTTI_TRY(
            tutti_rank_set_routes(&selector->rank_set, selector->device, &selector->routes, err));
    struct tutti_problem problem = {selector->routes, call->kind, .root = call->root};
    return sum_tree ? tutti_classic_build_under(classic, &problem, sum_tree, NULL, out, err)
                    : classic->build_fixed(&problem, NULL, out, err);
}

enum tutti_status tutti_selector_build_classic(struct tutti_selector *selector,
                                               const struct tutti_engine *classic,
                                               const struct tutti_signature *call,
                                               const struct tutti_sum_tree *sum_tree,
                                               struct tutti_error *err)
{
    struct tutti_algorithm *algorithm;
    struct tutti_entry *entry;
    struct tutti_lowered_copies copies = {0};
    bool is_large_sum = selector->layout && sum_tree && classic == &tutti_engine_direct;
    /* Halving and doubling moves about as much over as many levels, and so stands in for it. */
    bool is_sum_tree = is_large_sum && call->kind != TUTTI_REDUCE;
    if (is_sum_tree || (selector->layout && !sum_tree &&
                        tutti_large_classic_exists(selector->layout, classic, call->kind)))
        TUTTI_TRY(tutti_large_classic_build(selector->layout,
                                            is_sum_tree ? &tutti_engine_halving_doubling : classic,
                                            call->kind, call->root, &algorithm, &copies, err));
    else if (is_large_sum)
        TUTTI_TRY(
            tutti_large_reduce_build(selector->layout, sum_tree, call->root, &algorithm, err));
    else
        TUTTI_TRY(build_on_routes(selector, classic, call, sum_tree, &algorithm, err));
    enum tutti_status status = tutti_algorithm_rename(algorithm, err, "%s", classic->name);
    if (status == TUTTI_OK)
        status = tutti_algorithm_verify(algorithm, err);
    if (status != TUTTI_OK) {
        tutti_algorithm_destroy(algorithm);
        return status;
    }
    TUTTI_TRY(tutti_entry_create(algorithm, NULL, &entry, err));
    if (selector->device == TUTTI_DEVICE_CUDA)
        status = tutti_rank_set_charge_peers(&selector->rank_set, algorithm, &entry->cost, err);
    struct tutti_host_work host_work = {0};
    if (selector->cores)
        status = tutti_host_work_measure(algorithm, &host_work, err);
    if (status == TUTTI_OK)
        status = tutti_selector_add_candidate(selector, entry, TUTTI_ORIGIN_CLASSIC, err);
    if (status == TUTTI_OK) {
        selector->candidates->host_work = host_work;
        selector->candidates->copies = copies;
        selector->candidates->is_sum_tree = is_sum_tree;
    }
    tutti_entry_release(entry);
    return status;
}

enum tutti_status tutti_selector_lower(const struct tutti_selector *selector,
                                       const struct tutti_select_candidate *candidate,
                                       struct tutti_lowering lowering, int endpoint,
                                       struct tutti_program **out, struct tutti_error *err)
{
    const struct tutti_entry *entry = candidate->entry;
    lowering.copies = candidate->copies;
    return candidate->is_sum_tree ? tutti_lower_sums(selector->sum_tree, entry->collective,
                                                     endpoint, lowering.frame_bytes, out, err)
                                  : tutti_lower(entry->algorithm, &lowering, endpoint, out, err);
}
