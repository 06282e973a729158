/* Pruning every classic on every subnetwork can take seconds. The forms that gain the lead by it
 * are nearly always close to the lead without it, so the quick search prunes only the closest. */
#include "algorithms/search/quick_pruning.h"

#include <math.h>

#include "algorithms/classics/pruning.h"
#include "algorithms/policy.h"
#include "algorithms/search/quick_policy.h"
#include "support/array.h"

struct contender {
    const struct tutti_engine *classic;
    struct tutti_problem problem;
    double slowdown; /* against the pool's fastest, at the size where that is least */
};

struct ranking {
    const struct tutti_quick_pruning *pruning;
    const struct tutti_cost_model *model;
    struct tutti_problem problem; /* on the routes of the form at hand */
    double least_us[TUTTI_QUICK_OCTAVES + 1];
    struct contender next, closest[TUTTI_QUICK_PRUNED_FORMS + 1];
    int count;
};

static const struct tutti_subnetworks no_subnetworks;

static enum tutti_status rank_form(void *context, const struct tutti_engine *classic,
                                   struct tutti_algorithm *form, bool is_on_subnetwork,
                                   struct tutti_error *err)
{
    (void)is_on_subnetwork;
    struct ranking *ranking = context;
    struct tutti_cost cost;
    enum tutti_status status = tutti_algorithm_cost(form, &cost, err);
    tutti_algorithm_destroy(form);
    TUTTI_TRY(status);
    for (int octave = 0; octave <= ranking->pruning->octaves; octave++) {
        double slowdown = tutti_cost_predict_us(&cost, ranking->model, ldexp(1, octave)) /
                          ranking->least_us[octave];
        if (slowdown < ranking->next.slowdown)
            ranking->next = (struct contender){classic, ranking->problem, slowdown};
    }
    return TUTTI_OK;
}

/* Its forms on the subnetworks are often alike, so a classic enters only with the closest. */
static enum tutti_status rank_classic(const struct tutti_search *search,
                                      const struct tutti_engine *classic, struct ranking *ranking,
                                      struct tutti_error *err)
{
    ranking->next = (struct contender){.slowdown = TUTTI_SEARCH_MAX_SLOWDOWN_FOR_PRUNING};
    for (int i = 0; i <= search->subnetworks.count; i++) {
        ranking->problem.routes = i ? search->subnetworks.routes[i - 1] : search->problem.routes;
        TUTTI_TRY(tutti_search_skip_if_unable(
            tutti_classic_build_forms(classic, &ranking->problem, &no_subnetworks, search->budget,
                                      (struct tutti_form_taker){rank_form, ranking}, err)));
    }
    if (!ranking->next.classic)
        return TUTTI_OK;
    int at = ranking->count;
    for (; at > 0 && ranking->closest[at - 1].slowdown > ranking->next.slowdown; at--)
        ranking->closest[at] = ranking->closest[at - 1];
    ranking->closest[at] = ranking->next;
    ranking->count = TUTTI_MIN(ranking->count + 1, ranking->pruning->forms);
    return TUTTI_OK;
}

static enum tutti_status prune(struct tutti_search *search, const struct contender *contender,
                               int64_t effort, struct tutti_error *err)
{
    struct tutti_budget budget = *search->budget;
    budget.engine_effort = effort;
    return tutti_search_skip_if_unable(tutti_classic_build_pruned_forms(
        contender->classic, &contender->problem, &no_subnetworks, &search->goal->model, &budget,
        (struct tutti_form_taker){tutti_pool_take_form, &search->pool}, err));
}

enum tutti_status tutti_search_prune_closest(struct tutti_search *search,
                                             const struct tutti_quick_pruning *pruning,
                                             struct tutti_error *err)
{
    if (search->pool.count == 0)
        return TUTTI_OK;
    struct ranking ranking = {pruning, &search->goal->model, .problem = search->problem};
    for (int octave = 0; octave <= pruning->octaves; octave++) {
        double bytes = ldexp(1, octave);
        ranking.least_us[octave] = tutti_cost_predict_us(
            &tutti_pool_fastest(&search->pool, bytes)->cost, ranking.model, bytes);
    }
    for (const struct tutti_engine *const *classic = tutti_classics; *classic; classic++)
        if ((*classic)->ring_search_ratio <= TUTTI_QUICK_MAX_RING_SEARCH_RATIO)
            TUTTI_TRY(rank_classic(search, *classic, &ranking, err));
    for (int i = 0; i < ranking.count; i++) {
        struct contender own = ranking.closest[i];
        TUTTI_TRY(prune(search, &own, pruning->effort, err));
        /* Its best form may need a few links that the subnetwork lacks. */
        if (own.problem.routes != search->problem.routes) {
            own.problem = search->problem;
            TUTTI_TRY(
                prune(search, &own, pruning->effort / TUTTI_QUICK_WHOLE_MACHINE_DIVISOR, err));
        }
    }
    return TUTTI_OK;
}
