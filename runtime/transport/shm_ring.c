/* A ring carries frames by one of two protocols. A staged frame is published by one flag, as in
 * NCCL's Simple. A flagged frame has a flag in every cache line, as in NCCL's LL128. Each flag is a
 * stamp, which holds the frame's number. */
#include "runtime/transport/shm_ring.h"

#include <limits.h>
#include <linux/futex.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "runtime/transport/policy.h"
#include "runtime/transport/shm.h"
#include "support/array.h"
#include "support/clock.h"
#include "support/rounding.h"

#define LINE_BYTES 64
/* Processors fetch lines in pairs, so what two cores write is kept this far apart. */
#define LINE_PAIR_BYTES 128
#define PAGE_BYTES 4096
#define MOST_REFERENCES 64

/* Counts start just below where 32 bits wrap, so that every run tests the wraparound. */
#define FIRST_FRAME (UINT64_C(0xffffffff) - 64)

struct head {
    atomic_uint stamp;
    uint32_t bytes;
    struct tutti_signature signature;
    char data[32]; /* a whole frame if it fits, or else the start of a flagged frame */
};

/* The rest of a flagged frame. A line may lie unused for any time, so its stamp never wraps. */
struct line {
    _Atomic uint64_t stamp;
    char data[56];
};

/* A staged frame lies in the first place where it fits: the head, the slot, or a buffer. */
struct staged_slot {
    struct head head;
    uint32_t buffer; /* its number, with OF_PARTNER if it lies in the other direction's segment */
    uint32_t reference_count; /* of a frame in a buffer */
    union {
        _Alignas(LINE_PAIR_BYTES) char data[1024];
        struct tutti_shm_reference references[MOST_REFERENCES];
    };
};

#define OF_PARTNER (UINT32_C(1) << 31)
#define SLOT_DATA sizeof((struct staged_slot *)0)->data

_Static_assert(sizeof(struct head) == LINE_BYTES && sizeof(struct line) == LINE_BYTES, "");
#define HEAD_DATA sizeof((struct head *)0)->data
#define LINE_DATA sizeof((struct line *)0)->data

struct tutti_shm_ring {
    _Alignas(LINE_PAIR_BYTES) atomic_uint released;
    _Alignas(LINE_PAIR_BYTES) atomic_bool receiver_sleeps;
    atomic_bool sender_sleeps;
    _Alignas(LINE_PAIR_BYTES) struct tutti_shm_offer offer;
    _Alignas(LINE_PAIR_BYTES) char slots[];
};

static struct tutti_shm_connection *shm_of(struct tutti_connection *connection)
{
    return (struct tutti_shm_connection *)connection;
}

static uint32_t slot_ahead(const struct tutti_shm_connection *shm, uint32_t ahead)
{
    uint32_t slot = shm->slot + ahead;
    return slot < shm->connection.frames ? slot : slot - shm->connection.frames;
}

static struct head *head_at(const struct tutti_shm_connection *shm, uint32_t slot)
{
    return (struct head *)(shm->ring->slots + slot * shm->slot_bytes);
}

static void move_on(struct tutti_shm_connection *shm)
{
    shm->next++;
    shm->slot = slot_ahead(shm, 1);
}

/* There is no fence between the caller's store to `word` and the load of `sleeps`, since every
 * frame would pay for it. A wake-up can be lost only if the store stays invisible until the
 * sleeper's futex call has checked the word again, and even then the sleep has a short timeout. */
static void wake(atomic_bool *sleeps, atomic_uint *word)
{
    atomic_signal_fence(memory_order_seq_cst);
    if (atomic_load_explicit(sleeps, memory_order_relaxed) && atomic_exchange(sleeps, false))
        syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

static bool has_room(const struct tutti_shm_connection *shm)
{
    return (uint32_t)shm->next - shm->released < shm->connection.frames;
}

static bool find_room(struct tutti_shm_connection *shm)
{
    if (has_room(shm))
        return true;
    /* Pairs with release_frame: the receiver has finished reading the slot. */
    shm->released = atomic_load_explicit(&shm->ring->released, memory_order_acquire);
    return has_room(shm);
}

/* Without an option that old processors rule out, __builtin_prefetch would only read the line. They
 * ignore this instruction. */
static inline void prefetch_for_write(const void *line)
{
#ifdef __x86_64__
    __asm__("prefetchw %0" : : "m"(*(const char *)line));
#else
    __builtin_prefetch(line, 1);
#endif
}

/* After a post. The receiver was the last to read the next slot, so its lines are taken back now,
 * while nobody waits for them. The next frame is probably as long as this one. */
static inline void prepare_next_slot(const struct tutti_shm_connection *shm, size_t start,
                                     size_t bytes)
{
    uint32_t room = shm->connection.frames - ((uint32_t)shm->next - shm->released);
    for (size_t at = start; room && at < start + bytes; at += LINE_BYTES)
        prefetch_for_write((const char *)head_at(shm, shm->slot) + at);
    if (room <= 1)
        __builtin_prefetch(&shm->ring->released);
}

static bool arm(struct tutti_connection *connection, struct tutti_futex *futex)
{
    struct tutti_shm_connection *shm = shm_of(connection);
    struct tutti_shm_ring *ring = shm->ring;
    atomic_bool *sleeps = connection->outgoing ? &ring->sender_sleeps : &ring->receiver_sleeps;
    atomic_uint *word = connection->outgoing ? &ring->released : &head_at(shm, shm->slot)->stamp;
    atomic_store(sleeps, true);
    uint32_t seen = atomic_load(word);
    /* A sender with room can only be waiting for its references to be released. */
    bool is_read = connection->has_references && (int32_t)(seen - shm->referring_end) < 0;
    *futex = (struct tutti_futex){word, seen};
    return connection->outgoing ? (uint32_t)shm->next - seen >= connection->frames || is_read
                                : seen != (uint32_t)shm->next;
}

static void release_frame(struct tutti_connection *connection)
{
    struct tutti_shm_connection *shm = shm_of(connection);
    move_on(shm);
    atomic_store_explicit(&shm->ring->released, (uint32_t)shm->next, memory_order_release);
    wake(&shm->ring->sender_sleeps, &shm->ring->released);
}

/* Staged frames are written and read where they lie. */

static struct staged_slot *staged_at(const struct tutti_shm_connection *shm, uint32_t slot)
{
    return (struct staged_slot *)head_at(shm, slot);
}

/* Fails the communicator and returns NULL if the peer names a buffer that does not exist. */
static void *staged_data(const struct tutti_shm_connection *shm, uint32_t slot, uint32_t bytes)
{
    struct staged_slot *staged = staged_at(shm, slot);
    if (bytes <= HEAD_DATA)
        return staged->head.data;
    if (bytes <= SLOT_DATA)
        return staged->data;
    uint32_t buffer = staged->buffer, number = buffer & ~OF_PARTNER;
    const struct tutti_shm_connection *owner =
        buffer & OF_PARTNER ? shm_of(shm->connection.partner) : shm;
    if (owner && number < shm->connection.frames)
        return owner->buffers + number * shm->buffer_bytes;
    tutti_control_blame(shm->connection.control, tutti_fault_of_rank(shm->connection.peer),
                        TUTTI_ERR_PEER, "rank %d named a buffer that does not exist",
                        shm->connection.peer);
    return NULL;
}

static void *reserve_staged(struct tutti_connection *connection, uint32_t bytes)
{
    struct tutti_shm_connection *shm = shm_of(connection);
    shm->reserved = find_room(shm);
    return shm->reserved ? staged_data(shm, shm->slot, bytes) : NULL;
}

static bool holds_buffer(const struct tutti_shm_connection *receiver)
{
    return head_at(receiver, receiver->slot)->bytes > SLOT_DATA;
}

/* Swaps the buffers of two slots that this endpoint has to itself: one it has not yet released, and
 * one not yet posted. The next send then writes to memory that is already in this core's cache. The
 * release and the post publish the swap. */
static void swap_buffers(struct tutti_shm_connection *receiver, struct tutti_shm_connection *sender)
{
    struct staged_slot *read = staged_at(receiver, receiver->slot);
    struct staged_slot *next = staged_at(sender, sender->slot);
    uint32_t uncached = next->buffer;
    next->buffer = read->buffer ^ OF_PARTNER;
    read->buffer = uncached ^ OF_PARTNER;
}

/* Lets the next frame sent overwrite, in place, the frame being read from the same peer. */
static bool answer_staged(struct tutti_connection *connection, uint32_t bytes)
{
    struct tutti_shm_connection *receiver = shm_of(connection->partner);
    receiver->answered = bytes > SLOT_DATA && holds_buffer(receiver);
    if (receiver->answered)
        swap_buffers(receiver, shm_of(connection));
    return receiver->answered;
}

/* The next frame sent goes into the buffer just read, unless it has already been reserved. */
static void release_staged(struct tutti_connection *connection)
{
    struct tutti_shm_connection *shm = shm_of(connection), *sender = shm_of(connection->partner);
    if (tutti_shm_referrer_has_offer(&shm->referrer)) {
        tutti_shm_referrer_accept(&shm->referrer);
        connection->has_references = shm->referrer.view != NULL;
    }
    if (sender && !shm->answered && holds_buffer(shm) && !sender->reserved && find_room(sender))
        swap_buffers(shm, sender);
    shm->answered = false;
    release_frame(connection);
}

static struct head *stamp_head(struct tutti_shm_connection *shm,
                               const struct tutti_signature *signature, uint32_t bytes)
{
    struct head *head = head_at(shm, shm->slot);
    head->bytes = bytes;
    /* Copy in 8-byte words, as the caller wrote them. A wider load could not be forwarded from
     * those stores, and would stall until all earlier ones had reached the cache. */
    for (size_t at = 0; at < sizeof *signature; at += sizeof(uint64_t)) {
        memcpy((char *)&head->signature + at, (const char *)signature + at, sizeof(uint64_t));
        atomic_signal_fence(memory_order_seq_cst);
    }
    /* Pairs with peek_head, and publishes all that this thread wrote for the frame. */
    atomic_store_explicit(&head->stamp, (uint32_t)shm->next, memory_order_release);
    move_on(shm);
    return head;
}

static void post_staged(struct tutti_connection *connection,
                        const struct tutti_signature *signature, uint32_t bytes)
{
    struct tutti_shm_connection *shm = shm_of(connection);
    shm->reserved = false;
    /* The count seldom changes, and writing it would take its line from the receiver. */
    if (bytes > SLOT_DATA && staged_at(shm, shm->slot)->reference_count != shm->reference_count)
        staged_at(shm, shm->slot)->reference_count = shm->reference_count;
    shm->reference_count = 0;
    wake(&shm->ring->receiver_sleeps, &stamp_head(shm, signature, bytes)->stamp);
    prepare_next_slot(shm, offsetof(struct staged_slot, data),
                      bytes > HEAD_DATA && bytes <= SLOT_DATA ? bytes : 0);
}

/* Fills in the frame, with `data` pointing into the head. The caller corrects that for a longer
 * frame. */
static inline bool peek_head(const struct tutti_shm_connection *shm, uint32_t ahead,
                             struct tutti_frame *frame)
{
    const struct tutti_connection *connection = &shm->connection;
    if (ahead >= connection->frames)
        return false;
    struct head *head = head_at(shm, slot_ahead(shm, ahead));
    if (atomic_load_explicit(&head->stamp, memory_order_acquire) != (uint32_t)(shm->next + ahead))
        return false;
    frame->signature = head->signature;
    frame->data = head->data;
    frame->bytes = head->bytes;
    if (frame->bytes <= connection->frame_bytes)
        return true;
    tutti_control_blame(connection->control, tutti_fault_of_rank(connection->peer), TUTTI_ERR_PEER,
                        "rank %d sent a frame of %u bytes into a slot of %u", connection->peer,
                        frame->bytes, connection->frame_bytes);
    return false;
}

static bool peek_staged(struct tutti_connection *connection, uint32_t ahead,
                        struct tutti_frame *frame)
{
    struct tutti_shm_connection *shm = shm_of(connection);
    if (!peek_head(shm, ahead, frame))
        return false;
    frame->data = staged_data(shm, slot_ahead(shm, ahead), frame->bytes);
    /* The caller may need them only after other work, and then one at a time. */
    for (size_t at = 0; frame->bytes <= SLOT_DATA && at < frame->bytes; at += LINE_BYTES)
        __builtin_prefetch((const char *)frame->data + at);
    return frame->data != NULL;
}

/* A frame that lies in a buffer lists its references in its slot. */

static void hold(struct tutti_connection *connection)
{
    struct tutti_shm_connection *shm = shm_of(connection);
    shm->referring_end = (uint32_t)shm->next + 1;
    connection->has_references = true;
}

static bool refer(struct tutti_connection *connection, const char *place, const char *data,
                  size_t bytes)
{
    struct tutti_shm_connection *shm = shm_of(connection);
    uint64_t offset;
    if (bytes <= SLOT_DATA || shm->reference_count == MOST_REFERENCES ||
        connection->peer == connection->control->endpoint ||
        !tutti_shm_referrer_locate(&shm->referrer, connection->control, data, bytes, &offset))
        return false;
    const char *frame = staged_data(shm, shm->slot, bytes);
    staged_at(shm, shm->slot)->references[shm->reference_count++] =
        (struct tutti_shm_reference){place - frame, bytes, offset};
    hold(connection);
    return true;
}

static bool are_released(struct tutti_connection *connection)
{
    struct tutti_shm_connection *shm = shm_of(connection);
    /* Pairs with release_frame: the receiver has finished reading the data. */
    shm->released = atomic_load_explicit(&shm->ring->released, memory_order_acquire);
    connection->has_references = (int32_t)(shm->released - shm->referring_end) < 0;
    return !connection->has_references;
}

static const char *follow(struct tutti_connection *connection, const char *place, size_t bytes)
{
    struct tutti_shm_connection *shm = shm_of(connection);
    const struct staged_slot *staged = staged_at(shm, shm->slot);
    uint32_t count = holds_buffer(shm) ? staged->reference_count : 0;
    const char *frame = staged_data(shm, shm->slot, staged->head.bytes);
    size_t view_bytes = shm->referrer.view_bytes;
    for (uint32_t i = 0; i < TUTTI_MIN(count, MOST_REFERENCES); i++) {
        struct tutti_shm_reference reference = staged->references[i];
        if (reference.place != place - frame)
            continue;
        if (reference.bytes == bytes && reference.offset <= view_bytes &&
            bytes <= view_bytes - reference.offset)
            return shm->referrer.view + reference.offset;
        tutti_control_blame(connection->control, tutti_fault_of_rank(connection->peer),
                            TUTTI_ERR_PEER, "rank %d referred to memory that it does not share",
                            connection->peer);
    }
    return place;
}

static bool were_valid(struct tutti_connection *connection)
{
#ifndef __SANITIZE_THREAD__ /* which has no fences */
    /* The data must have been read before the flag is. */
    atomic_thread_fence(memory_order_acquire);
#endif
    return !atomic_load(&shm_of(connection)->ring->offer.sender_failed) &&
           !tutti_control_failed(connection->control);
}

/* Flagged frames are cut into lines on posting, and put together again on arrival. */

static size_t lines_for(uint32_t bytes)
{
    return bytes <= HEAD_DATA ? 0 : (bytes - HEAD_DATA + LINE_DATA - 1) / LINE_DATA;
}

/* Includes a whole extra line, so that the last copy can have the same fixed size as the others. */
static size_t unpacked_bytes(const struct tutti_connection *connection)
{
    return connection->frame_bytes + LINE_BYTES;
}

static void *reserve_flagged(struct tutti_connection *connection, uint32_t bytes)
{
    struct tutti_shm_connection *shm = shm_of(connection);
    if (!find_room(shm))
        return NULL;
    return bytes <= HEAD_DATA ? head_at(shm, shm->slot)->data : shm->whole;
}

static void post_flagged(struct tutti_connection *connection,
                         const struct tutti_signature *signature, uint32_t bytes)
{
    struct tutti_shm_connection *shm = shm_of(connection);
    struct head *head = head_at(shm, shm->slot);
    struct line *lines = (struct line *)(head + 1);
    size_t count = lines_for(bytes);
    uint64_t stamp = shm->next;
    if (count)
        memcpy(head->data, shm->whole, HEAD_DATA);
    stamp_head(shm, signature, bytes);
    for (size_t i = 0; i < count; i++) {
        memcpy(lines[i].data, shm->whole + HEAD_DATA + i * LINE_DATA, LINE_DATA);
        /* Pairs with peek_flagged. */
        atomic_store_explicit(&lines[i].stamp, stamp, memory_order_release);
    }
    wake(&shm->ring->receiver_sleeps, &head->stamp);
    prepare_next_slot(shm, 0, (1 + count) * LINE_BYTES);
}

static bool peek_flagged(struct tutti_connection *connection, uint32_t ahead,
                         struct tutti_frame *frame)
{
    struct tutti_shm_connection *shm = shm_of(connection);
    if (!peek_head(shm, ahead, frame))
        return false;
    int kind = frame->signature.kind;
    shm->may_lag = kind >= TUTTI_COLLECTIVE_COUNT || tutti_collective_has_root(kind);
    if (frame->bytes <= HEAD_DATA)
        return true;
    uint32_t slot = slot_ahead(shm, ahead);
    struct head *head = head_at(shm, slot);
    struct line *lines = (struct line *)(head + 1);
    char *whole = shm->whole + slot * unpacked_bytes(connection);
    for (size_t i = 0, count = lines_for(frame->bytes); i < count; i++) {
        if (atomic_load_explicit(&lines[i].stamp, memory_order_acquire) != shm->next + ahead)
            return false;
        memcpy(whole + HEAD_DATA + i * LINE_DATA, lines[i].data, LINE_DATA);
    }
    memcpy(whole, head->data, HEAD_DATA);
    frame->data = whole;
    return true;
}

/* A long ring returns its slots in batches. Where the sender can run ahead, the next frames are
 * probably there already, so they are prefetched. Elsewhere that would only take the lines from the
 * sender before it has written them. */
static void release_flagged(struct tutti_connection *connection)
{
    struct tutti_shm_connection *shm = shm_of(connection);
    if (connection->frames < 4 * TUTTI_SHM_CREDIT_BATCH || shm->next % TUTTI_SHM_CREDIT_BATCH == 0)
        release_frame(connection);
    else
        move_on(shm);
    for (uint32_t ahead = 0; shm->may_lag && ahead < 2; ahead++)
        __builtin_prefetch(head_at(shm, slot_ahead(shm, ahead)));
}

static const struct tutti_connection_ops staged_ops = {
    .reserve = reserve_staged,
    .post = post_staged,
    .peek = peek_staged,
    .release = release_staged,
    .answer = answer_staged,
    .references =
        &(const struct tutti_reference_ops){refer, hold, are_released, follow, were_valid},
    .arm = arm,
};

static const struct tutti_connection_ops flagged_ops = {
    .reserve = reserve_flagged,
    .post = post_flagged,
    .peek = peek_flagged,
    .release = release_flagged,
    .arm = arm,
};

static size_t buffers_start(const struct tutti_shm_connection *shm)
{
    return tutti_round_up(sizeof(struct tutti_shm_ring) + shm->connection.frames * shm->slot_bytes,
                          PAGE_BYTES);
}

size_t tutti_shm_ring_lay_out(struct tutti_shm_connection *shm)
{
    struct tutti_connection *connection = &shm->connection;
    shm->next = FIRST_FRAME;
    shm->released = (uint32_t)FIRST_FRAME;
    if (shm->lane & TUTTI_LANE_FLAGGED) {
        connection->ops = &flagged_ops;
        shm->slot_bytes =
            tutti_round_up((1 + lines_for(connection->frame_bytes)) * LINE_BYTES, LINE_PAIR_BYTES);
        shm->whole =
            calloc(connection->outgoing ? 1 : connection->frames, unpacked_bytes(connection));
        return shm->whole ? buffers_start(shm) : 0;
    }
    connection->ops = &staged_ops;
    shm->slot_bytes = sizeof(struct staged_slot);
    if (connection->frame_bytes > SLOT_DATA)
        shm->buffer_bytes = tutti_round_up(connection->frame_bytes, PAGE_BYTES);
    return buffers_start(shm) + connection->frames * shm->buffer_bytes;
}

void tutti_shm_ring_open(struct tutti_shm_connection *shm)
{
    shm->ring = tutti_segment_memory(shm->segment);
    shm->referrer.offer = &shm->ring->offer;
    shm->buffers = (char *)shm->ring + buffers_start(shm);
    if (shm->connection.outgoing)
        return;
    atomic_store(&shm->ring->released, (uint32_t)FIRST_FRAME);
    for (uint32_t slot = 0; slot < shm->connection.frames; slot++) {
        /* A stamp of zero would read as frame 0, which comes soon after the first. */
        atomic_store(&head_at(shm, slot)->stamp, (uint32_t)FIRST_FRAME - 1);
        if (shm->buffer_bytes)
            staged_at(shm, slot)->buffer = slot;
    }
}
