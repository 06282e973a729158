#include "topologies/shape/host_names.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "ir/maxima.h"
#include "support/array.h"
#include "support/counters.h"
#include "support/random.h"

#define SEPARATORS ", \t\r\n"
#define DIGITS "0123456789"
enum { MOST_DIGITS = 9 };

struct expansion {
    struct tutti_host_names *names;
    const char *end; /* of the item */
    char name[TUTTI_HOST_NAME_BYTES];
    struct tutti_counters seen; /* by a hash of the name in lower case */
    struct tutti_error *err;
};

static enum tutti_status add_name(struct expansion *expansion)
{
    struct tutti_host_names *names = expansion->names;
    const char *name = expansion->name;
    if (!name[strspn(name, DIGITS ".-")])
        return tutti_fail(expansion->err, TUTTI_ERR_INPUT,
                          "'%s' is not a host's name, and a count stands alone", name);
    uint64_t hash = 0;
    for (const char *at = name; *at; at++)
        hash = tutti_hash_add(hash, tolower((unsigned char)*at));
    uint32_t *seen = tutti_counter_at(&expansion->seen, hash);
    if (!seen)
        return tutti_fail_memory(expansion->err, "listing hosts");
    bool may_repeat = (*seen)++;
    for (size_t i = 0; may_repeat && i < names->count; i++)
        if (strcasecmp(names->names[i], name) == 0)
            return tutti_fail(expansion->err, TUTTI_ERR_INPUT, "%s is listed twice", name);
    if (names->count == TUTTI_MAX_RANKS)
        return tutti_fail(expansion->err, TUTTI_ERR_INPUT, "past the limit of %d hosts",
                          TUTTI_MAX_RANKS);
    if (!TUTTI_RESERVE(names->names, names->capacity, names->count + 1))
        return tutti_fail_memory(expansion->err, "listing hosts");
    memcpy(names->names[names->count++], name, sizeof expansion->name);
    return TUTTI_OK;
}

static enum tutti_status fail_length(const struct expansion *expansion)
{
    return tutti_fail(expansion->err, TUTTI_ERR_INPUT, "a name is past the limit of %d characters",
                      TUTTI_HOST_NAME_BYTES - 1);
}

/* Returns how many digits it has, or 0 if there is no number. */
static int take_number(const char **at, long *number)
{
    size_t digits = strspn(*at, DIGITS);
    *number = strtol(*at, NULL, 10);
    *at += digits;
    return digits <= MOST_DIGITS ? (int)digits : 0;
}

static enum tutti_status expand(struct expansion *expansion, const char *at, size_t used);

/* `at` is at the opening bracket. A range's first number gives the width, as in 08-11. */
static enum tutti_status expand_brackets(struct expansion *expansion, const char *at, size_t used)
{
    const char *close = memchr(at, ']', expansion->end - at);
    while (at != close) {
        long first, last;
        at++;
        int width = take_number(&at, &first);
        last = first;
        bool has_end = *at != '-' || (at++, take_number(&at, &last));
        if (!close || !width || !has_end || (*at != ',' && at != close))
            return tutti_fail(expansion->err, TUTTI_ERR_INPUT,
                              "expected numbers and ranges in brackets, as in gpu[01-04,07]");
        if (last < first)
            return tutti_fail(expansion->err, TUTTI_ERR_INPUT, "the range %ld-%ld runs backwards",
                              first, last);
        for (long number = first; number <= last; number++) {
            size_t room = sizeof expansion->name - used;
            size_t length = snprintf(expansion->name + used, room, "%0*ld", width, number);
            TUTTI_TRY(length < room ? expand(expansion, close + 1, used + length)
                                    : fail_length(expansion));
        }
    }
    return TUTTI_OK;
}

/* Expands the rest of an item, after the first `used` characters of a name. */
static enum tutti_status expand(struct expansion *expansion, const char *at, size_t used)
{
    for (; at < expansion->end && *at != '['; at++) {
        if (!isalnum((unsigned char)*at) && !strchr("-._", *at))
            return tutti_fail(expansion->err, TUTTI_ERR_INPUT,
                              "a host's name has only letters, digits, '-', '.' and '_'");
        if (used + 1 == sizeof expansion->name)
            return fail_length(expansion);
        expansion->name[used++] = *at;
    }
    expansion->name[used] = '\0';
    return at < expansion->end ? expand_brackets(expansion, at, used) : add_name(expansion);
}

enum tutti_status tutti_host_names_parse(const char *list, struct tutti_host_names *names,
                                         struct tutti_error *err)
{
    struct expansion expansion = {.names = names, .end = list, .err = err};
    enum tutti_status status = TUTTI_OK;
    for (const char *at;
         status == TUTTI_OK && *(at = expansion.end + strspn(expansion.end, SEPARATORS));) {
        bool is_bracketed = false;
        for (expansion.end = at;
             *expansion.end && (is_bracketed || !strchr(SEPARATORS, *expansion.end));
             expansion.end++)
            is_bracketed = *expansion.end == '[' || (is_bracketed && *expansion.end != ']');
        status = expand(&expansion, at, 0);
    }
    tutti_counters_free(&expansion.seen);
    TUTTI_TRY(status);
    return names->count ? TUTTI_OK : tutti_fail(err, TUTTI_ERR_INPUT, "no host is listed");
}

/* The host that `at` starts with, before a slash, by its name or else by its position. */
static const char *host_at(const struct tutti_host_names *names, const char *at, size_t length)
{
    if (at[length] != '/')
        return NULL;
    for (size_t i = 0; i < names->count; i++)
        if (strlen(names->names[i]) == length && strncmp(names->names[i], at, length) == 0)
            return names->names[i];
    bool is_position = *at == 'h' && length > 1 && 1 + strspn(at + 1, DIGITS) == length;
    size_t position = is_position ? strtoul(at + 1, NULL, 10) : names->count;
    return position < names->count ? names->names[position] : NULL;
}

char *tutti_host_names_spell_out(const struct tutti_host_names *names, const char *list)
{
    char *text = tutti_array_create(strlen(list) + 1, TUTTI_HOST_NAME_BYTES), *out = text;
    for (const char *at = list; text && *at;) {
        size_t length = strcspn(at, "/,");
        const char *host = at == list || strchr(", -", at[-1]) ? host_at(names, at, length) : NULL;
        if (host)
            out = stpcpy(out, host);
        else
            *out++ = *at;
        at += host ? length : 1;
    }
    return text;
}
