#include "synth/build/writer.h"

#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include "algorithms/instance.h"
#include "algorithms/store/concurrency.h"
#include "ir/json.h"
#include "ir/maxima.h"
#include "ir/sum_tree.h"
#include "support/array.h"
#include "support/file.h"
#include "support/progress.h"
#include "synth/build/outdated.h"
#include "synth/report.h"

enum tutti_status tutti_build_writer_open(struct tutti_build_writer *writer,
                                          const struct tutti_topology *machine,
                                          const struct tutti_subgroups *groups,
                                          const struct tutti_budget *budget,
                                          struct tutti_error *err)
{
    TUTTI_TRY(tutti_commit_begin(&writer->commit, writer->folder, budget, err));
    return writer->commit.is_locked
               ? tutti_inventory_take(&writer->inventory, writer->folder, machine, groups, err)
               : TUTTI_OK;
}

/* A name holds the user's text, of which only the harmless characters may reach a path. A long one
 * loses its middle, since its end is what tells one machine's algorithms apart. */
static void name_file(const char *name, char file[NAME_MAX])
{
    enum { HEAD_BYTES = 130, TAIL_BYTES = 100 };
    size_t whole = strlen(name), head = TUTTI_MIN(whole, HEAD_BYTES);
    size_t tail = TUTTI_MIN(whole - head, TAIL_BYTES);
    snprintf(file, NAME_MAX, "%.*s%s.json", (int)head, name, name + whole - tail);
    for (size_t i = 0; i < head + tail; i++)
        if (!isalnum((unsigned char)file[i]) && (i == 0 || file[i] != '-'))
            file[i] = '_';
}

static json_t *roots_json(const struct tutti_index_entry *entry)
{
    json_t *roots = json_array();
    for (int root = 0; root < entry->members->rank_count; root++)
        if (tutti_index_entry_serves(entry, root))
            tutti_json_append(&roots, json_integer(root));
    return roots;
}

static enum tutti_status print_json(const struct tutti_build_writer *writer,
                                    const struct tutti_size_winner *winner,
                                    const struct tutti_index_entry *entry, struct tutti_error *err)
{
    char path[PATH_MAX];
    TUTTI_TRY(tutti_folder_path(writer->folder, entry->file, path, err));
    json_t *extra = json_pack("{sI}", "from_bytes", (json_int_t)winner->from_bytes);
    struct tutti_concurrency concurrency = tutti_concurrency_of(winner->algorithm);
    if (concurrency.groups > 0)
        tutti_json_set(&extra, "concurrency",
                       json_pack("{si sf sf}", "groups", concurrency.groups, "gb_per_s",
                                 tutti_cost_gb_per_s(&entry->cost), "bound_gb_per_s",
                                 concurrency.bound_gb_per_s));
    if (entry->automorphisms)
        tutti_json_set(&extra, "roots", roots_json(entry));
    enum tutti_status status =
        extra ? tutti_report(writer->call, "found", winner->algorithm, path, extra, err)
              : tutti_fail_memory(err, "describing an algorithm");
    json_decref(extra);
    return status;
}

/* Whether the file is named as a build names its files. Any other file is one that the user put
 * there. */
static bool is_built(const struct tutti_index_entry *entry)
{
    char file[NAME_MAX], collective[32];
    name_file(entry->name, file);
    snprintf(collective, sizeof collective, "-%s-", tutti_collective_name(entry->collective));
    return entry->collective != TUTTI_CUSTOM && strcmp(file, entry->file) == 0 &&
           strstr(entry->name, collective);
}

/* The winners of one search, for one group. */
struct batch {
    const struct tutti_winners *winners;
    const struct tutti_topology *topology;
    const struct tutti_automorphisms *automorphisms;
    struct tutti_topology_digest wiring;
    struct tutti_cost *costs;
};

/* Whether the batch serves every call that the entry does. */
static bool serves_same_calls(const struct tutti_index_entry *entry, const struct batch *batch)
{
    const struct tutti_algorithm *algorithm = batch->winners->winners[0].algorithm;
    bool is_same = entry->collective == algorithm->collective &&
                   entry->wiring.hash == batch->wiring.hash &&
                   entry->members->rank_count == batch->topology->rank_count;
    for (int rank = 0; is_same && rank < batch->topology->rank_count; rank++)
        is_same = tutti_ranks_are_same(tutti_topology_rank(entry->members, rank),
                                       tutti_topology_rank(batch->topology, rank)) &&
                  (!tutti_index_entry_serves(entry, rank) ||
                   tutti_automorphisms_class(batch->automorphisms, rank) ==
                       tutti_automorphisms_class(batch->automorphisms, algorithm->root));
    return is_same;
}

static bool is_matched_at_every_size(const struct tutti_cost *old, const struct batch *batch,
                                     const struct tutti_cost_model *model)
{
    enum { OCTAVES = 44, SIZES_PER_OCTAVE = 8 };
    const double rounding = 1 + 1e-9; /* An index holds costs in decimal. */
    for (int i = 0; i <= OCTAVES * SIZES_PER_OCTAVE; i++) {
        double bytes = exp2((double)i / SIZES_PER_OCTAVE), best_us = INFINITY;
        for (size_t j = 0; j < batch->winners->count; j++)
            best_us = fmin(best_us, tutti_cost_predict_us(&batch->costs[j], model, bytes));
        if (best_us > rounding * tutti_cost_predict_us(old, model, bytes))
            return false;
    }
    return true;
}

/* A file that declares a summation tree serves jobs that no other can, so the two kinds leave each
 * other alone. But the files of one machine must all declare the same tree. */
static bool is_superseded(const struct tutti_index_entry *entry, const struct batch *batch,
                          const struct tutti_cost_model *model)
{
    uint64_t tree = tutti_sum_tree_hash(batch->winners->winners[0].algorithm->sum_tree);
    if (entry->sum_tree != tree)
        return entry->sum_tree && tree;
    /* An older file that promised more would be chosen, and spoil the plan for the other groups. */
    if (tutti_concurrency_of(batch->winners->winners[0].algorithm).groups > 0)
        return true;
    return is_matched_at_every_size(&entry->cost, batch, NULL) &&
           is_matched_at_every_size(&entry->cost, batch, model);
}

/* Retires the earlier files that the new ones match or beat, both by the runtime's cost model and
 * by the build's. A file that a tuning table names won a measurement, and stays in any case. */
static enum tutti_status retire_superseded(struct tutti_build_writer *writer,
                                           const struct batch *batch, struct tutti_error *err)
{
    struct tutti_inventory *inventory = &writer->inventory;
    for (size_t i = 0; i < batch->winners->count; i++)
        TUTTI_TRY(
            tutti_concurrent_cost(batch->winners->winners[i].algorithm, &batch->costs[i], err));
    for (size_t i = inventory->index.count; i-- > 0;) {
        const struct tutti_index_entry *entry = &inventory->index.entries[i];
        if (serves_same_calls(entry, batch) && is_built(entry) &&
            !tutti_inventory_is_tuned(inventory, entry->name) &&
            is_superseded(entry, batch, &writer->model))
            TUTTI_TRY(tutti_inventory_retire(inventory, i, err));
    }
    return TUTTI_OK;
}

static bool is_free(const struct tutti_build_writer *writer, const char *file)
{
    const struct tutti_index *index = &writer->inventory.index;
    char path[PATH_MAX];
    struct stat facts;
    return !tutti_index_find(index, file) &&
           (json_object_get(index->retiring, file) ||
            tutti_folder_path(writer->folder, file, path, NULL) != TUTTI_OK ||
            lstat(path, &facts) != 0);
}

/* Numbers the name until its file is free, or already holds this algorithm. */
static enum tutti_status choose_name(const struct tutti_build_writer *writer,
                                     const struct batch *batch, struct tutti_algorithm *algorithm,
                                     char file[NAME_MAX], struct tutti_error *err)
{
    char name[TUTTI_MAX_NAME_BYTES + 1];
    TUTTI_TRY(tutti_algorithm_name_by_instance(algorithm, err));
    snprintf(name, sizeof name, "%s", algorithm->name);
    for (int number = 2;; number++) {
        name_file(algorithm->name, file);
        const struct tutti_index_entry *entry = tutti_index_find(&writer->inventory.index, file);
        if (is_free(writer, file) || (entry && serves_same_calls(entry, batch) &&
                                      entry->fingerprint == tutti_algorithm_fingerprint(algorithm)))
            return TUTTI_OK;
        TUTTI_TRY(tutti_algorithm_rename(algorithm, err, "%s-%d", name, number));
    }
}

static enum tutti_status put_one(struct tutti_build_writer *writer, const struct batch *batch,
                                 const struct tutti_size_winner *winner, struct tutti_error *err)
{
    struct tutti_algorithm *algorithm = winner->algorithm;
    struct tutti_topology *own = algorithm->topology;
    algorithm->topology = tutti_topology_retain(batch->topology);
    tutti_topology_release(own);

    char file[NAME_MAX], path[PATH_MAX];
    struct tutti_index *index = &writer->inventory.index;
    TUTTI_TRY(choose_name(writer, batch, algorithm, file, err));
    TUTTI_TRY(tutti_folder_path(writer->commit.staging, file, path, err));
    TUTTI_TRY(tutti_algorithm_save(algorithm, path, err));
    TUTTI_TRY(tutti_index_add(index, writer->commit.staging, file, algorithm, err));
    struct tutti_index_entry *entry = tutti_index_find(index, file);
    entry->automorphisms = tutti_automorphisms_retain(batch->automorphisms);
    json_object_del(index->retiring, file);
    writer->file_count++;
    return writer->call->json ? print_json(writer, winner, entry, err) : TUTTI_OK;
}

enum tutti_status tutti_build_writer_put(struct tutti_build_writer *writer,
                                         const struct tutti_winners *winners,
                                         const struct tutti_topology *topology,
                                         const struct tutti_automorphisms *automorphisms,
                                         struct tutti_error *err)
{
    if (winners->count == 0)
        return TUTTI_OK;
    struct batch batch = {.winners = winners, .topology = topology, .automorphisms = automorphisms};
    TUTTI_TRY(tutti_topology_digest(topology, &batch.wiring, err));
    batch.costs = tutti_array_create(winners->count, sizeof *batch.costs);
    enum tutti_status status = batch.costs ? retire_superseded(writer, &batch, err)
                                           : tutti_fail_memory(err, "comparing algorithms");
    for (size_t i = 0; status == TUTTI_OK && i < winners->count; i++)
        status = put_one(writer, &batch, &winners->winners[i], err);
    free(batch.costs);
    writer->is_incomplete |= status != TUTTI_OK;
    return status;
}

static enum tutti_status apply(struct tutti_build_writer *writer, struct tutti_error *err)
{
    struct tutti_inventory *inventory = &writer->inventory;
    for (void *at = json_object_iter(inventory->changed_tables); at;
         at = json_object_iter_next(inventory->changed_tables, at)) {
        char path[PATH_MAX];
        TUTTI_TRY(tutti_folder_path(writer->commit.staging, json_object_iter_key(at), path, err));
        TUTTI_TRY(tutti_json_save(json_object_iter_value(at), path, err));
    }
    /* The user's own files stay out of the index, so that they can be edited freely. */
    for (size_t i = inventory->index.count; i-- > 0;)
        if (!is_built(&inventory->index.entries[i]))
            tutti_index_remove(&inventory->index, i);
    TUTTI_TRY(tutti_commit_apply(&writer->commit, &inventory->index, err));
    tutti_progress_clear();
    if (inventory->outdated_count > 0)
        tutti_cli_warn("%d algorithms were for another wiring of this machine, and are now in "
                       "%s/" TUTTI_FOLDER_RETIRED "%s",
                       inventory->outdated_count, writer->folder,
                       json_object_size(inventory->changed_tables)
                           ? ", as are the tuning rules that were measured on it"
                           : "");
    return TUTTI_OK;
}

enum tutti_status tutti_build_writer_close(struct tutti_build_writer *writer,
                                           enum tutti_status status, struct tutti_error *err)
{
    enum tutti_status applied = TUTTI_OK;
    if (writer->file_count > 0 && !writer->is_incomplete)
        applied = apply(writer, status == TUTTI_OK ? err : NULL);
    tutti_commit_end(&writer->commit);
    tutti_inventory_clear(&writer->inventory);
    return status == TUTTI_OK ? applied : status;
}
