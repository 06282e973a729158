#include "synth/build/groups.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "ir/hosts.h"
#include "support/array.h"
#include "support/text.h"
#include "synth/build/layout.h"
#include "topologies/shape/shape.h"

#define SEPARATORS "/;"

enum family { HOST, SOCKET, RAIL, FAMILY_COUNT };
/* In the singular, then in the plural. */
static const char *const FAMILIES[] = {"host", "socket", "rail", "hosts", "sockets", "rails"};

struct parser {
    const struct tutti_topology *machine;
    struct tutti_subgroups *groups;
    int *ranks; /* of the current group */
    int *sets;  /* by rank: the last set of groups that it is in */
    int set, listed_count;
};

static bool belong_together(const struct tutti_topology *machine, enum family family, int a, int b)
{
    if (family == RAIL)
        return tutti_topology_rank_index(machine, a) == tutti_topology_rank_index(machine, b);
    return tutti_nodes_have_same_host(tutti_topology_rank(machine, a),
                                      tutti_topology_rank(machine, b)) &&
           (family == HOST ||
            tutti_topology_rank(machine, a)->numa == tutti_topology_rank(machine, b)->numa);
}

enum tutti_status tutti_subgroups_add(struct tutti_subgroups *groups,
                                      const struct tutti_subgroup *group,
                                      const struct tutti_topology *machine, struct tutti_error *err)
{
    size_t bytes = group->rank_count * sizeof *group->ranks;
    for (size_t i = 0; i < groups->count; i++)
        if (groups->groups[i].rank_count == group->rank_count &&
            memcmp(groups->groups[i].ranks, group->ranks, bytes) == 0)
            return TUTTI_OK;
    if (group->rank_count <= 1 || group->rank_count == machine->rank_count)
        return TUTTI_OK;
    int *ranks = malloc(bytes);
    if (!ranks || !TUTTI_RESERVE(groups->groups, groups->capacity, groups->count + 1)) {
        free(ranks);
        return tutti_fail_memory(err, "listing groups");
    }
    groups->groups[groups->count] = *group;
    groups->groups[groups->count++].ranks = memcpy(ranks, group->ranks, bytes);
    return TUTTI_OK;
}

static enum tutti_status add_group(struct parser *parser, const char *kind, int number, int count,
                                   struct tutti_error *err)
{
    struct tutti_subgroup group = {.ranks = parser->ranks, .rank_count = count, .set = parser->set};
    for (int i = 0; i < count; i++)
        parser->sets[parser->ranks[i]] = parser->set;
    snprintf(group.label, sizeof group.label, "%s%d", kind, number);
    return tutti_subgroups_add(parser->groups, &group, parser->machine, err);
}

static enum tutti_status add_family(struct parser *parser, const char *word,
                                    struct tutti_error *err)
{
    const struct tutti_topology *machine = parser->machine;
    int chosen, number = 0;
    TUTTI_TRY(
        tutti_name_choose(word, "kind of group", FAMILIES, TUTTI_LENGTH(FAMILIES), &chosen, err));
    enum family family = chosen % FAMILY_COUNT;
    if (family == SOCKET && tutti_topology_rank(machine, 0)->numa == TUTTI_NONE)
        return tutti_fail(err, TUTTI_ERR_INPUT, "topology '%s' does not give its ranks a \"numa\"",
                          machine->name);
    parser->set++;
    for (int first = 0; first < machine->rank_count; first++) {
        int count = 0;
        for (int rank = first; parser->sets[first] != parser->set && rank < machine->rank_count;
             rank++)
            if (belong_together(machine, family, first, rank))
                parser->ranks[count++] = rank;
        if (count > 0)
            TUTTI_TRY(add_group(parser, FAMILIES[family], number++, count, err));
    }
    return TUTTI_OK;
}

/* A listed group joins the set of those before it, which run at the same time. If it has a rank in
 * common with one of them, it starts a new set. */
static enum tutti_status add_listed(struct parser *parser, const char *list,
                                    struct tutti_error *err)
{
    int count;
    TUTTI_TRY(tutti_ranks_parse(list, parser->machine->rank_count, parser->ranks, &count, err));
    if (count == parser->machine->rank_count && strchr(list, ','))
        return tutti_fail(
            err, TUTTI_ERR_INPUT,
            "'%s' is one group of all the ranks; put '/' between groups, as in 0-3/4-7", list);
    for (int i = 0; i < count; i++)
        parser->set += parser->sets[parser->ranks[i]] == parser->set;
    return add_group(parser, "group", parser->listed_count++, count, err);
}

/* A word ends at a comma, and a list of ranks only at a separator or a word. */
static size_t item_length(const char *text)
{
    size_t length = strcspn(text, "," SEPARATORS);
    while (!isalpha((unsigned char)text[0]) && text[length] == ',' &&
           !isalpha((unsigned char)text[length + 1 + strspn(text + length + 1, " ")]))
        length += 1 + strcspn(text + length + 1, "," SEPARATORS);
    return length;
}

static enum tutti_status parse_items(struct parser *parser, char *text, struct tutti_error *err)
{
    struct tutti_training_layout layout = {0};
    bool has_layout = false;
    for (bool is_last = false; !is_last;) {
        text += strspn(text, " ");
        size_t length = item_length(text);
        is_last = text[length] == '\0';
        text[length] = '\0';
        has_layout |= strchr(text, '=') != NULL;
        TUTTI_TRY(strchr(text, '=')                 ? tutti_training_layout_set(&layout, text, err)
                  : isalpha((unsigned char)text[0]) ? add_family(parser, text, err)
                                                    : add_listed(parser, text, err));
        text += length + 1;
    }
    return has_layout
               ? tutti_training_layout_add_groups(&layout, parser->machine, parser->groups, err)
               : TUTTI_OK;
}

enum tutti_status tutti_subgroups_parse(const char *list, const struct tutti_topology *machine,
                                        struct tutti_subgroups *groups, struct tutti_error *err)
{
    char *text = strdup(list);
    struct parser parser = {
        .machine = machine,
        .groups = groups,
        .ranks = tutti_array_create(machine->rank_count, sizeof *parser.ranks),
        .sets = tutti_array_create(machine->rank_count, sizeof *parser.sets),
        .set = tutti_subgroups_next_set(groups),
    };
    enum tutti_status status = text && parser.ranks && parser.sets
                                   ? parse_items(&parser, text, err)
                                   : tutti_fail_memory(err, "listing groups");
    free(text);
    free(parser.ranks);
    free(parser.sets);
    return status;
}

void tutti_subgroups_clear(struct tutti_subgroups *groups)
{
    for (size_t i = 0; i < groups->count; i++) {
        free(groups->groups[i].ranks);
        tutti_routes_destroy(groups->groups[i].routes);
        tutti_routes_destroy(groups->groups[i].own_routes);
    }
    free(groups->groups);
    *groups = (struct tutti_subgroups){0};
}
