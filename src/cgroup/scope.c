#include "paddock/cgroup/scope.h"

#include <linux/magic.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/vfs.h>
#include <systemd/sd-bus.h>
#include <unistd.h>

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/units.h"
#include "paddock/base/user.h"

#define MANAGER "org.freedesktop.systemd1.Manager"
#define PATIENCE_MS (25 * SECOND_MS)

/* The socket of the user's manager, which needs no bus; or NULL. The caller owns it. */
static char *find_manager(void)
{
	const char *runtime = geteuid() == 0 ? "/run" : user_getenv("XDG_RUNTIME_DIR");
	struct statfs info;

	if (user_getenv("PADDOCK_CGROUP") || !runtime || statfs("/sys/fs/cgroup", &info) < 0 ||
	    info.f_type != CGROUP2_SUPER_MAGIC)
		return NULL;

	scoped_free char *path = path_join(runtime, "systemd/private");
	return fs_exists(AT_FDCWD, path) ? TAKE(path) : NULL;
}

bool scope_is_needed(void)
{
	scoped_free char *manager = find_manager();

	return manager != NULL;
}

struct wanted {
	const char *manager, *run;
	pid_t keeper, init;
};

static sd_bus *connect_to(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int line = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	sd_bus *bus = NULL;

	str_copy(address.sun_path, sizeof(address.sun_path), path);
	if (connect(line, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    sd_bus_new(&bus) < 0 || sd_bus_set_fd(bus, line, line) < 0 || sd_bus_start(bus) < 0)
		return NULL;
	return bus;
}

/* The manager tells of every job's end on such a connection, unasked. */
static void await_job(sd_bus *bus, const char *job)
{
	for (bool is_over = false; !is_over;) {
		sd_bus_message *news = NULL;
		int heard = sd_bus_process(bus, &news);
		const char *ended;

		is_over = heard < 0 || (heard == 0 && sd_bus_wait(bus, UINT64_MAX) < 0) ||
			  (news && sd_bus_message_is_signal(news, MANAGER, "JobRemoved") &&
			   sd_bus_message_read(news, "uo", NULL, &ended) > 0 && str_eq(ended, job));
		sd_bus_message_unref(news);
	}
}

/* In a chore, so that the keeper does not carry libsystemd. Its exit frees all. */
static int ask_manager(const void *subject, struct message *result, struct error *err)
{
	const struct wanted *wanted = subject;
	scoped_free char *unit = xasprintf("paddock-%s-%d.scope", wanted->run, wanted->keeper);
	sd_bus *bus = connect_to(wanted->manager);
	sd_bus_message *answer = NULL;
	const char *job;

	(void)result;
	// clang-format off
	if (!bus ||
	    sd_bus_call_method(bus, "org.freedesktop.systemd1", "/org/freedesktop/systemd1", MANAGER,
			       "StartTransientUnit", NULL, &answer, "ssa(sv)a(sa(sv))", unit, "fail", 4,
			       "Description", "s", "A run of Paddock's",
			       "CollectMode", "s", "inactive-or-failed",
			       "Delegate", "b", true,
			       "PIDs", "au", 2, (uint32_t)wanted->keeper, (uint32_t)wanted->init,
			       0) < 0 ||
	    sd_bus_message_read(answer, "o", &job) < 0)
		return error_set(err, "systemd refuses a scope");
	// clang-format on
	await_job(bus, job);
	return 0;
}

void scope_ask(struct awaited_chore *asking, const char *run, pid_t init)
{
	scoped_free char *manager = find_manager();
	const struct wanted wanted = { manager, run, getpid(), init };

	if (manager)
		chore_begin(asking, (struct chore_order){ ask_manager, .subject = &wanted },
			    IGNORED);
}

void scope_await(struct awaited_chore *asking)
{
	scoped_message struct message done = { 0 };

	if (asking->is_running)
		chore_await(asking, PATIENCE_MS, &done, IGNORED);
}
