#include "runtime/socket/route.h"

#include <linux/rtnetlink.h>
#include <string.h>

#include "runtime/socket/socket.h"
#include "support/standard_streams.h"

union route_message {
    struct nlmsghdr header;
    char bytes[1024];
};

static void append(union route_message *message, int type, const void *value, size_t bytes)
{
    struct rtattr attribute = {RTA_LENGTH(bytes), type};
    char *end = message->bytes + message->header.nlmsg_len;
    memcpy(end, &attribute, sizeof attribute);
    memcpy(end + RTA_LENGTH(0), value, bytes);
    message->header.nlmsg_len += RTA_SPACE(bytes);
}

static unsigned read_interface(union route_message *answer, ssize_t bytes)
{
    if (bytes < (ssize_t)NLMSG_SPACE(sizeof(struct rtmsg)) ||
        answer->header.nlmsg_type != RTM_NEWROUTE)
        return 0;
    unsigned interface = 0;
    int left = (int)(bytes - NLMSG_SPACE(sizeof(struct rtmsg)));
    for (struct rtattr *attribute = RTM_RTA(NLMSG_DATA(&answer->header)); RTA_OK(attribute, left);
         attribute = RTA_NEXT(attribute, left))
        if (attribute->rta_type == RTA_OIF)
            memcpy(&interface, RTA_DATA(attribute), sizeof interface);
    return interface;
}

/* The source is part of the question, since hosts with rails often route by it. */
unsigned tutti_route_interface(const struct tutti_address *from, const struct tutti_address *to)
{
    size_t bytes = to->family == AF_INET ? 4 : 16;
    union route_message message = {.bytes = {0}};
    struct rtmsg route = {to->family, .rtm_dst_len = 8 * bytes, .rtm_src_len = 8 * bytes};
    message.header =
        (struct nlmsghdr){NLMSG_SPACE(sizeof route), RTM_GETROUTE, .nlmsg_flags = NLM_F_REQUEST};
    memcpy(NLMSG_DATA(&message.header), &route, sizeof route);
    append(&message, RTA_DST, to->bytes, bytes);
    append(&message, RTA_SRC, from->bytes, bytes);
    int fd =
        TUTTI_ABOVE_STANDARD_STREAMS(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE));
    ssize_t answered = fd >= 0 && send(fd, &message, message.header.nlmsg_len, 0) > 0
                           ? recv(fd, &message, sizeof message, MSG_DONTWAIT)
                           : 0;
    tutti_socket_close(&fd);
    return read_interface(&message, answered);
}
