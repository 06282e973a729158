/* The operand COLLECTIVE: a name, "alltoallv" with its matrix, or the file of a custom collective.
 */
#ifndef TUTTI_SYNTH_COLLECTIVE_H
#define TUTTI_SYNTH_COLLECTIVE_H

#include "ir/blocks.h"

/* The names that it may be, and then NULL. */
extern const char *const tutti_collective_operands[];

/* Gives TUTTI_CUSTOM for a list, without reading it. `matrix` is the value of --matrix, or NULL. */
enum tutti_status tutti_collective_operand_parse(const char *operand, const char *matrix,
                                                 enum tutti_collective *out,
                                                 struct tutti_error *err);
/* Reads that list. */
enum tutti_status tutti_collective_operand_load(const char *operand, const char *matrix,
                                                int rank_count, struct tutti_block_list **out,
                                                struct tutti_error *err);

#endif
