#include "runtime/transport/tcp/stream.h"

#include <errno.h>
#include <sys/uio.h>

#include "runtime/transport/policy.h"
#include "support/array.h"

#define HEADER_BYTES sizeof(struct tutti_frame_header)

static struct tutti_stream *stream_of(const struct tutti_connection *connection)
{
    return (struct tutti_stream *)connection;
}

static char *slot_of(const struct tutti_stream *stream, uint64_t frame)
{
    return stream->slots + frame % stream->connection.frames * stream->connection.frame_bytes;
}

static struct tutti_frame_header *header_of(const struct tutti_stream *stream, uint64_t frame)
{
    return &stream->headers[frame % stream->connection.frames];
}

/* A peer that closes its end may simply have finished; if not, the control plane will know. */
static void note_stop(struct tutti_stream *stream, ssize_t result)
{
    if (result < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    stream->ended = true;
    struct tutti_control *control = stream->connection.control;
    int code = errno, peer = stream->connection.peer;
    if (result < 0)
        tutti_control_suspect(control,
                              tutti_fault_of_socket(control, peer, &stream->watch.path.from, code),
                              "the TCP connection with rank %d broke at rank %d: %s", peer,
                              control->endpoint, strerror(code));
}

static size_t add_part(struct iovec *part, void *data, size_t bytes, size_t *skip)
{
    size_t skipped = TUTTI_MIN(*skip, bytes);
    *skip -= skipped;
    *part = (struct iovec){(char *)data + skipped, bytes - skipped};
    return bytes > skipped;
}

static bool write_some(struct tutti_connection *connection)
{
    struct tutti_stream *stream = stream_of(connection);
    if (stream->tail == stream->head || stream->ended)
        return false;
    struct iovec parts[2 * TUTTI_TCP_FRAMES_PER_WRITE];
    struct msghdr message = {.msg_iov = parts};
    size_t skip = stream->partial_bytes;
    uint64_t end = TUTTI_MIN(stream->head, stream->tail + TUTTI_TCP_FRAMES_PER_WRITE);
    for (uint64_t frame = stream->tail; frame < end; frame++) {
        struct tutti_frame_header *header = header_of(stream, frame);
        message.msg_iovlen += add_part(&parts[message.msg_iovlen], header, HEADER_BYTES, &skip);
        message.msg_iovlen +=
            add_part(&parts[message.msg_iovlen], slot_of(stream, frame), header->bytes, &skip);
    }
    ssize_t written = sendmsg(stream->fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (written <= 0) {
        note_stop(stream, written);
        return false;
    }
    stream->partial_bytes += written;
    while (stream->tail < end &&
           stream->partial_bytes >= HEADER_BYTES + header_of(stream, stream->tail)->bytes)
        stream->partial_bytes -= HEADER_BYTES + header_of(stream, stream->tail++)->bytes;
    return true;
}

static uint32_t unsent(const struct tutti_connection *connection)
{
    return (uint32_t)(stream_of(connection)->head - stream_of(connection)->tail);
}

static void *reserve(struct tutti_connection *connection, uint32_t bytes)
{
    (void)bytes;
    if (unsent(connection) == connection->frames)
        write_some(connection);
    struct tutti_stream *stream = stream_of(connection);
    return unsent(connection) < connection->frames ? slot_of(stream, stream->head) : NULL;
}

static void post(struct tutti_connection *connection, const struct tutti_signature *signature,
                 uint32_t bytes)
{
    struct tutti_stream *stream = stream_of(connection);
    *header_of(stream, stream->head) =
        (struct tutti_frame_header){*signature, bytes, (uint32_t)stream->head};
    stream->head++;
    write_some(connection);
}

static bool watch_sender(struct tutti_connection *connection, struct pollfd *watched)
{
    const struct tutti_stream *stream = stream_of(connection);
    *watched = (struct pollfd){unsent(connection) && !stream->ended ? stream->fd : -1, POLLOUT, 0};
    return true;
}

const struct tutti_connection_ops tutti_stream_sender = {
    .reserve = reserve,
    .post = post,
    .progress = write_some,
    .unsent = unsent,
    .watch = watch_sender,
};

/* Returns how many bytes it got, from the spill buffer first. It reads the socket only if
 * `*may_read`, which it clears once the socket is empty. */
static size_t read_into(struct tutti_stream *stream, char *to, size_t bytes, bool *may_read)
{
    size_t spilled = TUTTI_MIN(bytes, stream->spill_end - stream->spill_start);
    memcpy(to, stream->spill + stream->spill_start, spilled);
    stream->spill_start += spilled;
    if (spilled == bytes || !*may_read || stream->ended)
        return spilled;
    size_t wanted = bytes - spilled;
    struct iovec parts[] = {{to + spilled, wanted}, {stream->spill, sizeof stream->spill}};
    ssize_t got = recvmsg(stream->fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, 0);
    *may_read = got == (ssize_t)(wanted + sizeof stream->spill);
    if (got <= 0) {
        note_stop(stream, got);
        return spilled;
    }
    stream->spill_start = 0;
    stream->spill_end = (size_t)got > wanted ? got - wanted : 0;
    return spilled + got - stream->spill_end;
}

static bool read_frame(struct tutti_stream *stream, bool *may_read)
{
    struct tutti_frame_header *header = header_of(stream, stream->head);
    size_t *done = &stream->partial_bytes;
    if (*done < HEADER_BYTES)
        *done += read_into(stream, (char *)header + *done, HEADER_BYTES - *done, may_read);
    if (*done < HEADER_BYTES)
        return false;
    if (!tutti_frame_header_check(&stream->connection, header, stream->head)) {
        stream->ended = true;
        return false;
    }
    size_t have = *done - HEADER_BYTES;
    *done +=
        read_into(stream, slot_of(stream, stream->head) + have, header->bytes - have, may_read);
    if (*done < HEADER_BYTES + header->bytes)
        return false;
    *done = 0;
    stream->head++;
    return true;
}

static bool read_until(struct tutti_stream *stream, uint64_t end)
{
    uint64_t head = stream->head;
    size_t partial_bytes = stream->partial_bytes;
    bool may_read = true;
    while (stream->head < end && read_frame(stream, &may_read))
        continue;
    return stream->head != head || stream->partial_bytes != partial_bytes;
}

static bool read_some(struct tutti_connection *connection)
{
    return read_until(stream_of(connection), stream_of(connection)->tail + connection->frames);
}

static bool peek(struct tutti_connection *connection, uint32_t ahead, struct tutti_frame *frame)
{
    struct tutti_stream *stream = stream_of(connection);
    uint64_t wanted = stream->tail + ahead;
    if (ahead < connection->frames)
        read_until(stream, wanted + 1);
    if (stream->head <= wanted)
        return false;
    const struct tutti_frame_header *header = header_of(stream, wanted);
    *frame = (struct tutti_frame){header->signature, slot_of(stream, wanted), header->bytes};
    return true;
}

static void release(struct tutti_connection *connection)
{
    stream_of(connection)->tail++;
}

static bool watch_receiver(struct tutti_connection *connection, struct pollfd *watched)
{
    const struct tutti_stream *stream = stream_of(connection);
    bool has_room = stream->head - stream->tail < connection->frames && !stream->ended;
    *watched = (struct pollfd){has_room ? stream->fd : -1, POLLIN, 0};
    return !has_room || stream->spill_start == stream->spill_end;
}

const struct tutti_connection_ops tutti_stream_receiver = {
    .peek = peek,
    .release = release,
    .progress = read_some,
    .watch = watch_receiver,
};
