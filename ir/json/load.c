/* Loading an algorithm file. This is apart from read.c so that the runtime, which only parses, does
 * not link the checker of claims. */
#include "ir/claims.h"
#include "ir/json.h"
#include "ir/json/parts.h"
#include "ir/maxima.h"
#include "ir/orbits.h"
#include "support/file.h"

static enum tutti_status add_claims(const json_t *claims, struct tutti_algorithm *algorithm,
                                    struct tutti_error *err)
{
    TUTTI_TRY(tutti_claims_from_json(claims, algorithm, err));
    return tutti_claims_verify(algorithm, err);
}

enum tutti_status tutti_algorithm_parse_with_claims(char *text, size_t length, const char *origin,
                                                    struct tutti_algorithm **out,
                                                    struct tutti_error *err)
{
    struct tutti_algorithm *algorithm = NULL;
    json_t *claims;
    enum tutti_status status =
        tutti_algorithm_parse_keeping_claims(text, length, origin, &algorithm, &claims, err);
    if (status == TUTTI_OK && claims && (status = add_claims(claims, algorithm, err)) != TUTTI_OK)
        tutti_error_prefix(err, "%s", origin);
    json_decref(claims);
    if (status == TUTTI_OK)
        *out = algorithm;
    else
        tutti_algorithm_destroy(algorithm);
    return status;
}

enum tutti_status tutti_algorithm_load_compact(const char *path, struct tutti_algorithm **out,
                                               struct tutti_error *err)
{
    char *text;
    size_t length;
    TUTTI_TRY(tutti_file_read_text(path, TUTTI_MAX_FILE_BYTES, &text, &length, err));
    return tutti_algorithm_parse_with_claims(text, length, tutti_file_origin(path), out, err);
}

enum tutti_status tutti_algorithm_load(const char *path, struct tutti_algorithm **out,
                                       struct tutti_error *err)
{
    struct tutti_algorithm *algorithm;
    TUTTI_TRY(tutti_algorithm_load_compact(path, &algorithm, err));
    enum tutti_status status = tutti_algorithm_expand(&algorithm, err);
    if (status == TUTTI_OK) {
        *out = algorithm;
    } else {
        tutti_error_prefix(err, "%s", tutti_file_origin(path));
        tutti_algorithm_destroy(algorithm);
    }
    return status;
}

enum tutti_status tutti_algorithm_load_without_claims(const char *path,
                                                      struct tutti_algorithm **out,
                                                      struct tutti_error *err)
{
    char *text;
    size_t length;
    TUTTI_TRY(tutti_file_read_text(path, TUTTI_MAX_FILE_BYTES, &text, &length, err));
    return tutti_algorithm_parse(text, length, tutti_file_origin(path), out, err);
}
