#include "encoders/exact/model/export.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "encoders/exact/model/model.h"
#include "encoders/exact/policy.h"
#include "ir/claims.h"
#include "support/array.h"
#include "support/file.h"
#include "support/text.h"

/* Some readers of the LP format take only a few hundred characters on a line. */
#define TERMS_PER_LINE 4

struct exporter {
    const struct tutti_instance *instance;
    struct tutti_model model;
    size_t *send_positions; /* by variable: a send's position in the model's table */
};

struct name {
    char text[48];
};

static struct name name_of(const struct exporter *exporter, int number)
{
    const struct tutti_task *task = exporter->model.task;
    const struct tutti_formula_variable *variable = &exporter->model.formula.variables[number];
    size_t position = exporter->send_positions[number];
    struct name name;
    if (variable->role == TUTTI_ROLE_SEND)
        snprintf(name.text, sizeof name.text, "send_%zu_%d_%zu",
                 position / task->routes->count / task->steps, variable->step,
                 position % task->routes->count);
    else if (variable->role == TUTTI_ROLE_ROUNDS)
        snprintf(name.text, sizeof name.text, "rounds_%d", variable->step);
    else
        snprintf(name.text, sizeof name.text, "x%d", number);
    return name;
}

/* A name is the user's text, and must not end the comment that it is in. */
static void write_name(FILE *stream, const char *name)
{
    char text[64];
    snprintf(text, sizeof text, "%s", name);
    tutti_text_make_printable(text);
    fprintf(stream, " %s", text);
}

static void write_legend(FILE *stream, const struct exporter *exporter, char comment)
{
    const struct tutti_instance *instance = exporter->instance;
    const struct tutti_task *task = exporter->model.task;
    fprintf(stream, "%c %s with root %d on", comment,
            tutti_collective_name(instance->problem.collective), instance->problem.root);
    write_name(stream, instance->problem.routes->topology->name);
    fprintf(stream, ", (C,S,R) = (%d,%d,%" PRId64 ")\n", instance->chunks, instance->steps,
            instance->rounds);
    fprintf(stream, "%c It covers %s.\n", comment,
            tutti_claim_scope_describe(tutti_claim_scope_of(instance->problem.routes)).text);
    fprintf(stream, "%c send_K_T_I: %s route I in step T. rounds_T: the rounds of step T.\n",
            comment,
            instance->problem.list            ? "how many chunks of commodity K take"
            : exporter->model.formula.is_flow ? "how many chunks of the K-th source take"
                                              : "whether chunk K takes");
    for (int i = 0; instance->problem.list && i < exporter->model.commodities; i++) {
        const struct tutti_exact_demand *demand = tutti_model_demand(&exporter->model, i);
        fprintf(stream, "%c commodity %d, of weight %" PRId64 "/%" PRId64 ", is of blocks", comment,
                i, demand->weight, task->round_weight);
        do
            fprintf(stream, " %td", demand->block - instance->problem.list->blocks);
        while (++demand < tutti_model_demand(&exporter->model, i + 1));
        fputc('\n', stream);
    }
    if (task->reversed)
        fprintf(stream, "%c The algorithm is this schedule played backwards.\n", comment);
    for (int i = 0; i < task->routes->count; i++) {
        const struct tutti_route *route = &task->routes->routes[i];
        fprintf(stream, "%c route %d:", comment, i);
        write_name(stream, tutti_task_node(task, route->source)->name);
        for (int hop = 0; hop < route->via_count; hop++)
            write_name(stream, tutti_task_node(task, route->via[hop])->name);
        write_name(stream, tutti_task_node(task, route->destination)->name);
        fputc('\n', stream);
    }
}

static void write_smt_number(FILE *stream, int64_t number)
{
    fprintf(stream, number < 0 ? "(- %" PRId64 ")" : "%" PRId64, imaxabs(number));
}

static void write_smt_row(FILE *stream, const struct exporter *exporter,
                          const struct tutti_formula_row *row, const char *relation, int64_t bound)
{
    fprintf(stream, "(assert (%s%s", relation, row->count > 1 ? " (+" : row->count ? "" : " 0");
    for (int i = 0; i < row->count; i++) {
        struct tutti_formula_term term = exporter->model.formula.terms[row->first + i];
        if (term.coefficient != 1) {
            fputs(" (* ", stream);
            write_smt_number(stream, term.coefficient);
        }
        fprintf(stream, " %s%s", name_of(exporter, term.variable).text,
                term.coefficient != 1 ? ")" : "");
    }
    fputs(row->count > 1 ? ") " : " ", stream);
    write_smt_number(stream, bound);
    fputs("))\n", stream);
}

/* The format has no row without a term, so such a row gets x0, which is fixed at 0. */
static void write_lp_row(FILE *stream, const struct exporter *exporter,
                         const struct tutti_formula_row *row, const char *relation, int64_t bound)
{
    if (row->count == 0)
        fputs(" x0", stream);
    for (int i = 0; i < row->count; i++) {
        struct tutti_formula_term term = exporter->model.formula.terms[row->first + i];
        fprintf(stream, "%s %c %" PRId64 " %s", i && i % TERMS_PER_LINE == 0 ? "\n  " : "",
                term.coefficient < 0 ? '-' : '+', imaxabs(term.coefficient),
                name_of(exporter, term.variable).text);
    }
    fprintf(stream, " %s %" PRId64 "\n", relation, bound);
}

typedef void row_writer(FILE *stream, const struct exporter *exporter,
                        const struct tutti_formula_row *row, const char *relation, int64_t bound);

static void write_rows(FILE *stream, const struct exporter *exporter, row_writer *write_row)
{
    const struct tutti_formula *formula = &exporter->model.formula;
    for (int i = 0; i < formula->row_count; i++) {
        const struct tutti_formula_row *row = &formula->rows[i];
        if (row->low != INT64_MIN)
            write_row(stream, exporter, row, row->low == row->high ? "=" : ">=", row->low);
        if (row->high != INT64_MAX && row->low != row->high)
            write_row(stream, exporter, row, "<=", row->high);
    }
}

static enum tutti_status write_smt(FILE *stream, const void *content, struct tutti_error *err)
{
    (void)err;
    const struct exporter *exporter = content;
    const struct tutti_formula *formula = &exporter->model.formula;
    write_legend(stream, exporter, ';');
    fputs("(set-info :smt-lib-version 2.6)\n(set-logic QF_LIA)\n", stream);
    for (int i = 0; i < formula->variable_count; i++) {
        const struct tutti_formula_variable *variable = &formula->variables[i];
        struct name name = name_of(exporter, i);
        if (variable->low < variable->high)
            fprintf(stream, "(declare-const %s Int) (assert (<= %" PRId64 " %s %" PRId64 "))\n",
                    name.text, variable->low, name.text, variable->high);
    }
    write_rows(stream, exporter, write_smt_row);
    fputs("(check-sat)\n", stream);
    return TUTTI_OK;
}

static enum tutti_status write_lp(FILE *stream, const void *content, struct tutti_error *err)
{
    (void)err;
    const struct exporter *exporter = content;
    const struct tutti_formula *formula = &exporter->model.formula;
    write_legend(stream, exporter, '\\');
    fputs("Minimize\n nothing: x0\nSubject To\n x0 = 0\n", stream);
    write_rows(stream, exporter, write_lp_row);
    fputs("Bounds\n", stream);
    for (int i = 0; i < formula->variable_count; i++)
        if (formula->variables[i].low < formula->variables[i].high)
            fprintf(stream, " %" PRId64 " <= %s <= %" PRId64 "\n", formula->variables[i].low,
                    name_of(exporter, i).text, formula->variables[i].high);
    fputs("Generals\n x0\n", stream);
    for (int i = 0; i < formula->variable_count; i++)
        if (formula->variables[i].low < formula->variables[i].high)
            fprintf(stream, " %s\n", name_of(exporter, i).text);
    fputs("End\n", stream);
    return TUTTI_OK;
}

static enum tutti_status save(struct exporter *exporter, const char *path,
                              tutti_file_writer *writer, struct tutti_error *err)
{
    const struct tutti_model *model = &exporter->model;
    if (model->formula.too_large)
        return tutti_fail(
            err, TUTTI_ERR_INPUT,
            "%s: the model is past the limit of %d terms, 2^26 rounds or coefficients of 62 bits",
            path, TUTTI_EXACT_MAX_EXPORTED_TERMS);
    exporter->send_positions = tutti_array_create(model->formula.variable_count, sizeof(size_t));
    if (model->formula.out_of_memory || !exporter->send_positions)
        return tutti_fail_memory(err, "encoding the instance");
    size_t count = (size_t)model->commodities * model->task->steps * model->task->routes->count;
    for (size_t i = 0; i < count; i++)
        exporter->send_positions[model->sends[i]] = i;
    return tutti_file_write(path, writer, exporter, err);
}

enum tutti_status tutti_model_export(const struct tutti_instance *instance, const char *path,
                                     struct tutti_error *err)
{
    const char *dot = strrchr(path, '.');
    bool is_smt = dot && strcasecmp(dot, ".smt2") == 0;
    if (!is_smt && !(dot && strcasecmp(dot, ".lp") == 0))
        return tutti_fail(err, TUTTI_ERR_INPUT, "%s: a model's name must end in .smt2 or .lp",
                          path);
    struct tutti_task task = {0};
    struct exporter exporter = {instance, {.task = &task, .is_plain = true}, NULL};
    tutti_formula_init(&exporter.model.formula, TUTTI_EXACT_MAX_EXPORTED_TERMS);
    enum tutti_status status = tutti_task_of_instance(instance, &task, err);
    if (status == TUTTI_OK) {
        tutti_model_build(&exporter.model);
        status = save(&exporter, path, is_smt ? write_smt : write_lp, err);
    }
    free(exporter.send_positions);
    tutti_model_release(&exporter.model);
    tutti_task_release(&task);
    return status;
}
