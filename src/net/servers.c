#include "servers.h"

#include "paddock/base/strv.h"
#include <stdio.h>
#include <sys/stat.h>

#define REMEMBERED_MAX ((size_t)4096)
#define LISTENING "0A"

void servers_note(struct servers *servers, int socket)
{
	struct stat info;

	if (fstat(socket, &info) < 0 || !S_ISSOCK(info.st_mode))
		return;
	/* The first stay, as the servers that live longest start first. */
	if (servers->count == REMEMBERED_MAX) {
		servers->count = REMEMBERED_MAX / 4 * 3;
		memmove(servers->inodes + REMEMBERED_MAX / 2, servers->inodes + servers->count,
			REMEMBERED_MAX / 4 * sizeof(ino_t));
	}
	servers->inodes = xreallocarray(servers->inodes, servers->count + 1, sizeof(ino_t));
	servers->inodes[servers->count++] = info.st_ino;
}

static bool is_runs(const struct servers *servers, const char *inode)
{
	ino_t wanted = strtoull(inode, NULL, 10);

	for (size_t i = 0; i < servers->count; i++)
		if (servers->inodes[i] == wanted)
			return true;
	return false;
}

static void close_table(FILE **table)
{
	if (*table)
		fclose(*table);
}

/* Replaces `words` with those of the next line. */
static bool read_row(FILE *table, struct strv *words)
{
	char line[512];

	strv_free(words);
	if (!table || !fgets(line, sizeof(line), table))
		return false;
	strv_split(words, line, " \n");
	return true;
}

typedef void listener_fn(void *context, int port, bool is_own);

/* The kernel lists listeners before connections. */
static void visit_listeners(const struct servers *servers, listener_fn *visit, void *context)
{
	static const char *const paths[] = { "/proc/net/tcp", "/proc/net/tcp6" };
	enum { LOCAL = 1, STATE = 3, INODE = 9 };
	scoped_strv struct strv row = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(paths); i++) {
		SCOPED(close_table) FILE *table = fopen(paths[i], "re");

		read_row(table, &row);
		while (read_row(table, &row) && row.count > INODE &&
		       str_eq(row.items[STATE], LISTENING))
			visit(context, (int)strtol(strchr(row.items[LOCAL], ':') + 1, NULL, 16),
			      is_runs(servers, row.items[INODE]));
	}
}

struct search {
	int port;
	enum listening who;
};

static void look_at_port(void *context, int port, bool is_own)
{
	struct search *search = context;

	if (port == search->port && search->who != LISTENS_ON_HOST)
		search->who = is_own ? LISTENS_INSIDE : LISTENS_ON_HOST;
}

enum listening servers_who_listens(const struct servers *servers, int port)
{
	struct search search = { port, LISTENS_NOWHERE };

	visit_listeners(servers, look_at_port, &search);
	return search.who;
}

struct listing {
	int *ports;
	size_t count, most;
};

static void add_port(void *context, int port, bool is_own)
{
	struct listing *listing = context;

	if (is_own && listing->count < listing->most)
		listing->ports[listing->count++] = port;
}

size_t servers_list_ports(const struct servers *servers, int *ports, size_t most)
{
	struct listing listing = { .most = most };

	listing.ports = ports;
	if (servers->count > 0)
		visit_listeners(servers, add_port, &listing);
	return listing.count;
}

/* A name with other bytes could pass for more rows, or for another name, so none is believed. */
bool servers_have_abstract(const struct servers *servers, const char *name, size_t length)
{
	enum { FLAGS = 3, INODE = 6, NAME = 7 };
	SCOPED(close_table) FILE *table = fopen("/proc/net/unix", "re");
	scoped_free char *wanted = xasprintf("@%.*s", (int)length, name);
	scoped_strv struct strv row = { 0 };
	bool is_own = false;

	if (strlen(wanted) != length + 1 || strpbrk(wanted + 1, " \n@"))
		return false;
	while (read_row(table, &row)) {
		if (row.count != NAME + 1 || !str_eq(row.items[NAME], wanted) ||
		    !str_eq(row.items[FLAGS], "00010000"))
			continue;
		if (!is_runs(servers, row.items[INODE]))
			return false;
		is_own = true;
	}
	return is_own;
}

void servers_free(struct servers *servers)
{
	free(TAKE(servers->inodes));
	servers->count = 0;
}
