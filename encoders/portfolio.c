/* Runs several engines on one instance in passes, each with more effort than the last, until one
 * of them decides it. */
#include "encoders/portfolio.h"

#include <inttypes.h>
#include <stdio.h>

#include "encoders/race.h"

#include "encoders/policy.h"
#include "ir/blocks.h"
#include "ir/verify.h"
#include "support/array.h"
#include "support/random.h"

#define MAX_ENGINES 5

/* A row of a schedule: the engine runs in every pass from `first_pass` on. */
struct slot {
    const struct tutti_engine *engine;
    int quarters; /* its effort, in quarters of the pass's: 4 is all of it, and 16 four times it */
    int first_pass;
};

/* Flows are gather, scatter and alltoall, whose chunks each take a path. In the other collectives
 * but allreduce, each chunk takes a tree. */
static const struct slot for_trees[MAX_ENGINES] = {TUTTI_PORTFOLIO_CHEAP_ENGINES,
                                                   TUTTI_PORTFOLIO_FOR_TREES};
static const struct slot for_flows[MAX_ENGINES] = {TUTTI_PORTFOLIO_CHEAP_ENGINES,
                                                   TUTTI_PORTFOLIO_FOR_FLOWS};

static const struct slot for_allreduce[MAX_ENGINES] = {TUTTI_PORTFOLIO_CHEAP_ENGINES,
                                                       TUTTI_PORTFOLIO_FOR_ALLREDUCE};
struct portfolio {
    const struct tutti_instance *instance;
    const struct tutti_budget *budget;
    struct slot slots[MAX_ENGINES]; /* an engine becomes NULL once more effort would not help it */
    int64_t effort_left, effort_spent;
    int pass;
    int64_t pass_effort;
};

static void choose_schedule(struct portfolio *portfolio, const struct tutti_engine *only)
{
    enum tutti_collective collective = portfolio->instance->problem.collective;
    const struct tutti_block_list *list = portfolio->instance->problem.list;
    if (list)
        collective = list->reduces      ? TUTTI_ALLREDUCE
                     : list->multicasts ? TUTTI_ALLGATHER
                                        : TUTTI_ALLTOALL;
    const struct slot *slots = tutti_collective_is_flow(collective) ? for_flows
                               : collective == TUTTI_ALLREDUCE      ? for_allreduce
                                                                    : for_trees;
    for (int i = 0; !only && i < MAX_ENGINES; i++)
        portfolio->slots[i] = slots[i];
    if (only)
        portfolio->slots[0] = (struct slot){only, 16, 0};
}

static void show_progress(const struct portfolio *portfolio)
{
    const struct tutti_instance *instance = portfolio->instance;
    if (!portfolio->budget->progress || portfolio->pass_effort < TUTTI_PORTFOLIO_PARALLEL_EFFORT)
        return;
    char line[160];
    snprintf(line, sizeof line, "deciding %s (C,S,R) = (%d,%d,%" PRId64 "): pass %d",
             tutti_collective_name(instance->problem.collective), instance->chunks, instance->steps,
             instance->rounds, portfolio->pass + 1);
    portfolio->budget->progress(line);
}

/* Returns the pass's effort, reduced to fit what is left, and deducts it from what is left. */
static int64_t affordable_effort(struct portfolio *portfolio)
{
    int quarters = 0;
    for (int i = 0; i < MAX_ENGINES; i++)
        if (portfolio->slots[i].engine && portfolio->slots[i].first_pass <= portfolio->pass)
            quarters += portfolio->slots[i].quarters;
    if (portfolio->effort_left == TUTTI_EFFORT_UNLIMITED || quarters == 0)
        return portfolio->pass_effort;
    int64_t effort =
        TUTTI_MIN(portfolio->pass_effort, 4 * tutti_effort_share(portfolio->effort_left, quarters));
    portfolio->effort_left -= tutti_effort_round_down(effort * quarters / 4);
    return effort;
}

static enum tutti_status run_pass(struct portfolio *portfolio, struct tutti_answer *answer,
                                  struct tutti_error *err)
{
    struct tutti_attempt attempts[MAX_ENGINES];
    struct tutti_answer answers[MAX_ENGINES];
    struct slot *running[MAX_ENGINES];
    int64_t effort = affordable_effort(portfolio);
    int count = 0, winner;
    for (struct slot *slot = portfolio->slots; slot < portfolio->slots + MAX_ENGINES; slot++) {
        if (!slot->engine || slot->first_pass > portfolio->pass)
            continue;
        running[count] = slot;
        attempts[count++] =
            (struct tutti_attempt){slot->engine, *portfolio->instance,
                                   tutti_effort_round_down(effort * slot->quarters / 4),
                                   tutti_hash_add(portfolio->budget->seed, portfolio->pass)};
    }
    struct tutti_budget budget = *portfolio->budget;
    if (effort < TUTTI_PORTFOLIO_PARALLEL_EFFORT)
        budget.jobs = 1;
    show_progress(portfolio);
    TUTTI_TRY(tutti_race(attempts, count, &budget, answers, &winner, err));
    for (int i = 0; winner == TUTTI_NONE && i < count; i++) {
        if (answers[i].is_final)
            running[i]->engine = NULL;
        if (answers[i].reason[0])
            *answer = answers[i];
    }
    if (winner != TUTTI_NONE)
        *answer = answers[winner];
    /* Engines do not report what they spent. The one that decides is charged half of its share. */
    for (int i = 0; i < (winner == TUTTI_NONE ? count : winner + 1); i++)
        if (!attempts[i].engine->is_instant)
            portfolio->effort_spent +=
                tutti_effort_round_down(attempts[i].effort / (i == winner ? 2 : 1));
    return TUTTI_OK;
}

static bool has_engines(const struct portfolio *portfolio)
{
    for (int i = 0; i < MAX_ENGINES; i++)
        if (portfolio->slots[i].engine)
            return portfolio->pass < TUTTI_PORTFOLIO_MAX_PASSES;
    return false;
}

static enum tutti_status check(const struct tutti_instance *instance, struct tutti_answer *answer,
                               struct tutti_error *err)
{
    struct tutti_algorithm *algorithm = answer->algorithm;
    TUTTI_TRY(tutti_algorithm_name_by_instance(algorithm, err));
    enum tutti_status status = tutti_algorithm_verify(algorithm, err);
    if (status == TUTTI_OK && (algorithm->step_count > instance->steps ||
                               tutti_algorithm_rounds(algorithm) > instance->rounds))
        status = tutti_fail(err, TUTTI_ERR_INVALID, "it is longer than was asked");
    if (status != TUTTI_ERR_INVALID)
        return status;
    tutti_error_prefix(err, "%s made a wrong algorithm", answer->engine->name);
    return TUTTI_ERR_INTERNAL;
}

enum tutti_status tutti_portfolio_decide(const struct tutti_instance *instance,
                                         const struct tutti_engine *only, int64_t effort,
                                         const struct tutti_budget *budget,
                                         struct tutti_answer *answer, struct tutti_error *err)
{
    struct portfolio portfolio = {.instance = instance,
                                  .budget = budget,
                                  .effort_left = effort,
                                  .pass_effort = TUTTI_PORTFOLIO_FIRST_EFFORT};
    *answer = (struct tutti_answer){0};
    choose_schedule(&portfolio, only);
    while (!answer->verdict && has_engines(&portfolio) && portfolio.effort_left > 0 &&
           !tutti_budget_spent(budget)) {
        TUTTI_TRY(run_pass(&portfolio, answer, err));
        portfolio.pass++;
        portfolio.pass_effort *= TUTTI_PORTFOLIO_GROWTH;
    }
    answer->effort = portfolio.effort_spent + TUTTI_EFFORT_MS;
    answer->is_final = !answer->verdict && !has_engines(&portfolio);
    enum tutti_status status = answer->algorithm ? check(instance, answer, err) : TUTTI_OK;
    if (status != TUTTI_OK) {
        tutti_algorithm_destroy(answer->algorithm);
        *answer = (struct tutti_answer){0};
    }
    return status;
}
