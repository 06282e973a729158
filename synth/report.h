/* The one way that commands describe an algorithm, to people and as JSON. */
#ifndef TUTTI_SYNTH_REPORT_H
#define TUTTI_SYNTH_REPORT_H

#include "algorithms/problem.h"
#include "ir/cost.h"
#include "support/cli.h"
#include "support/json.h"

struct tutti_title {
    char text[256];
};

/* "broadcast with root 2 on dgx1 (8 ranks)". */
struct tutti_title tutti_report_title(const struct tutti_topology *topology,
                                      enum tutti_collective collective, int root);

/* The same, or for a list "alltoallv of 56 blocks on dgx1 (8 ranks)". */
struct tutti_title tutti_report_problem_title(const struct tutti_problem *problem);
struct tutti_title tutti_report_algorithm_title(const struct tutti_algorithm *algorithm);

/* The message bytes over time that a cost in rounds per chunk amounts to. */
double tutti_report_gb_per_s(const struct tutti_topology *topology,
                             enum tutti_collective collective, struct tutti_fraction cost);

/* What proves the algorithm Pareto-optimal, such as "witness" or "bounds and z3", or NULL. */
const char *tutti_report_pareto_proof(const struct tutti_algorithm *algorithm,
                                      const struct tutti_cost *cost);

/* Prints a line for the tree, unless it is NULL. */
void tutti_report_sum_tree(FILE *stream, const struct tutti_sum_tree *tree);

/* Warns of what results for that machine need and Tutti's runtime lacks. */
void tutti_report_runtime_needs(const struct tutti_topology *topology);

/* Prints its file (unless `path` is NULL), name, sizes, costs, bound, gap and claims: in a few
 * lines that start with `verdict`, or as --json says. The JSON has "verdict" and the members of
 * `extra`, which may be NULL and stays the caller's. */
enum tutti_status tutti_report(const struct tutti_invocation *call, const char *verdict,
                               const struct tutti_algorithm *algorithm, const char *path,
                               json_t *extra, struct tutti_error *err);
/* Verifies the algorithm, saves it unless `path` is NULL, and reports it as "found": on standard
 * error when `path` is "-". */
enum tutti_status tutti_report_found(const struct tutti_invocation *call,
                                     const struct tutti_algorithm *algorithm, const char *path,
                                     json_t *extra, struct tutti_error *err);

#endif
