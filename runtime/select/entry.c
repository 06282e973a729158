#include "runtime/select/entry.h"

#include <string.h>

#include "algorithms/store/concurrency.h"
#include "algorithms/store/folder.h"
#include "ir/json.h"
#include "ir/sum_tree.h"
#include "ir/verify.h"
#include "support/array.h"
#include "support/random.h"

static uint64_t hash_program(const struct tutti_index_entry *summary)
{
    uint64_t hash = tutti_hash_text(summary->fingerprint, summary->name);
    /* The latency is rounded to a millionth, since an index holds it in decimal. */
    hash = tutti_hash_add(hash, (uint64_t)TUTTI_MIN(summary->cost.latency_us * 1e6 + 0.5, 0x1p63));
    for (int rank = 0; rank < summary->members->rank_count; rank++) {
        const struct tutti_node *node = tutti_topology_rank(summary->members, rank);
        hash = tutti_hash_text(hash, node->host ? node->host : "");
        hash = tutti_hash_text(hash, node->device ? node->device : "");
        hash = tutti_hash_add(hash, node->index);
    }
    return summary->automorphisms ? tutti_hash_add(hash, summary->automorphisms->hash) : hash;
}

struct tutti_entry *tutti_entry_of_summary(const struct tutti_index_entry *summary,
                                           const char *path)
{
    struct tutti_entry *entry = malloc(sizeof *entry);
    if (!entry)
        return NULL;
    *entry = (struct tutti_entry){
        .name = strdup(summary->name),
        .path = path ? strdup(path) : NULL,
        .collective = summary->collective,
        .root = summary->root,
        .fingerprint = summary->fingerprint,
        .sum_tree = summary->sum_tree,
        .cost = summary->cost,
        .members = tutti_topology_retain(summary->members),
        .program_digest = hash_program(summary),
        .references = 1,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .file_bytes = summary->file_bytes,
        .checksum = summary->checksum,
        .automorphisms = tutti_automorphisms_retain(summary->automorphisms),
    };
    if (tutti_members_name_hosts(summary->members))
        entry->wiring = summary->wiring;
    if (entry->name && (entry->path || !path))
        return entry;
    tutti_entry_release(entry);
    return NULL;
}

struct tutti_entry *tutti_entry_of_image(struct tutti_entry *original, int root)
{
    struct tutti_index_entry summary = {
        .name = original->name,
        .collective = original->collective,
        .root = root,
        .fingerprint = tutti_hash_add(original->program_digest, root),
        .cost = original->cost,
        .wiring = original->wiring,
        .members = original->members,
    };
    struct tutti_entry *entry = tutti_entry_of_summary(&summary, original->path);
    if (entry)
        entry->original = tutti_entry_retain(original);
    return entry;
}

enum tutti_status tutti_entry_create(struct tutti_algorithm *algorithm, const char *path,
                                     struct tutti_entry **out, struct tutti_error *err)
{
    struct tutti_index_entry summary = {
        .name = algorithm->name,
        .collective = algorithm->collective,
        .root = algorithm->root,
        .fingerprint = tutti_algorithm_fingerprint(algorithm),
        .sum_tree = tutti_sum_tree_hash(algorithm->sum_tree),
        .members = algorithm->topology,
    };
    enum tutti_status status = tutti_concurrent_cost(algorithm, &summary.cost, err);
    if (status == TUTTI_OK && path && tutti_members_name_hosts(algorithm->topology))
        status = tutti_topology_digest(algorithm->topology, &summary.wiring, err);
    struct tutti_entry *entry = status == TUTTI_OK ? tutti_entry_of_summary(&summary, path) : NULL;
    if (!entry) {
        tutti_algorithm_destroy(algorithm);
        return status == TUTTI_OK ? tutti_fail_memory(err, "listing an algorithm") : status;
    }
    entry->algorithm = algorithm;
    *out = entry;
    return TUTTI_OK;
}

struct tutti_entry *tutti_entry_retain(struct tutti_entry *entry)
{
    atomic_fetch_add(&entry->references, 1);
    return entry;
}

void tutti_entry_release(struct tutti_entry *entry)
{
    if (!entry || atomic_fetch_sub(&entry->references, 1) > 1)
        return;
    tutti_algorithm_destroy(entry->algorithm);
    tutti_topology_release(entry->members);
    tutti_automorphisms_release(entry->automorphisms);
    tutti_entry_release(entry->original);
    pthread_mutex_destroy(&entry->lock);
    free(entry->text);
    free(entry->name);
    free(entry->path);
    free(entry);
}

/* Takes ownership of the text. If that turns out to hold a different algorithm from the one that
 * the index described, the entry is left without one. */
static enum tutti_status parse(struct tutti_entry *entry, char *text, size_t length,
                               struct tutti_error *err)
{
    struct tutti_algorithm *algorithm;
    TUTTI_TRY(tutti_algorithm_parse(text, length, entry->path, &algorithm, err));
    if (tutti_algorithm_fingerprint(algorithm) == entry->fingerprint &&
        (!entry->sum_tree || entry->sum_tree == tutti_sum_tree_hash(algorithm->sum_tree)) &&
        algorithm->collective == entry->collective && algorithm->root == entry->root &&
        algorithm->topology->rank_count == entry->members->rank_count)
        entry->algorithm = algorithm;
    else
        tutti_algorithm_destroy(algorithm);
    return TUTTI_OK;
}

static enum tutti_status load(struct tutti_entry *entry, struct tutti_error *err)
{
    char folder[PATH_MAX], *text = entry->text, *slash = strrchr(entry->path, '/');
    size_t length = entry->text_bytes;
    entry->text = NULL;
    if (text)
        TUTTI_TRY(parse(entry, text, length, err));
    snprintf(folder, sizeof folder, "%.*s", (int)(slash + 1 - entry->path), entry->path);
    struct tutti_index_entry summary = {
        .file = slash + 1, .file_bytes = entry->file_bytes, .checksum = entry->checksum};
    for (int place = TUTTI_PLACE_STAGED; !entry->algorithm; place++) {
        TUTTI_TRY(tutti_folder_read(folder, &summary, &place, &text, &length, err));
        TUTTI_TRY(parse(entry, text, length, err));
    }
    return TUTTI_OK;
}

/* The index is trusted no more than a file, so the image is verified as one. */
static enum tutti_status make_image(struct tutti_entry *entry, struct tutti_error *err)
{
    const struct tutti_algorithm *original;
    struct tutti_algorithm *image = NULL;
    TUTTI_TRY(tutti_entry_algorithm(entry->original, &original, err));
    enum tutti_status status = tutti_automorphisms_move_root(entry->original->automorphisms,
                                                             original, entry->root, &image, err);
    if (status == TUTTI_OK)
        status = tutti_algorithm_verify(image, err);
    if (status == TUTTI_OK) {
        entry->algorithm = image;
        return TUTTI_OK;
    }
    tutti_algorithm_destroy(image);
    tutti_error_prefix(err, "%s, as " TUTTI_INDEX_FILE " lists it", entry->path);
    return status;
}

enum tutti_status tutti_entry_algorithm(struct tutti_entry *entry,
                                        const struct tutti_algorithm **algorithm,
                                        struct tutti_error *err)
{
    pthread_mutex_lock(&entry->lock);
    enum tutti_status status = entry->algorithm  ? TUTTI_OK
                               : entry->original ? make_image(entry, err)
                                                 : load(entry, err);
    *algorithm = entry->algorithm;
    pthread_mutex_unlock(&entry->lock);
    return status;
}

/* The number is rounded to a float, since an index holds it in decimal. */
static uint64_t hash_number(uint64_t hash, double number)
{
    float rounded = (float)number;
    uint32_t bits;
    memcpy(&bits, &rounded, sizeof bits);
    return tutti_hash_add(hash, bits);
}

uint64_t tutti_entry_digest(const struct tutti_entry *entry)
{
    const struct tutti_cost *cost = &entry->cost;
    uint64_t hash = tutti_hash_add(entry->program_digest + entry->sum_tree, entry->wiring.hash);
    hash = hash_number(hash, tutti_fraction_value(cost->pipelined));
    hash = hash_number(hash_number(hash, cost->slowdown), cost->ll_slowdown);
    hash = tutti_hash_add(hash_number(hash, cost->reduced), cost->generation);
    return hash_number(hash_number(hash, cost->unsliced), cost->round_us_per_byte);
}
