#include "synth/build/root_search.h"

#include "support/array.h"
#include "support/parallel.h"
#include "synth/build/ranking.h"
#include "synth/policy.h"

/* Searches that run at once. */
struct batch {
    const struct tutti_root_search *search;
    struct tutti_budget budget;
    int count;
    int roots[TUTTI_BUILD_MOST_PENDING_SEARCHES + TUTTI_BUILD_MOST_ROOTS_OF_CLASS];
    struct tutti_winners
        winners[TUTTI_BUILD_MOST_PENDING_SEARCHES + TUTTI_BUILD_MOST_ROOTS_OF_CLASS];
};

static int ranks_of(const struct tutti_root_search *search)
{
    return search->problem.routes->topology->rank_count;
}

static int class_of(const struct tutti_root_search *search, int root)
{
    return tutti_automorphisms_class(search->automorphisms, root);
}

/* Adds some of the wanted roots of a class, from its first to its last. */
static void add_class(struct batch *batch, int first)
{
    const struct tutti_root_search *search = batch->search;
    int ranks = ranks_of(search), wanted = 0, seen = 0, added = 0;
    for (int root = first; root < ranks; root++)
        wanted += search->is_wanted[root] && class_of(search, root) == class_of(search, first);
    int count = TUTTI_MIN(wanted, TUTTI_BUILD_MOST_ROOTS_OF_CLASS);
    count = TUTTI_MIN(count, TUTTI_BUILD_ROOTS_TIMES_RANKS / ranks);
    for (int root = first; root < ranks; root++)
        if (search->is_wanted[root] && class_of(search, root) == class_of(search, first) &&
            seen++ == (count > 1 ? added * (wanted - 1) / (count - 1) : 0)) {
            batch->roots[batch->count++] = root;
            added++;
        }
}

static enum tutti_status search_root(void *context, int index, struct tutti_error *err)
{
    struct batch *batch = context;
    struct tutti_problem problem = batch->search->problem;
    problem.root = batch->roots[index];
    if (tutti_budget_spent(&batch->budget))
        return TUTTI_OK;
    return tutti_search_sizes(&problem, &batch->search->goal, &batch->budget,
                              &batch->winners[index], err);
}

static enum tutti_status keep(struct tutti_root_search *search, int root,
                              struct tutti_winners *found, struct tutti_error *err)
{
    struct tutti_winners *kept = &search->by_class[class_of(search, root)];
    if (kept->count > 0)
        return tutti_winners_merge(kept, found, &search->goal.model, err);
    tutti_winners_clear(kept);
    *kept = *found;
    *found = (struct tutti_winners){0};
    return TUTTI_OK;
}

/* Searches the class of `first`, and as many of the next as keep the threads busy. */
static enum tutti_status run_batch(struct tutti_root_search *search, int first,
                                   struct tutti_error *err)
{
    struct batch batch = {.search = search, .budget = *search->budget};
    int most = TUTTI_MIN(TUTTI_BUILD_MOST_PENDING_SEARCHES, 2 * search->budget->jobs);
    for (int root = first; root < ranks_of(search) && batch.count < most; root++)
        if (search->is_wanted[root] && !search->is_searched[class_of(search, root)]) {
            search->is_searched[class_of(search, root)] = true;
            add_class(&batch, root);
        }
    /* An engine that uses a solver forks its own workers. */
    bool in_threads = batch.count > 1 && !search->goal.engine;
    if (in_threads)
        batch.budget.jobs = 1;
    enum tutti_status status = tutti_parallel_for(in_threads ? search->budget->jobs : 1,
                                                  batch.count, search_root, &batch, err);
    for (int i = 0; i < batch.count; i++) {
        if (status == TUTTI_OK)
            status = keep(search, batch.roots[i], &batch.winners[i], err);
        tutti_winners_clear(&batch.winners[i]);
    }
    return status;
}

enum tutti_status tutti_root_search_get(struct tutti_root_search *search, int root,
                                        struct tutti_winners **out, struct tutti_error *err)
{
    *out = &search->current;
    if (search->by_class && search->current_root == root)
        return TUTTI_OK;
    if (!search->by_class) {
        search->by_class = tutti_array_create(ranks_of(search), sizeof *search->by_class);
        search->is_searched = tutti_array_create(ranks_of(search), sizeof *search->is_searched);
    }
    if (!search->by_class || !search->is_searched)
        return tutti_fail_memory(err, "starting a search");
    tutti_winners_clear(&search->current);
    search->current_root = root;
    if (!search->is_searched[class_of(search, root)])
        TUTTI_TRY(run_batch(search, root, err));
    struct tutti_winners *found = &search->by_class[class_of(search, root)];
    if (search->automorphisms)
        return tutti_winners_move_root(found, search->automorphisms, root, &search->current, err);
    search->current = *found;
    *found = (struct tutti_winners){0};
    return TUTTI_OK;
}

void tutti_root_search_clear(struct tutti_root_search *search)
{
    for (int i = 0; search->by_class && i < ranks_of(search); i++)
        tutti_winners_clear(&search->by_class[i]);
    tutti_winners_clear(&search->current);
    free(search->by_class);
    free(search->is_searched);
    *search = (struct tutti_root_search){0};
}
