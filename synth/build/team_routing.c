/* Each send in turn moves to the route of its pair that adds least to the sum, over all resources,
 * of exp(steepness x load). The steepness grows from pass to pass, so the busiest count ever more.
 */
#include "synth/build/team_routing.h"

#include <limits.h>
#include <math.h>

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

struct resource_state {
    double us_per_byte; /* its load */
    double weight;      /* its term of the sum */
    /* What a send of the present member adds to the load, and by what it multiplies the weight. */
    double added, growth;
};

struct router {
    const struct tutti_team *team;
    struct choice *choices; /* by member, step and send */
    size_t count;
    struct resource_state *states; /* by resource of the machine */
    const int *links;              /* of the present member */
};

static void set_growth(struct router *router, int resource, double bytes, double steepness)
{
    const double most_exponent = 200; /* keeps the weights finite */
    struct resource_state *state = &router->states[resource];
    state->added =
        bytes * 1e3 / (double)tutti_resource_kb_per_s(router->team->routes->topology, resource);
    state->growth = exp(fmin(steepness * state->added, most_exponent));
}

static void turn_to_member(struct router *router, const struct choice *choice, double steepness)
{
    const struct tutti_topology *machine = router->team->routes->topology;
    const struct tutti_team_member *member = &router->team->members[choice->member];
    router->links = member->links;
    for (int i = 0; i < member->group->routes->topology->link_count; i++) {
        int link = member->links[i];
        set_growth(router, link, choice->bytes, steepness);
        for (int at = machine->limit_start[link]; at < machine->limit_start[link + 1]; at++)
            set_growth(router, machine->link_count + machine->link_limits[at], choice->bytes,
                       steepness);
    }
}

static double visit_resource(struct resource_state *state, int change)
{
    if (change != 0) {
        state->us_per_byte += change * state->added;
        state->weight = change > 0 ? state->weight * state->growth : state->weight / state->growth;
    }
    return state->weight * (state->growth - 1);
}

/* Adds a send to the route for a `change` of 1, or removes one for -1. Returns the price of one
 * more. */
static inline double visit_route(struct router *router, const struct tutti_route *route, int change)
{
    const struct tutti_topology *machine = router->team->routes->topology;
    double price = 0;
    for (int hop = 0; hop <= route->via_count; hop++) {
        int link = router->links[route->resources[hop]];
        price += visit_resource(&router->states[link], change);
        for (int at = machine->limit_start[link]; at < machine->limit_start[link + 1]; at++)
            price += visit_resource(&router->states[machine->link_count + machine->link_limits[at]],
                                    change);
    }
    return price;
}

/* The routes of a pair come best first, and a later one must be clearly cheaper. */
static void move_send(struct router *router, struct choice *choice)
{
    visit_route(router, &choice->first[choice->chosen], -1);
    double least = INFINITY;
    for (int number = 0; number < choice->count; number++) {
        double price = visit_route(router, &choice->first[number], 0);
        if (price < least * (1 - 1e-6)) {
            least = price;
            choice->chosen = number;
        }
    }
    visit_route(router, &choice->first[choice->chosen], 1);
}

/* Moves the sends whose best route passes at least that many nodes. With a steepness of 0 it only
 * puts each send on that route. Returns the highest load. */
static double run_pass(struct router *router, double steepness, double peak, int least_via)
{
    int resources = tutti_resource_count(router->team->routes->topology);
    for (struct resource_state *at = router->states; at < router->states + resources; at++)
        at->weight = exp(steepness * (at->us_per_byte - peak));
    for (struct choice *at = router->choices; at < router->choices + router->count; at++) {
        if (at == router->choices || at->member != at[-1].member)
            turn_to_member(router, at, steepness);
        if (steepness == 0)
            visit_route(router, at->first, 1);
        else if (at->count > 1 && at->first->via_count >= least_via)
            move_send(router, at);
    }
    peak = 0;
    for (int i = 0; i < resources; i++)
        peak = fmax(peak, router->states[i].us_per_byte);
    return peak;
}

/* Returns the least peak that it reached. The first pass moves only the sends that have a long way
 * already, as after a NIC has died. That often suffices, and leaves the others their nearest NICs.
 */
static double balance(struct router *router, double bound)
{
    int shortest = INT_MAX;
    for (const struct choice *at = router->choices; at < router->choices + router->count; at++)
        shortest = at->count > 1 ? TUTTI_MIN(shortest, at->first->via_count) : shortest;
    double peak = run_pass(router, 0, 0, 0), least = peak;
    for (int pass = 1, idle = 0;
         pass <= TUTTI_BUILD_REROUTING_PASSES && idle < TUTTI_BUILD_REROUTING_PATIENCE &&
         least > bound * (1 + 1e-9);
         pass++) {
        peak = run_pass(router, TUTTI_BUILD_REROUTING_STEEPNESS * pass / peak, peak,
                        pass == 1 && shortest < INT_MAX ? shortest + 1 : 0);
        idle = peak < least * (1 - 1e-9) ? 0 : idle + 1;
        least = idle ? least : peak;
        for (size_t i = 0; !idle && i < router->count; i++)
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
        .states =
            tutti_array_create(tutti_resource_count(team->routes->topology), sizeof *router.states),
    };
    enum tutti_status status =
        router.choices && router.states ? TUTTI_OK : tutti_fail_memory(err, "choosing routes");
    double peak =
        status == TUTTI_OK && list_choices(&router, plan) ? balance(&router, bound) : INFINITY;
    if (peak * TUTTI_BUILD_LEAST_REROUTING_GAIN < *least) {
        const struct choice *choice = router.choices;
        for (int i = 0; status == TUTTI_OK && i < team->count; i++)
            status = apply(&choice, model->parts[i], &plan->parts[i], err);
        *least = plan->us_per_byte = peak;
    }
    free(router.choices);
    free(router.states);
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
