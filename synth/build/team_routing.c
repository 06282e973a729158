/* Each send in turn moves to the route of its pair that adds least to the sum, over all resources,
 * of exp(steepness x load). The steepness grows from pass to pass, so the busiest count ever more.
 */
#include "synth/build/team_routing.h"

#include <math.h>
#include <string.h>

#include "ir/claims.h"
#include "ir/compose.h"
#include "ir/sum_tree.h"
#include "support/array.h"
#include "synth/policy.h"

struct choice {
    int member;
    double bytes;                    /* for each byte of the message */
    const struct tutti_route *first; /* of its pair */
    int count, chosen, best;
};

struct router {
    const struct tutti_team *team;
    struct choice *choices; /* by member, step and send */
    size_t count;
    double *us_per_byte; /* by resource of the machine */
    double steepness;    /* for a load of 1 us per byte */
    double peak;
};

static void load_route(struct router *router, const struct choice *choice, double sign)
{
    const struct tutti_route *route = &choice->first[choice->chosen];
    for (int hop = 0; hop <= route->via_count; hop++)
        tutti_team_add_load(router->team, choice->member, route->resources[hop],
                            sign * choice->bytes, router->us_per_byte);
}

static double price_resource(const struct router *router, int resource, double bytes)
{
    double added =
        bytes * 1e3 / (double)tutti_resource_kb_per_s(router->team->routes->topology, resource);
    double exponent = router->steepness * (router->us_per_byte[resource] - router->peak);
    return exp(exponent + router->steepness * added) - exp(exponent);
}

static double price_route(const struct router *router, const struct choice *choice, int number)
{
    const struct tutti_topology *machine = router->team->routes->topology;
    const struct tutti_route *route = &choice->first[number];
    double price = 0;
    for (int hop = 0; hop <= route->via_count; hop++) {
        int link = router->team->members[choice->member].links[route->resources[hop]];
        price += price_resource(router, link, choice->bytes);
        for (int at = machine->limit_start[link]; at < machine->limit_start[link + 1]; at++)
            price += price_resource(router, machine->link_count + machine->link_limits[at],
                                    choice->bytes);
    }
    return price;
}

/* The routes of a pair come best first, and a later one must be clearly cheaper. */
static void move_send(struct router *router, struct choice *choice)
{
    load_route(router, choice, -1);
    double least = INFINITY;
    for (int number = 0; number < choice->count; number++) {
        double price = price_route(router, choice, number);
        if (price < least * (1 - 1e-6)) {
            least = price;
            choice->chosen = number;
        }
    }
    load_route(router, choice, 1);
}

static void find_peak(struct router *router)
{
    router->peak = 0;
    for (int i = 0; i < tutti_resource_count(router->team->routes->topology); i++)
        router->peak = fmax(router->peak, router->us_per_byte[i]);
}

/* Returns the least peak that it reached. */
static double balance(struct router *router, double bound)
{
    for (size_t i = 0; i < router->count; i++)
        load_route(router, &router->choices[i], 1);
    find_peak(router);
    double least = router->peak;
    for (int pass = 0; pass < TUTTI_BUILD_REROUTING_PASSES && least > bound * (1 + 1e-9); pass++) {
        router->steepness = TUTTI_BUILD_REROUTING_STEEPNESS * (pass + 1) / router->peak;
        for (size_t i = 0; i < router->count; i++)
            if (router->choices[i].count > 1)
                move_send(router, &router->choices[i]);
        find_peak(router);
        if (router->peak >= least * (1 - 1e-9))
            continue;
        least = router->peak;
        for (size_t i = 0; i < router->count; i++)
            router->choices[i].best = router->choices[i].chosen;
    }
    return least;
}

/* False if a send joins nodes that have no route. */
static bool list_choices(struct router *router, const struct tutti_team_plan *plan)
{
    for (int member = 0; member < router->team->count; member++) {
        const struct tutti_algorithm *part = plan->parts[member];
        const struct tutti_routes *routes = router->team->members[member].group->routes;
        double bytes =
            1.0 / part->chunks /
            tutti_collective_message_blocks(part->collective, part->topology->rank_count);
        for (int step = 0; step < part->step_count; step++)
            for (size_t i = 0; i < part->steps[step].send_count; i++) {
                const struct tutti_send *send = &part->steps[step].sends[i];
                struct choice *choice = &router->choices[router->count++];
                *choice = (struct choice){.member = member, .bytes = bytes};
                choice->first =
                    tutti_routes_between(routes, send->source, send->destination, &choice->count);
                if (!choice->first)
                    return false;
            }
    }
    return true;
}

/* `*choice` is that of the part's first send, and moves past its last. */
static enum tutti_status apply(const struct choice **choice, const struct tutti_algorithm *model,
                               struct tutti_algorithm **part, struct tutti_error *err)
{
    struct tutti_algorithm *old = *part, *made;
    TUTTI_TRY(tutti_algorithm_create(old->name, old->topology, old->collective, old->root,
                                     old->chunks, &made, err));
    enum tutti_status status = tutti_claims_attach(made, model->claims->engine, NULL, NULL, err);
    if (status == TUTTI_OK)
        made->claims->scope = model->claims->scope;
    if (status == TUTTI_OK && model->sum_tree)
        status = tutti_sum_tree_copy(model->sum_tree, NULL, &made->sum_tree, err);
    for (int step = 0; step < old->step_count; step++)
        for (size_t i = 0; status == TUTTI_OK && i < old->steps[step].send_count; i++, ++*choice) {
            const struct tutti_send *send = &old->steps[step].sends[i];
            status = tutti_algorithm_add_send(made, step, send->op, send->chunk,
                                              &(*choice)->first[(*choice)->best], err);
        }
    TUTTI_TRY(tutti_algorithm_deliver(status, made, part, err));
    tutti_algorithm_destroy(old);
    return TUTTI_OK;
}

/* Reroutes `plan`, and sets its time only if that falls below `*least`, which it then lowers. */
static enum tutti_status reroute(const struct tutti_team *team, const struct tutti_team_plan *model,
                                 size_t sends, double bound, double *least,
                                 struct tutti_team_plan *plan, struct tutti_error *err)
{
    struct router router = {
        .team = team,
        .choices = tutti_array_create(sends, sizeof *router.choices),
        .us_per_byte =
            tutti_array_create(tutti_resource_count(team->routes->topology), sizeof(double)),
    };
    enum tutti_status status =
        router.choices && router.us_per_byte ? TUTTI_OK : tutti_fail_memory(err, "choosing routes");
    double peak =
        status == TUTTI_OK && list_choices(&router, plan) ? balance(&router, bound) : INFINITY;
    if (peak * TUTTI_BUILD_LEAST_REROUTING_GAIN < *least) {
        const struct choice *choice = router.choices;
        for (int i = 0; status == TUTTI_OK && i < team->count; i++)
            status = apply(&choice, model->parts[i], &plan->parts[i], err);
        *least = plan->us_per_byte = peak;
    }
    free(router.choices);
    free(router.us_per_byte);
    return status;
}

static bool has_several_routes(const struct tutti_routes *routes)
{
    for (const struct tutti_route *route = routes->routes + 1;
         route < routes->routes + routes->count; route++)
        if (route->source == route[-1].source && route->destination == route[-1].destination)
            return true;
    return false;
}

enum tutti_status tutti_team_reroute(const struct tutti_team *team, size_t position, int max_chunks,
                                     struct tutti_team_plans *plans, struct tutti_error *err)
{
    const struct tutti_team_plan model = plans->plans[position];
    size_t sends = 0;
    int chunks = 0;
    bool has_choices = false;
    for (int i = 0; i < team->count; i++) {
        sends += model.parts[i]->send_count;
        chunks = TUTTI_MAX(chunks, model.parts[i]->chunks);
        has_choices |= has_several_routes(team->members[i].group->routes);
    }
    static const int factors[] = {TUTTI_BUILD_REROUTING_FACTORS};
    double least = model.us_per_byte, bound = plans->bound_us_per_byte;
    for (size_t i = 0; has_choices && i < TUTTI_LENGTH(factors); i++) {
        if (least <= bound * TUTTI_BUILD_LEAST_REROUTING_GAIN ||
            (i > 0 && sends * factors[i] > TUTTI_BUILD_MOST_REROUTED_SENDS) ||
            (max_chunks && chunks * factors[i] > max_chunks))
            break;
        struct tutti_team_plan *plan;
        TUTTI_TRY(tutti_team_plans_add(plans, team, &plan, err));
        for (int member = 0; member < team->count; member++)
            TUTTI_TRY(
                tutti_algorithm_refine(model.parts[member], factors[i], &plan->parts[member], err));
        TUTTI_TRY(reroute(team, &model, sends * factors[i], bound, &least, plan, err));
        if (isinf(plan->us_per_byte))
            tutti_team_plans_drop_last(plans, team);
    }
    return TUTTI_OK;
}
