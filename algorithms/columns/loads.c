#include "algorithms/columns/loads.h"

#include <math.h>

#include "algorithms/columns/policy.h"
#include "algorithms/common/price.h"
#include "support/array.h"

enum tutti_status tutti_loads_open(struct tutti_loads *loads, const struct tutti_topology *topology,
                                   struct tutti_error *err)
{
    int count = tutti_resource_count(topology);
    *loads = (struct tutti_loads){
        .count = count,
        .of = tutti_array_create(count, sizeof *loads->of),
        .prices = tutti_array_create(count, sizeof *loads->prices),
        .change = tutti_array_create(count, sizeof *loads->change),
    };
    if (!loads->of || !loads->prices || !loads->change)
        return tutti_fail_memory(err, "pricing links");
    for (int resource = 0; resource < count; resource++)
        loads->of[resource].rate = tutti_resource_rate(topology, resource);
    return TUTTI_OK;
}

void tutti_loads_close(struct tutti_loads *loads)
{
    free(loads->of);
    free(loads->prices);
    free(loads->change);
}

/* Past the upper end it goes on as a line, so that an overload stays finite and still counts. */
static double pressure_at(const struct tutti_loads *loads, int resource, double more)
{
    const struct tutti_resource_load *entry = &loads->of[resource];
    double exponent = entry->slope * (entry->load + more) - loads->steepness;
    return exponent < -30 ? 0 : exponent < 200 ? exp(exponent) : exp(200) * (exponent - 199);
}

static void add_load(struct tutti_loads *loads, int resource, double more)
{
    struct tutti_resource_load *entry = &loads->of[resource];
    entry->pressure = pressure_at(loads, resource, more);
    entry->load += more;
    loads->prices[resource] = (entry->pressure + TUTTI_COLUMNS_IDLE_PRICE) / entry->rate;
}

double tutti_loads_recount(struct tutti_loads *loads, const struct tutti_mix *mixes, int count)
{
    for (int resource = 0; resource < loads->count; resource++)
        loads->of[resource].load = 0;
    for (const struct tutti_mix *mix = mixes; mix < mixes + count; mix++)
        for (int i = 0; i < mix->count; i++) {
            const struct tutti_column *column = mix->columns[i];
            for (int j = 0; column->amount > 0 && j < column->use_count; j++)
                loads->of[column->uses[j].resource].load += column->amount * column->uses[j].times;
            loads->effort += 10 + column->use_count;
        }
    double cost = 0;
    for (int resource = 0; resource < loads->count; resource++)
        cost = fmax(cost, loads->of[resource].load / loads->of[resource].rate);
    return cost;
}

void tutti_loads_set_prices(struct tutti_loads *loads, double cost, double steepness)
{
    loads->cost = cost;
    loads->steepness = steepness;
    for (int resource = 0; resource < loads->count; resource++) {
        loads->of[resource].slope = steepness / (cost * loads->of[resource].rate);
        add_load(loads, resource, 0);
    }
    loads->effort += 200 + 20 * (int64_t)loads->count;
}

double tutti_loads_price(struct tutti_loads *loads, struct tutti_column *column)
{
    double price = 0;
    for (int i = 0; i < column->use_count; i++)
        price += column->uses[i].times * loads->prices[column->uses[i].resource];
    loads->effort += 10 + column->use_count;
    return column->price = price;
}

static void apply(struct tutti_loads *loads, const struct tutti_column_use *uses, int count,
                  double amount)
{
    for (int i = 0; i < count; i++)
        add_load(loads, uses[i].resource, amount * uses[i].times);
    loads->effort += 10 * (int64_t)count;
}

static double rise_of(struct tutti_loads *loads, const struct tutti_column_use *uses, int count,
                      double amount)
{
    double rise = 0;
    for (int i = 0; i < count; i++) {
        const struct tutti_resource_load *entry = &loads->of[uses[i].resource];
        double more = amount * uses[i].times;
        rise += pressure_at(loads, uses[i].resource, more) - entry->pressure +
                TUTTI_COLUMNS_IDLE_PRICE * more * entry->slope;
    }
    loads->effort += 10 * (int64_t)count;
    return rise;
}

void tutti_loads_add(struct tutti_loads *loads, struct tutti_column *column, double amount)
{
    column->amount += amount;
    apply(loads, column->uses, column->use_count, amount);
}

double tutti_loads_rise(struct tutti_loads *loads, const struct tutti_column *column, double amount)
{
    return rise_of(loads, column->uses, column->use_count, amount);
}

/* Lists in `change` how the uses of `to` differ from those of `from`, and returns their number. */
static int subtract(struct tutti_loads *loads, const struct tutti_column *from,
                    const struct tutti_column *to)
{
    const struct tutti_column_use *a = from->uses, *a_end = a + from->use_count;
    const struct tutti_column_use *b = to->uses, *b_end = b + to->use_count;
    int count = 0;
    while (a < a_end || b < b_end) {
        bool is_in_a = b == b_end || (a < a_end && a->resource <= b->resource);
        struct tutti_column_use use = {is_in_a ? a->resource : b->resource, 0};
        if (is_in_a)
            use.times -= a++->times;
        if (b < b_end && b->resource == use.resource)
            use.times += b++->times;
        if (use.times)
            loads->change[count++] = use;
    }
    loads->effort += 20 + 4 * (from->use_count + to->use_count);
    return count;
}

/* Newton's step on the logarithms of the two prices, which is exact if each is one exponential. */
static double balancing_amount(const struct tutti_loads *loads, int count)
{
    double prices[2] = {0}, growths[2] = {0}; /* of what loses load, and of what gains it */
    for (const struct tutti_column_use *use = loads->change; use < loads->change + count; use++) {
        const struct tutti_resource_load *entry = &loads->of[use->resource];
        double times = abs(use->times);
        prices[use->times > 0] += times * loads->prices[use->resource];
        growths[use->times > 0] += times * times * entry->slope * entry->pressure / entry->rate;
    }
    if (prices[0] <= prices[1] * (1 + TUTTI_COLUMNS_LEAST_SAVING))
        return 0;
    if (prices[1] == 0 || growths[0] + growths[1] == 0)
        return INFINITY;
    return log(prices[0] / prices[1]) / (growths[0] / prices[0] + growths[1] / prices[1]);
}

static void move(struct tutti_loads *loads, struct tutti_column *from, struct tutti_column *to,
                 int count, double amount)
{
    if (amount > from->amount * (1 - 1e-9))
        amount = from->amount;
    from->amount -= amount;
    to->amount += amount;
    apply(loads, loads->change, count, amount);
}

bool tutti_loads_shift(struct tutti_loads *loads, struct tutti_column *from,
                       struct tutti_column *to, double chunk_size)
{
    int count = subtract(loads, from, to);
    double amount = fmin(balancing_amount(loads, count), from->amount);
    for (int tries = 0; amount > 0 && tries < TUTTI_COLUMNS_MAX_SHIFT_TRIES; tries++) {
        if (chunk_size > 0)
            amount = chunk_size * fmax(1, round(amount / chunk_size));
        if (rise_of(loads, loads->change, count, amount) < 0) {
            move(loads, from, to, count, amount);
            return true;
        }
        amount = amount > 1.5 * chunk_size ? amount / 3 : 0;
    }
    return false;
}

void tutti_loads_shift_within(struct tutti_loads *loads, struct tutti_column *from,
                              struct tutti_column *to, double chunk_size, double cost)
{
    int count = subtract(loads, from, to);
    double amount = from->amount;
    for (const struct tutti_column_use *use = loads->change; use < loads->change + count; use++) {
        const struct tutti_resource_load *entry = &loads->of[use->resource];
        if (use->times > 0)
            amount = fmin(amount, (cost * entry->rate - entry->load) / use->times);
    }
    double chunks = floor(amount / chunk_size + 1e-6);
    if (chunks > 0)
        move(loads, from, to, count, chunks * chunk_size);
}
