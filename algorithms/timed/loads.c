#include "algorithms/timed/loads.h"

#include "algorithms/common/price.h"
#include "algorithms/timed/policy.h"
#include "support/array.h"

bool tutti_step_loads_open(struct tutti_step_loads *loads, const struct tutti_topology *topology,
                           int steps, enum tutti_wire_protocol protocol)
{
    int count = tutti_resource_count(topology);
    *loads = (struct tutti_step_loads){
        .resource_count = count,
        .steps = steps,
        .times = tutti_array_create(count, sizeof *loads->times),
        .rows = tutti_array_create(steps + 1, sizeof *loads->rows),
    };
    if (!loads->times || !loads->rows)
        return false;
    loads->rows->loads =
        tutti_array_create((size_t)(steps + 1) * count, sizeof *loads->rows->loads);
    if (!loads->rows->loads)
        return false;
    for (int row = 1; row <= steps; row++)
        loads->rows[row].loads = loads->rows[row - 1].loads + count;
    struct tutti_hardware hardware = tutti_hardware_of(topology);
    for (int resource = 0; resource < count; resource++) {
        struct tutti_busy_times busy = {0};
        tutti_busy_times_include(&busy, &hardware, topology, resource,
                                 1 / tutti_resource_rate(topology, resource));
        loads->times[resource] = tutti_busy_times_real(&busy, &hardware, protocol);
    }
    return true;
}

void tutti_step_loads_close(struct tutti_step_loads *loads)
{
    free(loads->rows ? loads->rows->loads : NULL);
    free(loads->rows);
    free(loads->times);
}

/* Nearly 2 to that power, by a parabola between whole powers whose slope has no jumps. */
static double power_of_two(double exponent)
{
    double biased = TUTTI_MIN(TUTTI_MAX(exponent, -400), 400) + 1023, whole;
    int64_t bits = (int64_t)biased << 52;
    double fraction = biased - (double)(int64_t)biased;
    memcpy(&whole, &bits, sizeof whole);
    return whole * (1 + fraction * (2 + fraction) * (1.0 / 3));
}

static void weigh(const struct tutti_step_loads *loads, struct tutti_load_row *row, int resource)
{
    struct tutti_step_load *load = &row->loads[resource];
    double doublings = loads->steepness * loads->times[resource];
    double exponent = doublings * load->chunks + load->bias - row->offset;
    load->weight = power_of_two(exponent);
    load->growth = power_of_two(exponent + doublings) - load->weight;
}

static void sum_up(const struct tutti_step_loads *loads, struct tutti_load_row *row)
{
    row->sum = 0;
    for (int resource = 0; resource < loads->resource_count; resource++)
        row->sum += row->loads[resource].weight;
    row->peak_sum = row->sum;
    row->inverse_sum = 1 / row->sum;
}

static void add_to_row(const struct tutti_step_loads *loads, struct tutti_load_row *row,
                       const struct tutti_route *route, int chunks)
{
    for (int i = 0; i < route->resource_count; i++) {
        struct tutti_step_load *load = &row->loads[route->resources[i]];
        row->sum -= load->weight;
        load->chunks += chunks;
        weigh(loads, row, route->resources[i]);
        row->sum += load->weight;
    }
    row->peak_sum = TUTTI_MAX(row->peak_sum, row->sum);
    /* Little but rounding errors is left of a sum that has lost its largest terms. */
    if (row->sum < row->peak_sum * 0x1p-30)
        sum_up(loads, row);
    row->inverse_sum = 1 / row->sum;
}

void tutti_step_loads_add(struct tutti_step_loads *loads, const struct tutti_route *route, int step,
                          int chunks)
{
    add_to_row(loads, loads->rows, route, chunks);
    add_to_row(loads, &loads->rows[step], route, chunks);
    loads->effort += 2 * TUTTI_TIMED_EFFORT_PER_LOAD * route->resource_count;
}

double tutti_step_loads_length(const struct tutti_step_loads *loads, int row)
{
    double length = 0;
    for (int resource = 0; resource < loads->resource_count; resource++)
        length =
            TUTTI_MAX(length, loads->times[resource] * loads->rows[row].loads[resource].chunks);
    return length;
}

void tutti_step_loads_reweigh(struct tutti_step_loads *loads, double steepness)
{
    loads->steepness = steepness;
    for (int at = 0; at <= loads->steps; at++) {
        struct tutti_load_row *row = &loads->rows[at];
        double length = tutti_step_loads_length(loads, at);
        row->offset = steepness * length;
        for (int resource = 0; resource < loads->resource_count; resource++) {
            struct tutti_step_load *load = &row->loads[resource];
            bool is_busiest = load->chunks && loads->times[resource] * load->chunks == length;
            load->bias = is_busiest ? load->bias + TUTTI_TIMED_BIAS_STEP
                                    : load->bias * TUTTI_TIMED_BIAS_KEPT;
            weigh(loads, row, resource);
        }
        sum_up(loads, row);
    }
    loads->effort +=
        TUTTI_TIMED_EFFORT_PER_LOAD * (int64_t)(loads->steps + 1) * loads->resource_count;
}
