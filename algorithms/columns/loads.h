/* The loads of all resources, and a smooth stand-in for the highest of them: the sum over resources
 * of exp(steepness * utilization). A resource's price is what one more unit of load adds to that
 * potential. Where no block has a cheaper column than those that it takes, the prices are also the
 * witness of a lower bound, which is nearer the cost the steeper they are. */
#ifndef TUTTI_ALGORITHMS_COLUMNS_LOADS_H
#define TUTTI_ALGORITHMS_COLUMNS_LOADS_H

#include "algorithms/columns/column.h"

struct tutti_resource_load {
    double load, rate;
    double slope;      /* of the exponent, by load */
    double pressure;   /* the exponential, which is 1 at the cost that prices were set for */
    double mean_share; /* of all pressure, over the last few passes */
};

struct tutti_loads {
    int count;
    struct tutti_resource_load *of;  /* by resource */
    double *prices;                  /* by resource */
    double steepness, cost;          /* that prices were last set for */
    int64_t effort;                  /* spent so far */
    struct tutti_column_use *change; /* private */
};

/* Close it even after a failure. */
enum tutti_status tutti_loads_open(struct tutti_loads *loads, const struct tutti_topology *topology,
                                   struct tutti_error *err);
void tutti_loads_close(struct tutti_loads *loads);

/* Adds up the loads afresh, and returns the cost. Follow with tutti_loads_set_prices(). */
double tutti_loads_recount(struct tutti_loads *loads, const struct tutti_mix *mixes, int count);
void tutti_loads_set_prices(struct tutti_loads *loads, double cost, double steepness);
/* Sets the column's price, and returns it. */
double tutti_loads_price(struct tutti_loads *loads, struct tutti_column *column);

/* Changes the column's amount, and with it the loads and prices. */
void tutti_loads_add(struct tutti_loads *loads, struct tutti_column *column, double amount);
/* What that would add to the potential. */
double tutti_loads_rise(struct tutti_loads *loads, const struct tutti_column *column,
                        double amount);
/* Moves about the amount that makes the two columns equally dear, if that lowers the potential. It
 * moves whole chunks unless `chunk_size` is 0. Returns whether it moved any. */
bool tutti_loads_shift(struct tutti_loads *loads, struct tutti_column *from,
                       struct tutti_column *to, double chunk_size);
/* Moves as many chunks as leave every resource that gains load within `cost`. */
void tutti_loads_shift_within(struct tutti_loads *loads, struct tutti_column *from,
                              struct tutti_column *to, double chunk_size, double cost);

#endif
