#include "runtime/synthesis/recent.h"

#include <pthread.h>

#include "runtime/synthesis/policy.h"
#include "support/array.h"

struct recent {
    struct recent *next;
    uint64_t key;
    struct tutti_synthesis_result result;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct recent *newest;

bool tutti_recent_find(uint64_t key, struct tutti_synthesis_result *result)
{
    pthread_mutex_lock(&lock);
    const struct recent *found = newest;
    while (found && found->key != key)
        found = found->next;
    bool is_copied = found && tutti_synthesis_result_copy(&found->result, result);
    pthread_mutex_unlock(&lock);
    return is_copied;
}

/* Drops those with that key, and all beyond the first so many bytes. */
static void drop(uint64_t key, size_t most_bytes)
{
    size_t bytes = 0;
    for (struct recent **at = &newest, *recent; (recent = *at);) {
        bytes += sizeof *recent + recent->result.count * sizeof *recent->result.words;
        if (recent->key != key && bytes <= most_bytes) {
            at = &recent->next;
            continue;
        }
        *at = recent->next;
        tutti_synthesis_result_clear(&recent->result);
        free(recent);
    }
}

void tutti_recent_keep(uint64_t key, const struct tutti_synthesis_result *result)
{
    struct recent *recent = malloc(sizeof *recent);
    if (!recent || !tutti_synthesis_result_copy(result, &recent->result)) {
        free(recent);
        return;
    }
    pthread_mutex_lock(&lock);
    drop(key, TUTTI_SYNTHESIS_MEMORY_BYTES);
    recent->key = key;
    recent->next = newest;
    newest = recent;
    pthread_mutex_unlock(&lock);
}

void tutti_recent_clear(void)
{
    pthread_mutex_lock(&lock);
    drop(0, 0);
    pthread_mutex_unlock(&lock);
}
