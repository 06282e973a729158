#include "tools/job/journal.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ir/maxima.h"
#include "ir/support/file.h"

#define FORMAT "tutti-journal"

static enum tutti_status append_line(struct tutti_journal *journal, json_t *line,
                                     struct tutti_error *err)
{
    enum tutti_status status = line ? TUTTI_OK : tutti_fail_memory(err, "noting a measurement");
    if (status == TUTTI_OK && journal->stream &&
        (json_dumpf(line, journal->stream, JSON_COMPACT) || fputc('\n', journal->stream) == EOF ||
         fflush(journal->stream)))
        status = tutti_fail(err, TUTTI_ERR_SYSTEM, "%s: %s", journal->path, strerror(errno));
    json_decref(line);
    return status;
}

static enum tutti_status check_header(const json_t *header, const json_t *subject,
                                      struct tutti_error *err)
{
    TUTTI_TRY(tutti_json_check_format(header, FORMAT, 1, err));
    const json_t *stated;
    TUTTI_TRY(tutti_json_get(header, "subject", JSON_OBJECT, TUTTI_REQUIRED, &stated, err));
    const char *key;
    json_t *value;
    json_object_foreach((json_t *)subject, key, value)
    {
        if (!json_equal(json_object_get(stated, key), value))
            return tutti_fail(err, TUTTI_ERR_INPUT,
                              "it was measured on another machine or with other options, since "
                              "'%s' differs; --afresh starts over",
                              key);
    }
    return TUTTI_OK;
}

static enum tutti_status read_entry(struct tutti_journal *journal, const json_t *entry,
                                    struct tutti_error *err)
{
    const char *key;
    TUTTI_TRY(tutti_json_get_string(entry, "key", TUTTI_REQUIRED, &key, err));
    json_t *value = json_object_get(entry, "value");
    if (value && json_object_set(journal->values, key, value))
        return tutti_fail_memory(err, "reading measurements");
    return TUTTI_OK;
}

/* An entry that does not parse was cut off by a crash, and is simply measured again. */
static enum tutti_status read_lines(struct tutti_journal *journal, const char *text,
                                    const json_t *subject, struct tutti_error *err)
{
    enum tutti_status status = TUTTI_OK;
    size_t number = 0;
    for (const char *at = text, *end; *at && status == TUTTI_OK; at = end + (*end != '\0')) {
        number++;
        end = strchrnul(at, '\n');
        json_t *line = NULL;
        status = tutti_json_parse(at, end - at, &line, err);
        if (status == TUTTI_OK)
            status = at == text ? check_header(line, subject, err) : read_entry(journal, line, err);
        else if (status == TUTTI_ERR_INPUT && at != text)
            status = TUTTI_OK;
        json_decref(line);
    }
    if (status != TUTTI_OK && number > 1)
        tutti_error_prefix(err, "line %zu", number);
    if (status != TUTTI_OK)
        tutti_error_prefix(err, "%s", journal->path);
    return status;
}

enum tutti_status tutti_journal_open(struct tutti_journal *journal, const char *path,
                                     const json_t *subject, bool afresh, struct tutti_error *err)
{
    *journal = (struct tutti_journal){.path = path, .values = json_object()};
    if (!journal->values || !subject)
        return tutti_fail_memory(err, "for measurements");
    if (!path)
        return TUTTI_OK;
    size_t length = 0;
    bool torn = false;
    if (!afresh && access(path, F_OK) == 0) {
        char *text;
        TUTTI_TRY(tutti_file_read_text(path, TUTTI_MAX_JSON_BYTES, &text, &length, err));
        enum tutti_status status = read_lines(journal, text, subject, err);
        torn = length && text[length - 1] != '\n';
        free(text);
        TUTTI_TRY(status);
    }
    journal->stream = fopen(path, length ? "ae" : "we");
    if (!journal->stream || (torn && fputc('\n', journal->stream) == EOF))
        return tutti_fail(err, TUTTI_ERR_INPUT, "%s: %s", path, strerror(errno));
    if (length)
        return TUTTI_OK;
    return append_line(
        journal, json_pack("{sssisO}", "format", FORMAT, "version", 1, "subject", subject), err);
}

void tutti_journal_close(struct tutti_journal *journal)
{
    if (journal->stream)
        fclose(journal->stream);
    json_decref(journal->values);
    *journal = (struct tutti_journal){0};
}

const json_t *tutti_journal_find(const struct tutti_journal *journal, const char *key)
{
    return json_object_get(journal->values, key);
}

enum tutti_status tutti_journal_add(struct tutti_journal *journal, const char *key, json_t *value,
                                    struct tutti_error *err)
{
    if (json_object_set_new(journal->values, key, value))
        return tutti_fail_memory(err, "noting a measurement");
    return append_line(journal, json_pack("{sssO}", "key", key, "value", value), err);
}
