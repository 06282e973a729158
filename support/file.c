#include "support/file.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <limits.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/array.h"
#include "support/standard_streams.h"

struct bytes {
    char *data;
    size_t length;
};

const char *tutti_file_origin(const char *path)
{
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

static enum tutti_status read_all(int file, size_t max_bytes, struct bytes *bytes,
                                  struct tutti_error *err)
{
    struct stat about;
    bool has_size = fstat(file, &about) == 0 && S_ISREG(about.st_mode);
    size_t expected = has_size ? (size_t)about.st_size : 0, capacity = 0;
    while (TUTTI_MAX(expected, bytes->length) <= max_bytes) {
        if (bytes->length == capacity) {
            capacity = TUTTI_MIN(TUTTI_MAX(expected, 2 * capacity) + 4096, max_bytes + 1);
            char *grown = realloc(bytes->data, capacity + 1);
            if (!grown)
                return tutti_fail_memory(err, "reading it");
            bytes->data = grown;
        }
        ssize_t count = read(file, bytes->data + bytes->length, capacity - bytes->length);
        if (count == 0)
            return TUTTI_OK;
        if (count < 0 && errno != EINTR)
            return tutti_fail(err, TUTTI_ERR_INPUT, "cannot read: %s", strerror(errno));
        bytes->length += count > 0 ? (size_t)count : 0;
    }
    return tutti_fail(err, TUTTI_ERR_INPUT, "larger than the limit of %zu bytes", max_bytes);
}

static enum tutti_status recode(const char *encoding, struct bytes *bytes, struct tutti_error *err)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if (converter == (iconv_t)-1)
        return tutti_fail(err, TUTTI_ERR_SYSTEM, "cannot convert %s: %s", encoding,
                          strerror(errno));
    size_t in_left = bytes->length, out_left = bytes->length / 2 * 3;
    char *in = bytes->data, *converted = malloc(out_left + 1), *out = converted;
    bool is_done = converted && iconv(converter, &in, &in_left, &out, &out_left) != (size_t)-1;
    iconv_close(converter);
    if (!converted)
        return tutti_fail_memory(err, "reading it");
    size_t offset = bytes->length - in_left;
    free(bytes->data);
    *bytes = (struct bytes){converted, (size_t)(out - converted)};
    if (!is_done)
        return tutti_fail(err, TUTTI_ERR_INPUT, "byte %zu: neither UTF-8 nor %s", offset, encoding);
    return TUTTI_OK;
}

/* Windows PowerShell saves redirected output as UTF-16, and starts it with a byte-order mark. */
static enum tutti_status convert_to_utf8(struct bytes *bytes, struct tutti_error *err)
{
    if (bytes->length < 2)
        return TUTTI_OK;
    if (memcmp(bytes->data, "\xff\xfe", 2) == 0)
        return recode("UTF-16LE", bytes, err);
    if (memcmp(bytes->data, "\xfe\xff", 2) == 0)
        return recode("UTF-16BE", bytes, err);
    if (!bytes->data[0] != !bytes->data[1])
        return tutti_fail(err, TUTTI_ERR_INPUT,
                          "its first character holds a zero byte, as in UTF-16 without a "
                          "byte-order mark; save the file as UTF-8");
    return TUTTI_OK;
}

static void drop_mark_and_carriage_returns(struct bytes *bytes)
{
    char *text = bytes->data;
    text[bytes->length] = '\0';
    size_t start = strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0, kept = 0;
    if (start == 0 && !memchr(text, '\r', bytes->length))
        return;
    for (size_t i = start; i < bytes->length; i++) {
        if (text[i] != '\r')
            text[kept++] = text[i];
        else if (text[i + 1] != '\n')
            text[kept++] = '\n';
    }
    text[kept] = '\0';
    bytes->length = kept;
}

enum tutti_status tutti_file_decode(char **text, size_t *length, struct tutti_error *err)
{
    struct bytes bytes = {*text, *length};
    enum tutti_status status = convert_to_utf8(&bytes, err);
    if (status == TUTTI_OK)
        drop_mark_and_carriage_returns(&bytes);
    *text = bytes.data;
    *length = bytes.length;
    return status;
}

enum tutti_status tutti_file_read_text(const char *path, size_t max_bytes, char **text,
                                       size_t *length, struct tutti_error *err)
{
    bool is_standard = strcmp(path, "-") == 0;
    int file =
        is_standard ? STDIN_FILENO : TUTTI_ABOVE_STANDARD_STREAMS(open(path, O_RDONLY | O_CLOEXEC));
    if (file < 0)
        return tutti_fail(err, TUTTI_ERR_INPUT, "%s: cannot open: %s", path, strerror(errno));
    struct bytes bytes = {0};
    enum tutti_status status = read_all(file, max_bytes, &bytes, err);
    if (!is_standard)
        close(file);
    if (status == TUTTI_OK)
        status = tutti_file_decode(&bytes.data, &bytes.length, err);
    if (status != TUTTI_OK) {
        free(bytes.data);
        tutti_error_prefix(err, "%s", tutti_file_origin(path));
        return status;
    }
    *text = bytes.data;
    *length = bytes.length;
    return TUTTI_OK;
}

/* A bad path counts as an error of input, and a full disk as an error of the system. */
static enum tutti_status fail_to(const char *verb, const char *path, struct tutti_error *err)
{
    int cause = errno;
    bool is_bad_path = cause == ENOENT || cause == ENOTDIR || cause == EISDIR || cause == EEXIST ||
                       cause == EACCES || cause == ENAMETOOLONG;
    enum tutti_status status = is_bad_path       ? TUTTI_ERR_INPUT
                               : cause == ENOMEM ? TUTTI_ERR_NO_MEMORY
                                                 : TUTTI_ERR_SYSTEM;
    return tutti_fail(err, status, "%s: cannot %s: %s", path, verb, strerror(cause));
}

struct write_request {
    const char *path; /* as the user wrote it */
    tutti_file_writer *writer;
    const void *content;
};

static enum tutti_status fill(FILE *stream, const struct write_request *request,
                              struct tutti_error *err)
{
    enum tutti_status status = request->writer(stream, request->content, err);
    if (fflush(stream) != 0 || ferror(stream))
        return fail_to("write", request->path, err);
    return status;
}

static enum tutti_status fill_and_close(FILE *stream, const struct write_request *request,
                                        struct tutti_error *err)
{
    enum tutti_status status = fill(stream, request, err);
    /* Network file systems report a full disk only now. Pipes and devices answer EINVAL. */
    if (status == TUTTI_OK && fsync(fileno(stream)) != 0 && errno != EINVAL)
        status = fail_to("write", request->path, err);
    if (fclose(stream) != 0 && status == TUTTI_OK)
        status = fail_to("write", request->path, err);
    return status;
}

static FILE *open_temporary(const char *target, char *name, size_t size)
{
    static atomic_uint serial;
    const char *slash = strrchr(target, '/');
    int folder_length = slash ? (int)(slash - target) + 1 : 0;
    FILE *stream;
    do {
        snprintf(name, size, "%.*s.tutti-%d-%u.tmp", folder_length, target, (int)getpid(),
                 atomic_fetch_add(&serial, 1));
        stream = fopen(name, "wxe");
    } while (!stream && errno == EEXIST);
    return stream;
}

/* `old` describes the file being replaced, or is NULL. */
static enum tutti_status replace(const struct write_request *request, const struct stat *old,
                                 struct tutti_error *err)
{
    char resolved[PATH_MAX], temporary[PATH_MAX + 64];
    if (strlen(request->path) >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return fail_to("write", request->path, err);
    }
    const char *target = old && realpath(request->path, resolved) ? resolved : request->path;
    FILE *stream = open_temporary(target, temporary, sizeof temporary);
    if (!stream)
        return fail_to("write", request->path, err);
    if (old)
        (void)fchmod(fileno(stream), old->st_mode & 0777); /* not every file system has modes */
    enum tutti_status status = fill_and_close(stream, request, err);
    if (status == TUTTI_OK && rename(temporary, target) != 0)
        status = fail_to("write", request->path, err);
    if (status != TUTTI_OK)
        unlink(temporary);
    return status;
}

enum tutti_status tutti_file_write(const char *path, tutti_file_writer *writer, const void *content,
                                   struct tutti_error *err)
{
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        return fill(stdout, &(struct write_request){"standard output", writer, content}, err);
    struct write_request request = {path, writer, content};
    struct stat old;
    if (stat(path, &old) != 0)
        return replace(&request, NULL, err);
    if (S_ISREG(old.st_mode))
        return replace(&request, &old, err);
    FILE *device = fopen(path, "we"); /* renaming would replace the device or pipe */
    return device ? fill_and_close(device, &request, err) : fail_to("write", path, err);
}

bool tutti_file_is_json(const char *name)
{
    const char *dot = strrchr(name, '.');
    return name[0] != '.' && dot && strcasecmp(dot, ".json") == 0;
}

enum tutti_status tutti_folder_path(const char *folder, const char *name, char path[PATH_MAX],
                                    struct tutti_error *err)
{
    bool has_slash = folder[0] && folder[strlen(folder) - 1] == '/';
    if (snprintf(path, PATH_MAX, "%s%s%s", folder, has_slash ? "" : "/", name) >= PATH_MAX)
        return tutti_fail(err, TUTTI_ERR_INPUT, "%.200s: the folder's name is too long", folder);
    return TUTTI_OK;
}

bool tutti_file_is_folder(const char *path)
{
    struct stat about;
    return stat(path, &about) == 0 && S_ISDIR(about.st_mode);
}

enum tutti_status tutti_folder_create(const char *path, struct tutti_error *err)
{
    char *part = strdup(path);
    if (!part)
        return tutti_fail_memory(err, "creating a folder");
    enum tutti_status status = TUTTI_OK;
    size_t end = 0;
    do {
        end += strspn(path + end, "/");
        end += strcspn(path + end, "/");
        part[end] = '\0';
        if (!tutti_file_is_folder(part) && mkdir(part, 0777) != 0 &&
            !(errno == EEXIST && tutti_file_is_folder(part)))
            status = fail_to("create the folder", part, err);
        part[end] = path[end];
    } while (status == TUTTI_OK && path[end]);
    free(part);
    return status;
}
