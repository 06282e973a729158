/* Reads a repeat by rewriting the terms in one copy of its items for each value of i. */
#include <inttypes.h>
#include <string.h>

#include "ir/json/repeats.h"
#include "ir/maxima.h"
#include "support/array.h"
#include "support/json.h"

struct repeat {
    struct varying {
        const char *pattern;
        json_t *value; /* in the copy */
    } * varying;
    size_t count, capacity;
    int64_t values; /* in one round, where a long string counts as several */
    char *text;
    size_t text_capacity;
};

/* A term is at least 3 bytes long, and its value at most 16. */
enum { MOST_DIGITS = 9, MOST_GROWTH = 6, BYTES_PER_VALUE = 16 };

static int64_t read_digits(const char **at, int64_t otherwise)
{
    int64_t number = 0;
    int digits = 0;
    for (; digits < MOST_DIGITS && **at >= '0' && **at <= '9'; digits++)
        number = 10 * number + *(*at)++ - '0';
    return digits ? number : otherwise;
}

/* `*at` starts after the opening brace. Returns a negative number if there is no term. */
static int64_t read_term(const char **at, int i)
{
    int64_t stride = read_digits(at, 1), first = 0;
    if (*(*at)++ != 'i')
        return -1;
    if (**at == '+') {
        ++*at;
        first = read_digits(at, -1);
    }
    return first >= 0 && *(*at)++ == '}' ? first + stride * i : -1;
}

static enum tutti_status rewrite(struct repeat *repeat, struct varying varying, int i,
                                 struct tutti_error *err)
{
    if (!TUTTI_RESERVE(repeat->text, repeat->text_capacity, MOST_GROWTH * strlen(varying.pattern)))
        return tutti_fail_memory(err, "reading a repeat");
    char *end = repeat->text;
    int64_t number = 0;
    for (const char *at = varying.pattern; *at;) {
        if (*at++ != '{')
            *end++ = at[-1];
        else if ((number = read_term(&at, i)) >= 0)
            end += sprintf(end, "%" PRId64, number);
        else
            return tutti_fail(err, TUTTI_ERR_INPUT,
                              "'%.100s' has a brace that starts no term such as {i} or {8i+3}",
                              varying.pattern);
    }
    int failed = json_is_integer(varying.value)
                     ? json_integer_set(varying.value, number)
                     : json_string_setn_nocheck(varying.value, repeat->text, end - repeat->text);
    return failed ? tutti_fail_memory(err, "reading a repeat") : TUTTI_OK;
}

static bool is_one_term(const json_t *json)
{
    const char *at = json_string_value(json);
    return at && *at++ == '{' && read_term(&at, 0) >= 0 && !*at;
}

/* False when memory ran out. */
static bool find_terms(struct repeat *repeat, json_t *original, json_t *copy)
{
    const char *key, *pattern = json_string_value(original);
    json_t *member;
    repeat->values += 1 + (int64_t)json_string_length(original) / BYTES_PER_VALUE;
    for (size_t i = 0; i < json_array_size(original); i++)
        if (!find_terms(repeat, json_array_get(original, i), json_array_get(copy, i)))
            return false;
    json_object_foreach(original, key, member)
    {
        bool is_number = strcmp(key, TUTTI_REPEATED_NUMBER_KEY) == 0 && is_one_term(member);
        if ((is_number && json_object_set_new(copy, key, json_integer(0)) != 0) ||
            !find_terms(repeat, member, json_object_get(copy, key)))
            return false;
    }
    if (!pattern || !strchr(pattern, '{'))
        return true;
    if (!TUTTI_RESERVE(repeat->varying, repeat->capacity, repeat->count + 1))
        return false;
    repeat->varying[repeat->count++] = (struct varying){pattern, copy};
    return true;
}

static enum tutti_status read_round(struct repeat *repeat, const json_t *items, int i,
                                    tutti_item_reader *read_item, struct tutti_topology *topology,
                                    struct tutti_error *err)
{
    for (size_t at = 0; at < repeat->count; at++)
        TUTTI_TRY(rewrite(repeat, repeat->varying[at], i, err));
    for (size_t at = 0; at < json_array_size(items); at++) {
        enum tutti_status status = read_item(json_array_get(items, at), topology, err);
        if (status != TUTTI_OK) {
            tutti_error_prefix(err, "each[%zu], with i = %d", at, i);
            return status;
        }
    }
    return TUTTI_OK;
}

enum tutti_status tutti_repeat_read(const json_t *entry, tutti_item_reader *read_item,
                                    struct tutti_topology *topology, int64_t *values,
                                    struct tutti_error *err)
{
    const json_t *each = NULL;
    int rounds = 0;
    TUTTI_TRY(tutti_json_check_keys(entry, TUTTI_KEYS("repeat", "each"), err));
    TUTTI_TRY(
        tutti_json_get_int(entry, "repeat", TUTTI_REQUIRED, 1, TUTTI_MAX_LINKS, &rounds, err));
    TUTTI_TRY(tutti_json_get(entry, "each", JSON_ARRAY, TUTTI_REQUIRED, &each, err));
    struct repeat repeat = {0};
    json_t *items = json_deep_copy(each);
    enum tutti_status status = items && find_terms(&repeat, (json_t *)each, items)
                                   ? TUTTI_OK
                                   : tutti_fail_memory(err, "reading a repeat");
    if (status == TUTTI_OK && (*values += repeat.values * rounds) > TUTTI_MAX_REPEATED_VALUES)
        status = tutti_fail(err, TUTTI_ERR_INPUT,
                            "the repeats stand for more than the limit of %d values",
                            TUTTI_MAX_REPEATED_VALUES);
    for (int i = 0; status == TUTTI_OK && i < rounds; i++)
        status = read_round(&repeat, items, i, read_item, topology, err);
    json_decref(items);
    free(repeat.varying);
    free(repeat.text);
    return status;
}
