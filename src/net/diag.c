#include "diag.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct query {
	struct nlmsghdr header;
	struct inet_diag_req_v2 body;
};

struct answer {
	struct nlmsghdr header;
	struct inet_diag_msg body;
};

int diag_open(void)
{
	return socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
}

static struct query query_for(int family, uint32_t states, uint16_t flags)
{
	return (struct query){
		{ sizeof(struct query), SOCK_DIAG_BY_FAMILY,
		  .nlmsg_flags = (uint16_t)(NLM_F_REQUEST | flags) },
		{ (uint8_t)family, IPPROTO_TCP, .idiag_states = states,
		  .id.idiag_cookie = { INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE } },
	};
}

static bool find(int diag, const struct query *query, struct answer *answer)
{
	return send(diag, query, sizeof(*query), 0) > 0 &&
	       recv(diag, answer, sizeof(*answer), 0) > 0 &&
	       answer->header.nlmsg_type == SOCK_DIAG_BY_FAMILY;
}

bool diag_has_listener(int diag, struct address address, int port)
{
	bool is_v4 = address_is_v4(&address);
	struct query query = query_for(is_v4 ? AF_INET : AF_INET6, UINT32_MAX, 0);

	query.body.id.idiag_sport = htons((uint16_t)port);
	if (is_v4)
		query.body.id.idiag_src[0] = htonl(address_v4(&address));
	else
		memcpy(query.body.id.idiag_src, address.bytes, sizeof(address.bytes));
	return find(diag, &query, &(struct answer){ 0 });
}

static size_t add_port(int *ports, size_t count, size_t most, int port)
{
	for (size_t i = 0; i < count; i++)
		if (ports[i] == port)
			return count;
	if (count < most)
		ports[count++] = port;
	return count;
}

/* Each read of a list makes the kernel queue the next part, so all is taken before one fails. */
size_t diag_list_ports(int diag, int *ports, size_t most)
{
	static const int families[] = { AF_INET, AF_INET6 };
	struct answer answers[128];
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_LEN(families); i++) {
		struct query query = query_for(families[i], 1U << TCP_LISTEN, NLM_F_DUMP);
		ssize_t left = send(diag, &query, sizeof(query), 0);

		while (left >= 0 && (left = recv(diag, answers, sizeof(answers), 0)) > 0)
			for (struct nlmsghdr *each = &answers->header; NLMSG_OK(each, left);
			     each = NLMSG_NEXT(each, left))
				if (each->nlmsg_type == SOCK_DIAG_BY_FAMILY)
					count = add_port(ports, count, most,
							 ntohs(((struct answer *)each)
								       ->body.id.idiag_sport));
	}
	return count;
}

bool diag_is_own_peer(int diag, int accepted)
{
	struct query query = query_for(AF_INET, UINT32_MAX, 0);
	struct sockaddr_in ours = { 0 }, theirs = { 0 };
	struct answer answer = { 0 };

	if (getsockname(accepted, (struct sockaddr *)&ours, &(socklen_t){ sizeof(ours) }) < 0 ||
	    getpeername(accepted, (struct sockaddr *)&theirs, &(socklen_t){ sizeof(theirs) }) < 0)
		return false;
	query.body.id.idiag_sport = theirs.sin_port;
	query.body.id.idiag_dport = ours.sin_port;
	query.body.id.idiag_src[0] = theirs.sin_addr.s_addr;
	query.body.id.idiag_dst[0] = ours.sin_addr.s_addr;
	/* One that its owner has closed is shown as root's, with no inode. */
	return find(diag, &query, &answer) && answer.body.idiag_inode != 0 &&
	       answer.body.idiag_uid == geteuid();
}
