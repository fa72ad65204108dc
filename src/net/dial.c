#include "dial.h"

#include <sched.h>

#include "paddock/inbox/inbox.h"
#include "paddock/sandbox/sandbox.h"
#include "proxy.h"
#include "race.h"

static int hand_over(struct message *result, int socket, const char *address)
{
	result->fds[result->fd_count++] = socket;
	json_set_string(result->body, "address", address);
	return 0;
}

static int connect_to(const struct dial *dial, const struct address *addresses, size_t count,
		      struct message *result, struct error *err)
{
	scoped_free char *place = endpoint_format(dial->host, dial->port);
	char text[ADDRESS_TEXT_SIZE];
	size_t chosen;
	int socket = dial_race(addresses, count, dial->port, &chosen);

	if (socket < 0)
		return error_errno(err, "cannot connect to %s", place);
	return hand_over(result, socket, address_format(&addresses[chosen], text));
}

/* The last entry for a name wins, as the last layer does. */
static bool find_added(const struct dial *dial, struct address *address)
{
	const struct strv *hosts = &dial->with->run->plan.hosts; /* NAME:ADDRESS */
	char name[HOST_NAME_SIZE];

	for (size_t i = hosts->count; i-- > 0;)
		if (host_entry_parse(hosts->items[i], name, address, IGNORED) == 0 &&
		    str_eq(name, dial->host))
			return true;
	return false;
}

static void refuse(const struct dial *dial, const struct address *address,
		   const struct ruling *ruling, struct message *result)
{
	char text[ADDRESS_TEXT_SIZE];
	const struct subject subject = { KIND_NET, .name = (char *)address_format(address, text),
					 .port = dial->port };
	scoped_free char *why = ruling_reason(ruling, &subject);
	scoped_free char *refusal = xasprintf("it leads to %s: %s", text, why);
	scoped_free char *rule = ruling_cite(ruling);

	json_set_string(result->body, "refusal", refusal);
	json_set_string(result->body, "rule", rule);
}

/* Keeps the addresses that the run may go to. `is_named` if the user gave them for this name. */
static size_t sift(const struct dial *dial, struct address *addresses, size_t count, bool is_named,
		   struct message *result)
{
	size_t kept = 0;

	for (size_t i = 0; i < count; i++) {
		struct ruling ruling = judge_address(&dial->with->inbox->rules, &addresses[i],
						     dial->port);

		if (ruling.action == ACTION_ALLOW ||
		    (ruling.special &&
		     (is_named || (dial->sort && str_eq(ruling.special, dial->sort)))))
			addresses[kept++] = addresses[i];
		else if (kept == 0 && i + 1 == count)
			refuse(dial, &addresses[i], &ruling, result);
	}
	return kept;
}

static int connect_through(const struct dial *dial, const char *url, const char *host,
			   struct message *result, struct error *err)
{
	int socket = proxy_connect(url, host, dial->port, err);

	return socket < 0 ? -1 : hand_over(result, socket, "proxy");
}

int dial_out(const void *subject, struct message *result, struct error *err)
{
	const struct dial *dial = subject;
	const char *proxy = proxy_for(dial->host, dial->port);
	struct address addresses[DIAL_ADDRESSES_MAX];
	char text[ADDRESS_TEXT_SIZE];
	bool is_added = find_added(dial, addresses);
	bool is_named = is_added || place_of(dial->host, dial->port).is_address;

	/* Where there is a proxy, often only it can look names up. */
	if (proxy && !is_named && proxy_may_resolve(dial->host))
		return connect_through(dial, proxy, dial->host, result, err);

	int found = is_added ? 1 : dial_resolve(dial->host, addresses, err);
	if (found <= 0)
		return found < 0 ? -1 : error_set(err, "%s has no address", dial->host);

	size_t count = sift(dial, addresses, (size_t)found, is_named || dial->is_users_choice,
			    result);
	if (count == 0)
		return 0;
	if (proxy && !address_special(addresses))
		return connect_through(dial, proxy, address_format(addresses, text), result, err);
	return connect_to(dial, addresses, count, result, err);
}

int dial_in(const void *subject, struct message *result, struct error *err)
{
	const struct dial *dial = subject;
	const int *handles = dial->with->sandbox->handles;
	const struct address loopback[] = { address_of_v4(INADDR_LOOPBACK), address_v6_loopback };

	if (plan_promises(&dial->with->run->plan)->mounts &&
	    (setns(handles[HANDLE_USERS], CLONE_NEWUSER) < 0 ||
	     setns(handles[HANDLE_NETWORK], CLONE_NEWNET) < 0))
		return error_errno(err, "cannot enter the run's network");
	if (connect_to(dial, loopback, ARRAY_LEN(loopback), result, err) < 0)
		return error_context(err, "in the run");
	return 0;
}
