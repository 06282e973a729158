#include "synth/building/shelf.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "ir/claims.h"
#include "ir/json.h"
#include "ir/support/array.h"
#include "ir/support/file.h"
#include "ir/support/progress.h"
#include "ir/support/text.h"
#include "synth/portfolio.h"
#include "synth/report.h"

enum tutti_status tutti_shelf_open(struct tutti_shelf *shelf, struct tutti_error *err)
{
    TUTTI_TRY(tutti_folder_create(shelf->folder, err));
    TUTTI_TRY(tutti_index_load(shelf->folder, &shelf->index, err));
    for (size_t i = shelf->index.count; i-- > 0;)
        if (!tutti_index_is_fresh(&shelf->index.entries[i], shelf->folder))
            tutti_index_remove(&shelf->index, i);
    return TUTTI_OK;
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

static enum tutti_status report(const struct tutti_shelf *shelf,
                                const struct tutti_size_winner *winner, const char *path,
                                struct tutti_error *err)
{
    if (shelf->call->json) {
        json_t *extra = json_pack("{sI}", "from_bytes", (json_int_t)winner->from_bytes);
        enum tutti_status status =
            extra ? tutti_report(shelf->call, "found", winner->algorithm, path, extra, err)
                  : tutti_fail_memory(err, "describing an algorithm");
        json_decref(extra);
        return status;
    }
    const struct tutti_index_entry *entry = &shelf->index.entries[shelf->index.count - 1];
    tutti_progress_clear();
    if (shelf->file_count == 1)
        printf("%-13s %4s %9s %5s %9s %9s  %s\n", "collective", "root", "from size", "steps",
               "cost", "bound", "file");
    char root[16] = "";
    if (tutti_collective_has_root(entry->collective))
        snprintf(root, sizeof root, "%d", entry->root);
    printf("%-13s %4s %9s %5d %9.4g %9.4g  %s\n", tutti_collective_name(entry->collective), root,
           tutti_size_format(winner->from_bytes).text, entry->cost.steps,
           tutti_fraction_value(entry->cost.pipelined),
           tutti_fraction_value(winner->algorithm->claims->bounds.cost.cost), entry->file);
    return TUTTI_OK;
}

static enum tutti_status put_one(struct tutti_shelf *shelf, const struct tutti_winners *winners,
                                 size_t position, const struct tutti_topology *topology,
                                 struct tutti_error *err)
{
    struct tutti_algorithm *algorithm = winners->winners[position].algorithm;
    struct tutti_topology *own = algorithm->topology;
    algorithm->topology = tutti_topology_retain(topology);
    tutti_topology_release(own);
    TUTTI_TRY(tutti_portfolio_name(algorithm, err));
    for (size_t i = 0; i < position; i++)
        if (strcmp(winners->winners[i].algorithm->name, algorithm->name) == 0)
            TUTTI_TRY(tutti_algorithm_rename(algorithm, err, "%s-%zu",
                                             winners->winners[i].algorithm->name, position));

    char file[NAME_MAX], path[PATH_MAX];
    name_file(algorithm->name, file);
    TUTTI_TRY(tutti_folder_path(shelf->folder, file, path, err));
    TUTTI_TRY(tutti_algorithm_save(algorithm, path, err));
    TUTTI_TRY(tutti_index_add(&shelf->index, shelf->folder, file, algorithm, err));
    shelf->file_count++;
    return report(shelf, &winners->winners[position], path, err);
}

enum tutti_status tutti_shelf_put(struct tutti_shelf *shelf, const struct tutti_winners *winners,
                                  const struct tutti_topology *topology, struct tutti_error *err)
{
    for (size_t i = 0; i < winners->count; i++)
        TUTTI_TRY(put_one(shelf, winners, i, topology, err));
    if (winners->count == 0 || shelf->is_cut_short)
        return TUTTI_OK;
    for (size_t i = shelf->index.count - winners->count; i-- > 0;) {
        const struct tutti_index_entry *entry = &shelf->index.entries[i];
        const struct tutti_algorithm *algorithm = winners->winners[0].algorithm;
        char path[PATH_MAX];
        if (entry->collective != algorithm->collective || entry->root != algorithm->root ||
            !tutti_index_has_members(entry, topology))
            continue;
        TUTTI_TRY(tutti_folder_path(shelf->folder, entry->file, path, err));
        if (remove(path) == 0)
            tutti_index_remove(&shelf->index, i);
    }
    return TUTTI_OK;
}

enum tutti_status tutti_shelf_close(struct tutti_shelf *shelf, enum tutti_status status,
                                    struct tutti_error *err)
{
    enum tutti_status saved = TUTTI_OK;
    if (shelf->file_count > 0)
        saved = tutti_index_save(&shelf->index, shelf->folder, status == TUTTI_OK ? err : NULL);
    tutti_index_clear(&shelf->index);
    return status == TUTTI_OK ? saved : status;
}
