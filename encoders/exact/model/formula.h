/* A system of linear constraints over bounded integers, independent of the solver. */
#ifndef TUTTI_ENCODERS_EXACT_MODEL_FORMULA_H
#define TUTTI_ENCODERS_EXACT_MODEL_FORMULA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Variables that every formula starts with. A zeroed table of variables is all TUTTI_ZERO. */
enum { TUTTI_ZERO, TUTTI_ONE };

enum tutti_variable_role {
    TUTTI_ROLE_STATE,
    /* GLPK minimizes these, though any solution will do. */
    TUTTI_ROLE_SEND,
    TUTTI_ROLE_ROUNDS, /* few, and they decide the capacities, so GLPK branches on them first */
};

struct tutti_formula_variable {
    int64_t low, high;
    enum tutti_variable_role role;
    int step;
    size_t last_term; /* private */
};

struct tutti_formula_term {
    int variable; /* never a fixed one, and at most once in each row */
    int64_t coefficient;
};

/* low <= the sum of its terms <= high. Each side is INT64_MIN or INT64_MAX where it cannot bind. */
struct tutti_formula_row {
    size_t first;
    int count;
    int64_t low, high;
};

/* The functions that build a formula return no errors. They set `too_large` or `out_of_memory`,
 * after which further calls do nothing. */
struct tutti_formula {
    struct tutti_formula_variable *variables;
    struct tutti_formula_term *terms;
    struct tutti_formula_row *rows;
    int variable_count, row_count;
    size_t term_count;

    int step;         /* of the variables that are made from now on */
    bool is_flow;     /* mostly counts of chunks, rather than Booleans */
    bool is_weighted; /* chunks differ in size, so coefficients may be huge */
    bool is_relaxed;  /* only the rounds must be integers */
    bool too_large, out_of_memory;

    /* Private. */
    size_t max_terms, variable_capacity, term_capacity, row_capacity, row_start;
    int64_t constant;
};

void tutti_formula_init(struct tutti_formula *formula, size_t max_terms);
void tutti_formula_release(struct tutti_formula *formula);

static inline bool tutti_formula_failed(const struct tutti_formula *formula)
{
    return formula->too_large || formula->out_of_memory;
}

/* A table of TUTTI_ZERO for the caller to free; NULL once the formula has failed. */
int *tutti_formula_table(struct tutti_formula *formula, double entries);

int tutti_formula_add_variable(struct tutti_formula *formula, int64_t low, int64_t high,
                               enum tutti_variable_role role);
int tutti_formula_constant(struct tutti_formula *formula, int64_t value);

/* To write a row, add its terms and then end it with one of the other three calls. */
void tutti_formula_add(struct tutti_formula *formula, int64_t coefficient, int variable);
void tutti_formula_at_most(struct tutti_formula *formula, int64_t bound);
void tutti_formula_at_least(struct tutti_formula *formula, int64_t bound);
void tutti_formula_equal(struct tutti_formula *formula, int64_t bound);

/* Adds the row `lesser` <= `greater`, which for Booleans is an implication. */
void tutti_formula_order(struct tutti_formula *formula, int lesser, int greater);

#endif
