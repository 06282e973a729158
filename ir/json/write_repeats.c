/* Finds the repeats in a list. Each item is reduced to the numbers in its strings and a hash of all
 * the rest, its form. Items repeat with some period if their forms do, and each number grows by the
 * same amount from one round to the next. This needs no knowledge of hosts, so it also serves tori,
 * and the stretches between the damaged hosts of a cluster. */
#include <string.h>

#include "ir/json/repeats.h"
#include "ir/policy.h"
#include "support/array.h"
#include "support/json.h"
#include "support/random.h"

struct finder {
    const struct tutti_item_list *list;
    struct item {
        uint64_t form;
        size_t first_number;
    } * items; /* with one more for the end */
    int *numbers;
    size_t number_count, number_capacity;
    bool has_brace; /* in the present item */
    bool out_of_memory;
};

struct stretch {
    int period, rounds;
};

enum { MOST_DIGITS = 9 };

/* The digits of the number that starts here, or 0. Leading zeros are no part of a number. */
static size_t number_length(const char *at)
{
    size_t length = strspn(at, "0123456789");
    return length > MOST_DIGITS || (length > 1 && *at == '0') ? 0 : length;
}

static void add_number(struct finder *finder, int number)
{
    if (TUTTI_RESERVE(finder->numbers, finder->number_capacity, finder->number_count + 1))
        finder->numbers[finder->number_count++] = number;
    else
        finder->out_of_memory = true;
}

static uint64_t add_text(struct finder *finder, uint64_t form, const char *at)
{
    for (size_t length; *at; at += TUTTI_MAX(length, 1)) {
        length = number_length(at);
        if (length)
            add_number(finder, (int)strtol(at, NULL, 10));
        finder->has_brace |= *at == '{';
        form = tutti_hash_add(form, length ? UINT8_MAX + 1 : (unsigned char)*at);
    }
    return tutti_hash_add(form, 0);
}

static uint64_t add_value(struct finder *finder, uint64_t form, json_t *json)
{
    const char *key;
    json_t *member;
    double number = json_number_value(json);
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    form =
        tutti_hash_add(tutti_hash_add(form, json_typeof(json) + 8 * json_array_size(json)), bits);
    for (size_t i = 0; i < json_array_size(json); i++)
        form = add_value(finder, form, json_array_get(json, i));
    json_object_foreach(json, key, member)
    {
        form = tutti_hash_text(form, key);
        if (strcmp(key, TUTTI_REPEATED_NUMBER_KEY) == 0)
            add_number(finder, (int)json_integer_value(member));
        else
            form = add_value(finder, form, member);
    }
    return json_is_string(json) ? add_text(finder, form, json_string_value(json)) : form;
}

static void reduce_items(struct finder *finder)
{
    for (int i = 0; i < finder->list->count && !finder->out_of_memory; i++) {
        json_t *json = tutti_item_list_at(finder->list, i);
        finder->has_brace = false;
        finder->out_of_memory = !json;
        uint64_t form = json ? add_value(finder, 0, json) : 0;
        /* A brace would be read as a term, so an item that has one is like no other. */
        finder->items[i].form = finder->has_brace ? (uint64_t)i : form;
        finder->items[i + 1].first_number = finder->number_count;
        json_decref(json);
    }
}

/* Whether an item continues the two that lie one and two periods before it. */
static bool continues(const struct finder *finder, int item, int period)
{
    const struct item *c = &finder->items[item], *b = c - period, *a = b - period;
    if (item >= finder->list->count || a->form != c->form || b->form != c->form)
        return false;
    for (size_t i = 0; i < c[1].first_number - c->first_number; i++) {
        int middle = finder->numbers[b->first_number + i];
        int stride = middle - finder->numbers[a->first_number + i];
        if (stride < 0 || finder->numbers[c->first_number + i] - middle != stride)
            return false;
    }
    return true;
}

/* The stretch from `first` that saves the most items. A longer period must reach further to be
 * better, so it is tried first where the best one ends. */
static struct stretch find_stretch(const struct finder *finder, int first)
{
    struct stretch best = {1, 1};
    int most = TUTTI_MIN(TUTTI_LONGEST_REPEAT_PERIOD, (finder->list->count - first) / 3);
    for (int period = 1, best_end = first; period <= most; period++) {
        int end = first + 2 * period;
        if (!continues(finder, TUTTI_MAX(end, best_end), period))
            continue;
        while (continues(finder, end, period))
            end++;
        int rounds = (end - first) / period;
        if (rounds >= 3 && (rounds - 1) * period > (best.rounds - 1) * best.period) {
            best = (struct stretch){period, rounds};
            best_end = end;
        }
    }
    return best;
}

/* The numbers of an item in its first two rounds, as far as they have been written. */
struct progression {
    const int *first, *second;
};

static void print_term(FILE *stream, struct progression *numbers)
{
    int first = *numbers->first++, stride = *numbers->second++ - first;
    if (stride == 0)
        fprintf(stream, "%d", first);
    else if (stride == 1)
        fprintf(stream, first ? "{i+%d}" : "{i}", first);
    else
        fprintf(stream, first ? "{%di+%d}" : "{%di}", stride, first);
}

static json_t *text_pattern(const char *at, struct progression *numbers)
{
    char *text = NULL;
    size_t bytes;
    FILE *stream = open_memstream(&text, &bytes);
    for (size_t length; stream && *at; at += TUTTI_MAX(length, 1)) {
        length = number_length(at);
        if (length)
            print_term(stream, numbers);
        else
            fputc(*at, stream);
    }
    json_t *json = stream && fclose(stream) == 0 ? json_string(text) : NULL;
    free(text);
    return json;
}

static json_t *pattern_of(json_t *json, struct progression *numbers)
{
    if (json_is_string(json))
        return text_pattern(json_string_value(json), numbers);
    if (!json_is_array(json) && !json_is_object(json))
        return json_incref(json);
    json_t *pattern = json_is_array(json) ? json_array() : json_object(), *member;
    const char *key;
    for (size_t i = 0; i < json_array_size(json); i++)
        tutti_json_append(&pattern, pattern_of(json_array_get(json, i), numbers));
    json_object_foreach(json, key, member)
    {
        bool is_listed = strcmp(key, TUTTI_REPEATED_NUMBER_KEY) == 0;
        if (is_listed && *numbers->first != *numbers->second) {
            tutti_json_set(&pattern, key, text_pattern("0", numbers));
            continue;
        }
        numbers->first += is_listed;
        numbers->second += is_listed;
        tutti_json_set(&pattern, key, pattern_of(member, numbers));
    }
    return pattern;
}

static json_t *stretch_json(const struct finder *finder, int first, struct stretch stretch)
{
    if (stretch.rounds == 1)
        return tutti_item_list_at(finder->list, first);
    json_t *each = json_array();
    for (int i = first; i < first + stretch.period; i++) {
        struct progression numbers = {finder->numbers + finder->items[i].first_number,
                                      finder->numbers +
                                          finder->items[i + stretch.period].first_number};
        json_t *item = tutti_item_list_at(finder->list, i);
        tutti_json_append(&each, pattern_of(item, &numbers));
        json_decref(item);
    }
    return json_pack("{si so}", "repeat", stretch.rounds, "each", each);
}

json_t *tutti_repeats_find(const struct tutti_item_list *list)
{
    struct finder finder = {.list = list};
    finder.items = tutti_array_create(list->count + 1, sizeof *finder.items);
    finder.out_of_memory =
        !finder.items || !TUTTI_RESERVE(finder.numbers, finder.number_capacity, 1);
    reduce_items(&finder);
    json_t *json = finder.out_of_memory ? NULL : json_array();
    for (int first = 0; json && first < list->count;) {
        struct stretch stretch = find_stretch(&finder, first);
        tutti_json_append(&json, stretch_json(&finder, first, stretch));
        first += stretch.period * stretch.rounds;
    }
    free(finder.items);
    free(finder.numbers);
    return json;
}
