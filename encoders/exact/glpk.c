/* The glpk engine: solves the formula of model/ as a mixed-integer linear program, by GLPK's branch
 * and bound with a depth-first dive. */
#include <limits.h>
#include <math.h>

#include "encoders/exact/model/model.h"
#include "encoders/exact/policy.h"
#include "encoders/glpk_guard.h"
#include "support/array.h"
#include "support/random.h"

struct session {
    const struct tutti_formula *formula;
    glp_prob *problem;
    uint64_t seed;
    int64_t max_pivots, nodes;
    int *columns; /* of one row; GLPK counts from 1 */
    double *coefficients;
    enum tutti_verdict verdict;
    int64_t *values; /* by variable */
};

static int bound_type(int64_t low, int64_t high)
{
    if (low == INT64_MIN || high == INT64_MAX)
        return low == INT64_MIN ? GLP_UP : GLP_LO;
    return low == high ? GLP_FX : GLP_DB;
}

/* A power of two that brings the row's coefficients below 2. GLPK's tolerances are absolute,
 * and would be below the rounding errors of a row of sizes in bytes. */
static double scale_of(const struct tutti_formula *formula, const struct tutti_formula_row *row)
{
    int64_t largest = 1;
    for (int j = 0; j < row->count; j++)
        largest = TUTTI_MAX(largest, llabs(formula->terms[row->first + j].coefficient));
    return ldexp(1, -ilogb((double)largest));
}

/* Any solution will do, but the sends get random costs. These keep the simplex method from stalling
 * on ties, and make each seed search differently. */
static void load(const struct session *session)
{
    struct tutti_random random = {session->seed};
    const struct tutti_formula *formula = session->formula;
    glp_prob *problem = session->problem;
    glp_add_cols(problem, formula->variable_count);
    for (int i = 0; i < formula->variable_count; i++) {
        const struct tutti_formula_variable *variable = &formula->variables[i];
        glp_set_col_bnds(problem, i + 1, bound_type(variable->low, variable->high),
                         (double)variable->low, (double)variable->high);
        if (!formula->is_relaxed || variable->role == TUTTI_ROLE_ROUNDS)
            glp_set_col_kind(problem, i + 1, GLP_IV);
        if (variable->role == TUTTI_ROLE_SEND)
            glp_set_obj_coef(problem, i + 1, 1 + tutti_random_unit(&random));
    }
    if (formula->row_count)
        glp_add_rows(problem, formula->row_count);
    for (int i = 0; i < formula->row_count; i++) {
        const struct tutti_formula_row *row = &formula->rows[i];
        double scale = formula->is_weighted ? scale_of(formula, row) : 1;
        for (int j = 0; j < row->count; j++) {
            session->columns[j + 1] = formula->terms[row->first + j].variable + 1;
            session->coefficients[j + 1] =
                scale * (double)formula->terms[row->first + j].coefficient;
        }
        glp_set_mat_row(problem, i + 1, row->count, session->columns, session->coefficients);
        glp_set_row_bnds(problem, i + 1, bound_type(row->low, row->high), scale * (double)row->low,
                         scale * (double)row->high);
    }
}

/* Branches on the rounds first. Then it takes the sends of the earliest step, and rounds up the one
 * with the largest fractional part. */
static void branch(const struct session *session, glp_tree *tree)
{
    int best = 0;
    double best_score = -1;
    for (int column = 1; column <= session->formula->variable_count; column++) {
        if (!glp_ios_can_branch(tree, column))
            continue;
        const struct tutti_formula_variable *variable = &session->formula->variables[column - 1];
        double value = glp_get_col_prim(session->problem, column);
        double score = variable->role + 1 / (2 + variable->step - (value - floor(value)));
        if (score > best_score) {
            best = column;
            best_score = score;
        }
    }
    glp_ios_branch_upon(tree, best, GLP_UP_BRNCH);
}

static void on_callback(glp_tree *tree, void *info)
{
    struct session *session = info;
    int reason = glp_ios_reason(tree);
    session->nodes += reason == GLP_ISELECT;
    if (reason == GLP_IBINGO ||
        glp_get_it_cnt(session->problem) + session->nodes * TUTTI_EXACT_PIVOTS_PER_NODE >
            session->max_pivots)
        glp_ios_terminate(tree);
    else if (reason == GLP_IBRANCH)
        branch(session, tree);
}

static enum tutti_verdict search(struct session *session)
{
    glp_prob *problem = session->problem;
    glp_smcp simplex;
    glp_init_smcp(&simplex);
    simplex.msg_lev = GLP_MSG_OFF;
    simplex.meth = GLP_DUALP;
    simplex.it_lim = (int)session->max_pivots;
    if (glp_simplex(problem, &simplex) != 0)
        return TUTTI_GAVE_UP;
    if (glp_get_status(problem) != GLP_OPT)
        return glp_get_status(problem) == GLP_NOFEAS ? TUTTI_INFEASIBLE : TUTTI_GAVE_UP;

    glp_iocp integer;
    glp_init_iocp(&integer);
    integer.msg_lev = GLP_MSG_OFF;
    integer.bt_tech = GLP_BT_DFS;
    integer.cb_func = on_callback;
    integer.cb_info = session;
    int failure = glp_intopt(problem, &integer);
    int status = glp_mip_status(problem);
    if (status == GLP_OPT || status == GLP_FEAS)
        return TUTTI_FOUND;
    return !failure && status == GLP_NOFEAS ? TUTTI_INFEASIBLE : TUTTI_GAVE_UP;
}

static void load_and_search(void *argument)
{
    struct session *session = argument;
    glp_mem_limit(TUTTI_EXACT_MAX_MEGABYTES);
    load(session);
    session->verdict = search(session);
    for (int i = 0; session->verdict == TUTTI_FOUND && i < session->formula->variable_count; i++)
        session->values[i] = llround(glp_mip_col_val(session->problem, i + 1));
}

/* Gives up if GLPK runs out of memory or fails numerically. */
static enum tutti_verdict search_guarded(struct session *session)
{
    struct tutti_glpk glpk;
    bool succeeded = tutti_glpk_open(&glpk);
    session->problem = glpk.problem;
    succeeded = succeeded && tutti_glpk_call(&glpk, NULL, load_and_search, session);
    tutti_glpk_close(&glpk);
    return succeeded ? session->verdict : TUTTI_GAVE_UP;
}

static enum tutti_status solve_formula(const struct tutti_formula *formula,
                                       struct tutti_exact_trial trial, enum tutti_verdict *verdict,
                                       int64_t *values, struct tutti_error *err)
{
    double lines = formula->row_count + formula->variable_count;
    struct session session = {
        .formula = formula,
        .seed = trial.seed,
        .values = values,
        .max_pivots = (int64_t)fmin(
            (double)tutti_effort_buys(trial.effort, TUTTI_EXACT_PIVOT_LINES_PER_MS) / lines,
            INT_MAX),
        .columns = tutti_array_create(formula->variable_count + 1, sizeof(int)),
        .coefficients = tutti_array_create(formula->variable_count + 1, sizeof(double)),
    };
    bool allocated = session.columns && session.coefficients;
    if (allocated)
        *verdict = search_guarded(&session);
    free(session.columns);
    free(session.coefficients);
    return allocated ? TUTTI_OK : tutti_fail_memory(err, "starting GLPK");
}

const struct tutti_formula_solver tutti_solver_glpk = {
    .terms_per_ms = TUTTI_EXACT_GLPK_TERMS_PER_MS, .solve = solve_formula};

static enum tutti_status solve_task(const struct tutti_task *task, struct tutti_exact_trial trial,
                                    struct tutti_exact_outcome *outcome, struct tutti_error *err)
{
    /* The relaxation with a flow to each sink quickly refutes many tasks on which branching would
     * take long. */
    if (task->kind != TUTTI_TASK_ALLREDUCE && tutti_task_multicasts(task) && task->steps > 2) {
        struct tutti_exact_outcome relaxed = {0};
        TUTTI_TRY(tutti_model_solve(
            &tutti_solver_glpk, task, TUTTI_RELAXED_FLOWS,
            (struct tutti_exact_trial){tutti_effort_share(trial.effort, 4), trial.seed}, &relaxed,
            err));
        if (relaxed.verdict == TUTTI_INFEASIBLE) {
            outcome->verdict = TUTTI_INFEASIBLE;
            return TUTTI_OK;
        }
    }
    return tutti_model_solve(&tutti_solver_glpk, task, TUTTI_EXACT, trial, outcome, err);
}

static enum tutti_status decide(const struct tutti_attempt *attempt, struct tutti_answer *answer,
                                struct tutti_error *err)
{
    return tutti_exact_decide(solve_task, attempt, answer, err);
}

const struct tutti_engine tutti_engine_glpk = {
    .name = "glpk",
    .decide = decide,
    .is_complete = true,
    .proof_name = "glpk",
};
