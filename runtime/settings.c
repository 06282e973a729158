#include "runtime/settings.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "runtime/nccl_conf.h"
#include "support/array.h"
#include "support/clock.h"
#include "support/random.h"
#include "support/signals.h"
#include "support/text.h"

#define PREFIX "TUTTI_"

enum kind { KIND_NUMBER, KIND_SECONDS, KIND_CHOICE, KIND_TEXT };

struct row {
    enum kind kind;
    bool agreed;
    size_t offset;
    const char *name, *nccl_name, *choices;
    int64_t initial, least, most;
};

#define ROW(kind_, field, name_, nccl_name_, agreed_)                                   \
    .kind = (kind_), .offset = offsetof(struct tutti_settings, field), .name = (name_), \
    .nccl_name = (nccl_name_), .agreed = (agreed_)
#define NUMBER(field, name, nccl_name, agreed, initial_, least_, most_)                          \
    {ROW(KIND_NUMBER, field, name, nccl_name, agreed), .initial = (initial_), .least = (least_), \
     .most = (most_)},
#define SECONDS(field, name, nccl_name, agreed, seconds) \
    {ROW(KIND_SECONDS, field, name, nccl_name, agreed),  \
     .initial = (int64_t)((seconds)*TUTTI_NS_PER_S)},
#define CHOICE(field, name, nccl_name, agreed, choices_) \
    {ROW(KIND_CHOICE, field, name, nccl_name, agreed), .choices = (choices_)},
#define TEXT(field, name, nccl_name, agreed) {ROW(KIND_TEXT, field, name, nccl_name, agreed)},

static const struct row rows[] = {TUTTI_SETTINGS(NUMBER, SECONDS, CHOICE, TEXT)};

static void *field_of(const struct tutti_settings *settings, const struct row *row)
{
    return (char *)settings + row->offset;
}

const char *tutti_environment(const char *name)
{
    const char *value = getenv(name);
    if (!value && strncmp(name, "NCCL_", strlen("NCCL_")) == 0)
        value = tutti_nccl_conf_find(tutti_nccl_conf(), name);
    return value && *value ? value : NULL;
}

/* What follows "NAME=" in an override, or NULL when it sets something else. */
static const char *value_in(const char *override, const char *name)
{
    size_t length = strlen(name);
    return strncmp(override, name, length) == 0 && override[length] == '=' ? override + length + 1
                                                                           : NULL;
}

static const char *look_up(const char *const *overrides, const char *name)
{
    const char *found = tutti_environment(name);
    for (; overrides && *overrides; overrides++) {
        const char *value = value_in(*overrides, name);
        if (value)
            found = *value ? value : NULL;
    }
    return found;
}

static enum tutti_status parse_number(const struct row *row, const char *text, int64_t *number,
                                      struct tutti_error *err)
{
    int64_t value = 0;
    bool is_negative = *text == '-';
    bool is_number = tutti_size_parse(text + is_negative, &value, NULL) == TUTTI_OK;
    value = is_negative ? -value : value;
    if (!is_number || value < row->least || value > row->most)
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "expected a whole number from %" PRId64 " to %" PRId64, row->least,
                          row->most);
    *number = value;
    return TUTTI_OK;
}

static enum tutti_status parse_seconds(const char *text, int64_t *ns, struct tutti_error *err)
{
    double seconds;
    TUTTI_TRY(tutti_seconds_parse(text, &seconds, err));
    *ns = seconds > 0 ? TUTTI_MAX((int64_t)(seconds * TUTTI_NS_PER_S + 0.5), 1) : 0;
    return TUTTI_OK;
}

static enum tutti_status parse_choice(const struct row *row, const char *text, int *position,
                                      struct tutti_error *err)
{
    const char *choice = row->choices;
    for (*position = 0; *choice; ++*position) {
        size_t length = strcspn(choice, "|");
        if (strlen(text) == length && strncasecmp(text, choice, length) == 0)
            return TUTTI_OK;
        choice += length + (choice[length] == '|');
    }
    return tutti_fail(err, TUTTI_ERR_INPUT, "expected %s", row->choices);
}

static enum tutti_status parse(const struct row *row, const char *text, void *field,
                               struct tutti_error *err)
{
    switch (row->kind) {
    case KIND_NUMBER:
        return parse_number(row, text, field, err);
    case KIND_SECONDS:
        return parse_seconds(text, field, err);
    case KIND_CHOICE:
        return parse_choice(row, text, field, err);
    case KIND_TEXT:
        break;
    }
    *(char **)field = strdup(text);
    return *(char **)field ? TUTTI_OK : tutti_fail_memory(err, "reading settings");
}

/* NCCL refuses no value: it reads as much of a number as there is, in any of C's bases, and takes
 * any but 0 for "on". Where that leaves nothing that we can use, the default stays. Returns whether
 * the value was all that it should be. */
static bool parse_as_nccl(const struct row *row, const char *text, void *field)
{
    int position;
    char *end;
    if (row->kind == KIND_CHOICE) {
        const char *last = strrchr(row->choices, '|') + 1;
        if (isdigit((unsigned char)*last) && strtoll(text, NULL, 0) > strtoll(last, NULL, 0))
            text = last; /* as with NCCL_NET_GDR_LEVEL, whose higher numbers all mean the same */
        bool known = parse_choice(row, text, &position, NULL) == TUTTI_OK;
        *(int *)field = known ? position : 0;
        return known;
    }
    int64_t value = strtoll(text, &end, 0);
    bool in_range = value >= row->least && value <= row->most;
    if (in_range || row->most == 1)
        *(int64_t *)field = in_range ? value : 1;
    return in_range && !*end;
}

static enum tutti_status read_row(const struct row *row, const char *const *overrides,
                                  struct tutti_settings *settings, struct tutti_error *err)
{
    if (row->kind == KIND_NUMBER || row->kind == KIND_SECONDS)
        *(int64_t *)field_of(settings, row) = row->initial;
    const char *name = row->name;
    if (!look_up(overrides, name) && row->nccl_name)
        name = row->nccl_name;
    const char *text = look_up(overrides, name);
    if (text && name == row->nccl_name && row->kind != KIND_TEXT) {
        parse_as_nccl(row, text, field_of(settings, row));
        return TUTTI_OK;
    }
    enum tutti_status status = text ? parse(row, text, field_of(settings, row), err) : TUTTI_OK;
    if (status == TUTTI_ERR_INPUT)
        tutti_error_prefix(err, "%s=%s", name, text);
    return status;
}

static bool sets_a_setting(const char *override)
{
    for (size_t i = 0; i < TUTTI_LENGTH(rows); i++)
        if (value_in(override, rows[i].name) ||
            (rows[i].nccl_name && value_in(override, rows[i].nccl_name)))
            return true;
    return false;
}

/* The name in "NAME=value", and the setting that it may have meant. */
struct misspelling {
    char name[64];
    struct tutti_suggestion suggestion;
};

static const char *suggest(const char *assignment, struct misspelling *typed)
{
    snprintf(typed->name, sizeof typed->name, "%.*s", (int)strcspn(assignment, "="), assignment);
    /* Names are compared without their common prefix, which would make any two look alike. */
    size_t skipped = strncmp(typed->name, PREFIX, strlen(PREFIX)) == 0 ? strlen(PREFIX) : 0;
    typed->suggestion = (struct tutti_suggestion){.typed = typed->name + skipped};
    for (size_t i = 0; i < TUTTI_LENGTH(rows); i++)
        tutti_suggestion_consider(&typed->suggestion, rows[i].name + strlen(PREFIX));
    return tutti_suggestion_text(&typed->suggestion, PREFIX);
}

/* Environment modules set variables like these for every package, so they are no misspellings. */
static bool describes_the_installation(const char *assignment)
{
    static const char *const names[] = {"TUTTI_DIR", "TUTTI_HOME", "TUTTI_ROOT", "TUTTI_VERSION"};
    for (size_t i = 0; i < TUTTI_LENGTH(names); i++)
        if (value_in(assignment, names[i]))
            return true;
    return false;
}

static void warn_of_odd_nccl_value(const struct tutti_settings *settings, const struct row *row)
{
    struct tutti_settings unused = {0};
    const char *text = row->nccl_name && row->kind != KIND_TEXT && !tutti_environment(row->name)
                           ? tutti_environment(row->nccl_name)
                           : NULL;
    if (!text || parse_as_nccl(row, text, field_of(&unused, row)))
        return;
    if (row->kind == KIND_CHOICE)
        tutti_log(settings, TUTTI_LOG_WARN, "%s=%s is not %s, and is ignored", row->nccl_name, text,
                  row->choices);
    else
        tutti_log(
            settings, TUTTI_LOG_WARN,
            "%s=%s is not a whole number from %" PRId64 " to %" PRId64 ", and counts as %" PRId64,
            row->nccl_name, text, row->least, row->most, *(const int64_t *)field_of(settings, row));
}

void tutti_settings_warn_of_unknown(const struct tutti_settings *settings)
{
    static atomic_flag has_looked = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&has_looked))
        return;
    if (*tutti_nccl_conf()->warning.message)
        tutti_log(settings, TUTTI_LOG_WARN, "%s", tutti_nccl_conf()->warning.message);
    for (size_t i = 0; i < TUTTI_LENGTH(rows); i++)
        warn_of_odd_nccl_value(settings, &rows[i]);
    for (char **variable = environ; variable && *variable; variable++) {
        if (strncmp(*variable, PREFIX, strlen(PREFIX)) != 0 || sets_a_setting(*variable) ||
            describes_the_installation(*variable))
            continue;
        struct misspelling typed;
        const char *hint = suggest(*variable, &typed);
        tutti_log(settings, TUTTI_LOG_WARN, "%s is not a setting, and is ignored%s", typed.name,
                  hint);
    }
}

enum tutti_status tutti_settings_read(const char *const *overrides, struct tutti_settings *settings,
                                      struct tutti_error *err)
{
    *settings = (struct tutti_settings){0};
    for (const char *const *override = overrides; override && *override; override++)
        if (!sets_a_setting(*override))
            return tutti_fail(err, TUTTI_ERR_INPUT, "'%s' is not NAME=value for any setting%s",
                              *override, suggest(*override, &(struct misspelling){0}));
    for (size_t i = 0; i < TUTTI_LENGTH(rows); i++)
        TUTTI_TRY(read_row(&rows[i], overrides, settings, err));
    return TUTTI_OK;
}

enum tutti_status tutti_settings_copy(const struct tutti_settings *from, struct tutti_settings *to,
                                      struct tutti_error *err)
{
    bool copied = true;
    *to = *from;
    for (size_t i = 0; i < TUTTI_LENGTH(rows); i++) {
        char **text = field_of(to, &rows[i]);
        if (rows[i].kind == KIND_TEXT && *text) {
            *text = strdup(*text);
            copied &= *text != NULL;
        }
    }
    return copied ? TUTTI_OK : tutti_fail_memory(err, "copying settings");
}

void tutti_settings_release(struct tutti_settings *settings)
{
    for (size_t i = 0; i < TUTTI_LENGTH(rows); i++)
        if (rows[i].kind == KIND_TEXT)
            free(*(char **)field_of(settings, &rows[i]));
    *settings = (struct tutti_settings){0};
}

static uint64_t hash_field(const struct row *row, const void *field)
{
    if (row->kind == KIND_CHOICE)
        return tutti_mix(*(const int *)field);
    if (row->kind != KIND_TEXT)
        return tutti_mix(*(const int64_t *)field);
    const char *text = *(char *const *)field;
    return tutti_hash_text(0, text ? text : "");
}

struct tutti_settings_digest tutti_settings_digest(const struct tutti_settings *settings)
{
    struct tutti_settings_digest digest = {{0}};
    for (size_t i = 0; i < TUTTI_LENGTH(rows); i++)
        if (rows[i].agreed)
            digest.hashes[i] = (uint32_t)hash_field(&rows[i], field_of(settings, &rows[i]));
    return digest;
}

uint64_t tutti_settings_fingerprint(const struct tutti_settings *settings)
{
    struct tutti_settings lasting = *settings;
    lasting.algorithms = lasting.host = lasting.token = lasting.topology_dump = NULL;
    lasting.timeout_ns = lasting.nccl_report = lasting.mpi_report = 0;
    lasting.log_level = lasting.cuda_self_check = 0;
    uint64_t hash = 0;
    for (size_t i = 0; i < TUTTI_LENGTH(rows); i++)
        hash = tutti_hash_add(hash, hash_field(&rows[i], field_of(&lasting, &rows[i])));
    return hash;
}

const char *tutti_settings_difference(const struct tutti_settings_digest *a,
                                      const struct tutti_settings_digest *b)
{
    for (size_t i = 0; i < TUTTI_LENGTH(rows); i++)
        if (a->hashes[i] != b->hashes[i])
            return rows[i].name;
    return NULL;
}

void tutti_log(const struct tutti_settings *settings, enum tutti_log_level level,
               const char *format, ...)
{
    if (settings->log_level == TUTTI_LOG_NONE || (int)level > settings->log_level)
        return;
    char line[sizeof(struct tutti_error) + 256];
    int start =
        snprintf(line, sizeof line, "tutti: %s", level == TUTTI_LOG_WARN ? "warning: " : "");
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + start, sizeof line - start, format, arguments);
    va_end(arguments);
    if (settings->log) {
        settings->log(settings->context, level, line);
        return;
    }
    struct tutti_write_signals signals = tutti_write_signals_block();
    fprintf(stderr, "%s\n", line);
    tutti_write_signals_discard(&signals);
}
