#include "lookups.h"

#include <sys/mman.h>
#include <unistd.h>

#include "paddock/base/fd.h"
#include "paddock/base/list.h"
#include "paddock/base/units.h"
#include "paddock/wire/socket.h"

#define LOOKUPS_MAX 64
#define QUERIES_MAX 8

/* A resolver asks again at once when it is refused. */
#define REMEMBERED_MS SECOND_MS

struct looking {
	struct lookups *lookups;
	struct dns_query queries[QUERIES_MAX]; /* the latest that ask the same */
	size_t query_count;
	struct ticket ticket;
	struct chore chore;
	struct timer forgetting, watching;
	bool is_waiting, has_failed;
	bool was_left; /* at the last look */
	struct looking *next;
};

static void forget(void *context)
{
	struct looking *looking = context;

	list_remove(&looking->lookups->open, looking);
	looking->lookups->count--;
	timer_stop(&looking->forgetting);
	timer_stop(&looking->watching);
	chore_cancel(&looking->chore);
	ticket_free(&looking->ticket);
	free(looking);
}

static void answer(struct looking *looking, const struct buf *found)
{
	for (size_t i = 0; i < MIN(looking->query_count, (size_t)QUERIES_MAX); i++)
		interceptor_answer(looking->lookups->interceptor, &looking->queries[i], found);
	looking->is_waiting = false;
	looking->has_failed = !found;
	if (found)
		forget(looking);
	else
		timer_start(&looking->forgetting, REMEMBERED_MS);
}

static int look_up(const void *lookup, struct message *result, struct error *err)
{
	scoped_buf struct buf found = { 0 };

	if (dns_look_up(lookup, &found, err) < 0)
		return -1;
	result->fds[result->fd_count++] = memfd_create("answer", MFD_CLOEXEC);
	if (pwrite(result->fds[0], found.data, found.length, 0) < 0)
		return error_errno(err, "cannot pass on an answer");
	return 0;
}

static void on_found(void *looking, struct message *result, const struct error *err)
{
	scoped_buf struct buf found = { 0 };

	(void)err;
	answer(looking,
	       result && fd_read_all(result->fds[0], &found, UINT16_MAX) == 0 ? &found : NULL);
}

static void on_allowed(void *context)
{
	struct looking *looking = context;
	struct chore_order order = { look_up, .subject = &looking->queries[0].lookup };

	looking->is_waiting = false;
	if (chore_start(&looking->chore, looking->lookups->inbox->loop, order, on_found, looking,
			IGNORED) < 0)
		answer(looking, NULL);
}

static void on_denied(void *looking, const char *reason)
{
	(void)reason;
	answer(looking, NULL);
}

static bool is_awaited(const struct lookups *lookups, const struct dns_query *query)
{
	pid_t init = lookups->init;
	scoped_free char *port = xasprintf(":%04X ", ntohs(query->asker.v4.sin_port));

	if (query->line)
		return interceptor_has_line(lookups->interceptor, query->line);
	return socket_table_has(init, "udp", port) || socket_table_has(init, "udp6", port);
}

/* A resolver that tries again may do so with a new socket, so one look is not enough. */
static void look_for_askers(void *context)
{
	struct looking *looking = context;
	bool is_left = true;

	if (!looking->is_waiting)
		return;
	for (size_t i = 0; is_left && i < MIN(looking->query_count, (size_t)QUERIES_MAX); i++)
		is_left = !is_awaited(looking->lookups, &looking->queries[i]);
	if (is_left && looking->was_left) {
		inbox_withdraw(looking->lookups->inbox, &looking->ticket);
		forget(looking);
		return;
	}
	looking->was_left = is_left;
	timer_start(&looking->watching, SECOND_MS);
}

static void ask(struct lookups *lookups, const struct dns_query *query)
{
	static const struct ticket_handlers decided = { .allowed = on_allowed,
							.denied = on_denied };
	const char *host = query->lookup.name + query->lookup.host_at;
	scoped_free char *record = xasprintf("%s of %s", query->lookup.type_name,
					     query->lookup.name);
	struct looking *looking = xcalloc(1, sizeof(*looking));
	struct request request = net_request(host, DNS_PORT);

	json_set_string(request.input, "lookup", record);
	*looking = (struct looking){ lookups,
				     .queries = { *query },
				     .query_count = 1,
				     .ticket = { request, &decided, .owner = looking },
				     .is_waiting = true,
				     .next = lookups->open };
	lookups->open = looking;
	lookups->count++;
	timer_init(&looking->forgetting, lookups->inbox->loop, forget, looking);
	timer_init(&looking->watching, lookups->inbox->loop, look_for_askers, looking);
	timer_start(&looking->watching, SECOND_MS);
	inbox_submit(lookups->inbox, &looking->ticket);
}

void lookups_take(void *context, const struct dns_query *query)
{
	struct lookups *lookups = context;
	struct looking *same = lookups->open;

	while (same && (same->queries[0].lookup.type != query->lookup.type ||
			!str_eq(same->queries[0].lookup.name, query->lookup.name)))
		same = same->next;
	if (same ? same->has_failed : lookups->count == LOOKUPS_MAX)
		interceptor_answer(lookups->interceptor, query, NULL);
	else if (same)
		same->queries[same->query_count++ % QUERIES_MAX] = *query;
	else
		ask(lookups, query);
}

void lookups_close(struct lookups *lookups)
{
	while (lookups->open) {
		if (lookups->open->is_waiting)
			inbox_withdraw(lookups->inbox, &lookups->open->ticket);
		forget(lookups->open);
	}
}
