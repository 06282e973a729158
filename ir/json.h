/* The two file formats of docs/formats.md. Messages name the file, the place and the cause. */
#ifndef TUTTI_IR_JSON_H
#define TUTTI_IR_JSON_H

#include <stdio.h>

#include "ir/algorithm.h"

#define TUTTI_TOPOLOGY_FORMAT "tutti-topology"
#define TUTTI_ALGORITHM_FORMAT "tutti-algorithm"
#define TUTTI_TUNING_FORMAT "tutti-tuning"
#define TUTTI_FORMAT_VERSION 1
/* The newest. What fits version 1 is written as that, unless it is symmetric. */
#define TUTTI_ALGORITHM_VERSION 2
#define TUTTI_TOPOLOGY_VERSION 2

/* `origin` is what messages call the text. Given an algorithm file, this reads the topology inside
 * it. */
enum tutti_status tutti_topology_parse(const char *text, size_t length, const char *origin,
                                       struct tutti_topology **out, struct tutti_error *err);
enum tutti_status tutti_topology_save(const struct tutti_topology *topology, const char *path,
                                      struct tutti_error *err);
struct json_t;
/* `ranks_first` moves the ranks to the front of the nodes. It must be false for an algorithm's
 * topology, since its sends name nodes by their position in the file. */
enum tutti_status tutti_topology_from_json(const struct json_t *json, bool ranks_first,
                                           struct tutti_topology **out, struct tutti_error *err);
enum tutti_status tutti_topology_to_json(const struct tutti_topology *topology, struct json_t **out,
                                         struct tutti_error *err);

/* Both verify the algorithm and its claims. They return TUTTI_ERR_INPUT for a file that cannot be
 * read, and TUTTI_ERR_INVALID for a broken rule or a false claim. Loading expands a symmetric
 * algorithm. */
enum tutti_status tutti_algorithm_load(const char *path, struct tutti_algorithm **out,
                                       struct tutti_error *err);
enum tutti_status tutti_algorithm_save(const struct tutti_algorithm *algorithm, const char *path,
                                       struct tutti_error *err);

/* The functions below keep a symmetric algorithm as it is, for callers that know ir/orbits.h. */

enum tutti_status tutti_algorithm_load_compact(const char *path, struct tutti_algorithm **out,
                                               struct tutti_error *err);
/* The same from a file's text, which it frees. */
enum tutti_status tutti_algorithm_parse_with_claims(char *text, size_t length, const char *origin,
                                                    struct tutti_algorithm **out,
                                                    struct tutti_error *err);
/* These two are for running an algorithm: they verify it, and neither read nor check its claims.
 * Parsing frees `text` as soon as it can. */
enum tutti_status tutti_algorithm_load_without_claims(const char *path,
                                                      struct tutti_algorithm **out,
                                                      struct tutti_error *err);
enum tutti_status tutti_algorithm_parse(char *text, size_t length, const char *origin,
                                        struct tutti_algorithm **out, struct tutti_error *err);
/* The tutti_file_writer for a struct tutti_algorithm. It does not verify. */
enum tutti_status tutti_algorithm_write(FILE *stream, const void *content, struct tutti_error *err);

/* The value of "summation_tree". NULL when memory ran out. */
struct json_t *tutti_sum_tree_to_json(const struct tutti_sum_tree *tree);

#endif
