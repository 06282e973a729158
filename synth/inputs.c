#include "synth/inputs.h"

#include <dirent.h>
#include <errno.h>
#include <string.h>

#include "ir/json.h"
#include "ir/support/array.h"
#include "ir/support/file.h"
#include "ir/support/json.h"

static enum tutti_status take(struct tutti_inputs *inputs, char *path, struct tutti_error *err)
{
    if (!path || !TUTTI_RESERVE(inputs->paths, inputs->capacity, inputs->count + 1)) {
        free(path);
        return tutti_fail_memory(err, "listing files");
    }
    inputs->paths[inputs->count++] = path;
    return TUTTI_OK;
}

static int is_json(const struct dirent *entry)
{
    return tutti_file_is_json(entry->d_name);
}

/* Saves parsing a large file twice. */
static bool starts_as_an_algorithm(const char *path)
{
    char start[256] = "";
    FILE *stream = fopen(path, "re");
    if (!stream)
        return false;
    start[fread(start, 1, sizeof start - 1, stream)] = '\0';
    fclose(stream);
    return strstr(start, "\"" TUTTI_ALGORITHM_FORMAT "\"") != NULL;
}

/* An index, a topology or a tuning table. A damaged file is kept, to be reported. */
static bool is_another_format(const char *path)
{
    json_t *document;
    if (starts_as_an_algorithm(path) || tutti_json_load(path, &document, NULL) != TUTTI_OK)
        return false;
    const char *format = json_string_value(json_object_get(document, "format"));
    bool is_another = format && strcmp(format, TUTTI_ALGORITHM_FORMAT) != 0;
    json_decref(document);
    return is_another;
}

static enum tutti_status add_member(struct tutti_inputs *inputs, const char *folder,
                                    const char *name, struct tutti_error *err)
{
    char path[PATH_MAX];
    TUTTI_TRY(tutti_folder_path(folder, name, path, err));
    return is_another_format(path) ? TUTTI_OK : take(inputs, strdup(path), err);
}

enum tutti_status tutti_inputs_add(struct tutti_inputs *inputs, const char *operand,
                                   struct tutti_error *err)
{
    struct dirent **entries;
    int count = scandir(operand, &entries, is_json, versionsort);
    if (count < 0)
        return take(inputs, errno == ENOMEM ? NULL : strdup(operand), err);
    size_t before = inputs->count;
    inputs->has_folder = true;
    enum tutti_status status = TUTTI_OK;
    for (int i = 0; i < count; i++) {
        if (status == TUTTI_OK)
            status = add_member(inputs, operand, entries[i]->d_name, err);
        free(entries[i]);
    }
    free(entries);
    if (status == TUTTI_OK && inputs->count == before)
        return tutti_fail(err, TUTTI_ERR_INPUT, "%s: the folder has no algorithm files", operand);
    return status;
}

void tutti_inputs_free(struct tutti_inputs *inputs)
{
    for (size_t i = 0; i < inputs->count; i++)
        free(inputs->paths[i]);
    free(inputs->paths);
}
