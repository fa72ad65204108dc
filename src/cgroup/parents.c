#include "paddock/cgroup/parents.h"

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/proc.h"
#include "paddock/base/units.h"
#include "paddock/base/user.h"

#include <errno.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define KEEPERS_LEAF "paddock-keepers"
#define VACATE_TRIES 500
#define VACATE_PAUSE_US 2000

/* By v1's names. In v2, freezing, killing and CPU time need none. */
static const char *const controllers[DUTY_COUNT] = {
	[DUTY_MEMORY] = "memory",
	[DUTY_PIDS] = "pids",
	[DUTY_CPU_LIMIT] = "cpu",
	[DUTY_CPU_TIME] = "cpuacct",
};

struct machine {
	struct strv memberships; /* the lines of /proc/self/cgroup */
	struct strv mounts;	 /* the lines of /proc/self/mountinfo */
};

static bool has_word(const char *list, const char *word)
{
	scoped_strv struct strv words = { 0 };

	strv_split(&words, list, ", \n");
	return strv_contains(&words, word);
}

/* Our path within the hierarchy of a v1 `controller`, or within v2 if that is NULL. */
static const char *own_path(const struct machine *machine, const char *controller)
{
	strv_each(membership, &machine->memberships) {
		const char *names = strchr(membership, ':');
		const char *path = names ? strchr(++names, ':') : NULL;

		if (!path)
			continue;

		scoped_free char *list = xstrndup(names, (size_t)(path - names));
		if (controller ? has_word(list, controller) : *list == '\0')
			return path + 1;
	}
	return NULL;
}

/* The folder of our own cgroup in that hierarchy, if we may make cgroups in it. */
static char *own_folder(const struct machine *machine, const char *controller)
{
	enum { FIELD_ROOT = 3, FIELD_MOUNT_POINT = 4 };
	const char *path = own_path(machine, controller);

	for (size_t i = 0; path && i < machine->mounts.count; i++) {
		const char *line = machine->mounts.items[i];
		const char *tail = strstr(line, controller ? " - cgroup " : " - cgroup2 ");
		scoped_strv struct strv fields = { 0 };

		if (!tail || (controller && !has_word(strrchr(tail, ' '), controller)))
			continue;
		strv_split(&fields, line, " ");

		const char *below = path_below(path, fields.items[FIELD_ROOT]);
		scoped_free char *folder = path_join(fields.items[FIELD_MOUNT_POINT],
						     below ? below : "");
		if (below && access(folder, W_OK) == 0)
			return TAKE(folder);
	}
	return NULL;
}

/* So are the helpers that this process has started, and one that has just gone is nobody's. */
static bool is_ours(pid_t pid, const pid_t *ours, size_t count)
{
	struct proc_info info;

	for (size_t i = 0; i < count; i++)
		if (pid == ours[i])
			return true;
	for (; pid > 0 && pid != getpid(); pid = info.parent)
		if (!proc_read(pid, &info))
			return kill(pid, 0) < 0 && errno == ESRCH;
	return pid > 0;
}

static bool vacate(int dir, const pid_t *ours, size_t count)
{
	scoped_strv struct strv ids = { 0 };

	fs_read_split(dir, "cgroup.procs", MIB, "\n", &ids);
	for (size_t i = 0; i < ids.count; i++)
		if (!is_ours((pid_t)strtol(ids.items[i], NULL, 10), ours, count))
			return false;
	if (mkdirat(dir, KEEPERS_LEAF, 0755) < 0 && errno != EEXIST)
		return false;
	strv_each(id, &ids)
		fs_write(dir, KEEPERS_LEAF "/cgroup.procs", id);
	return true;
}

static bool lists_controller(int dir, const char *file, const char *controller)
{
	scoped_free char *list = fs_read_line(dir, file);

	return list && has_word(list, controller);
}

static bool enable(int dir, const char *controller, const pid_t *ours, size_t count)
{
	scoped_free char *request = xasprintf("+%s", controller);

	if (lists_controller(dir, "cgroup.subtree_control", controller))
		return true;
	/* A helper may fork or be ending just as the others are moved. */
	for (int tries = 0; fs_write(dir, "cgroup.subtree_control", request) < 0; tries++) {
		if (errno != EBUSY || tries == VACATE_TRIES || !vacate(dir, ours, count))
			return false;
		if (tries > 0)
			usleep(VACATE_PAUSE_US);
	}
	return true;
}

static void claim_v2(struct cgroup_parents *parents, const char *folder, const pid_t *ours,
		     size_t count)
{
	scoped_fd int dir = fs_open_folder(AT_FDCWD, folder);

	/* Moving a process takes the right to write here, as well as to its new cgroup. */
	if (dir < 0 || faccessat(dir, "cgroup.procs", W_OK, 0) < 0)
		return;

	/* Without memory, the others make a busy cgroup a thread root, closed to all. */
	bool controls = lists_controller(dir, "cgroup.controllers", "memory") &&
			enable(dir, "memory", ours, count);
	for (int duty = 0; duty < DUTY_COUNT; duty++) {
		if (controllers[duty] && duty != DUTY_CPU_TIME &&
		    !(controls && enable(dir, controllers[duty], ours, count)))
			continue;
		parents->folder[duty] = xstrdup(folder);
		parents->version[duty] = 2;
	}
}

static bool is_v2(const char *path)
{
	struct statfs info;

	return statfs(path, &info) == 0 && info.f_type == CGROUP2_SUPER_MAGIC;
}

int cgroup_parents_open(struct cgroup_parents *parents, const pid_t *ours, size_t count,
			struct error *err)
{
	const char *delegated = user_getenv("PADDOCK_CGROUP");
	struct machine machine = { 0 };

	*parents = (struct cgroup_parents){ 0 };
	if (delegated && str_eq(delegated, "none"))
		return 0;
	if (delegated && delegated[0] == '/' && is_v2(delegated))
		claim_v2(parents, delegated, ours, count);
	if (delegated && !parents->folder[DUTY_TREE])
		return error_set(err, "PADDOCK_CGROUP: %s is not a v2 cgroup that you may write",
				 delegated);
	fs_read_split(AT_FDCWD, "/proc/self/cgroup", 16 * MIB, "\n", &machine.memberships);
	fs_read_split(AT_FDCWD, "/proc/self/mountinfo", 16 * MIB, "\n", &machine.mounts);

	scoped_free char *unified = delegated ? NULL : own_folder(&machine, NULL);
	if (unified) {
		scoped_free char *parent = path_parent(unified);

		claim_v2(parents, str_eq(path_base(unified), KEEPERS_LEAF) ? parent : unified, ours,
			 count);
	}
	for (int duty = 0; duty < DUTY_COUNT; duty++) {
		if (parents->folder[duty] || !controllers[duty])
			continue;
		parents->folder[duty] = own_folder(&machine, controllers[duty]);
		parents->version[duty] = 1;
	}
	strv_free(&machine.memberships);
	strv_free(&machine.mounts);
	return 0;
}

void cgroup_parents_folders(const struct cgroup_parents *parents, struct strv *folders)
{
	for (int duty = 0; duty < DUTY_COUNT; duty++)
		if (parents->folder[duty])
			strv_push_unique(folders, parents->folder[duty]);
}

void cgroup_parents_close(struct cgroup_parents *parents)
{
	for (int duty = 0; duty < DUTY_COUNT; duty++)
		free(TAKE(parents->folder[duty]));
}
