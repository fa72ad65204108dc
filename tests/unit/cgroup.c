/* On folders that stand in for hierarchies. No test here touches one of the machine's. */
#include "files.h"

#include "paddock/base/path.h"
#include "paddock/base/tree.h"
#include "paddock/base/units.h"
#include "paddock/cgroup/cgroup.h"
#include "paddock/cgroup/scope.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define FAKE "fake/"
#define V2_FILES                                                                                   \
	"cgroup.procs cgroup.freeze cgroup.kill memory.max memory.swap.max pids.max cpu.max"

static const char *new_files = ""; /* that a new cgroup gets */

/* This and rmdir() take libc's place, to do below FAKE what the kernel does in a hierarchy. */
int mkdir(const char *path, mode_t mode)
{
	scoped_strv struct strv names = { 0 };

	if (mkdirat(AT_FDCWD, path, mode) < 0)
		return -1;
	strv_split(&names, str_after(path, FAKE) ? new_files : "", " ");
	for (size_t i = 0; i < names.count; i++) {
		scoped_free char *file = path_join(path, names.items[i]);

		mknod(file, S_IFREG | 0600, 0);
	}
	return 0;
}

int rmdir(const char *path)
{
	if (!str_after(path, FAKE))
		return unlinkat(AT_FDCWD, path, AT_REMOVEDIR);

	scoped_free char *file = path_join(path, "cgroup.procs");
	scoped_free char *member = fs_read(AT_FDCWD, file, KIB);
	scoped_strv struct strv children = { 0 };
	siginfo_t ended = { 0 };

	fs_list_folders(AT_FDCWD, path, &children);
	if (children.count == 0 && (!member || !*member ||
				    waitid(P_PID, (id_t)strtol(member, NULL, 10), &ended,
					   WEXITED | WNOHANG | WNOWAIT) < 0 ||
				    ended.si_pid))
		return tree_remove(AT_FDCWD, path, IGNORED);
	errno = EBUSY;
	return -1;
}

static struct cgroup *create_v2(const char *files, struct limits limits, struct error *err)
{
	static char folder[] = FAKE "v2";
	const struct cgroup_parents parents = { { folder, folder, folder, folder, folder },
						{ 2, 2, 2, 2, 2 } };

	unit_write(FAKE "v2/cgroup.procs", "");
	new_files = files;
	return cgroup_create(&parents, "paddock-1", &limits, err);
}

static struct cgroup *create_polled(struct limits limits)
{
	struct cgroup *cgroup = cgroup_create(&(struct cgroup_parents){ 0 }, "paddock-1", &limits,
					      IGNORED);

	cgroup_follow(cgroup, getpid());
	return cgroup;
}

/* It has that much memory by the time that this returns, and waits to be killed. */
static pid_t start_child(size_t bytes)
{
	pid_t pid = spawn(&(struct spawn){ 0 }, IGNORED);

	if (pid == 0) {
		if (mmap(NULL, bytes + 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
			 -1, 0) != MAP_FAILED)
			raise(SIGSTOP);
		_exit(1);
	}
	assert_true(pid > 0);
	assert_int_equal(waitpid(pid, NULL, WUNTRACED), pid);
	return pid;
}

TEST(a_v2_cgroup_is_limited_frozen_killed_and_removed)
{
	struct error err;
	struct cgroup *cgroup = create_v2(
		V2_FILES, (struct limits){ .memory = MIB, .pids = 9, .cpu_milli = 1500 }, &err);

	assert_non_null(cgroup);
	assert_int_equal(cgroup_limits_by(cgroup), LIMITS_CGROUP2);
	assert_file(FAKE "v2/paddock-1/memory.max", "1048576");
	assert_file(FAKE "v2/paddock-1/memory.swap.max", "0");
	assert_file(FAKE "v2/paddock-1/pids.max", "9");
	assert_file(FAKE "v2/paddock-1/cpu.max", "150000");
	assert_true(cgroup_entry(cgroup).first_is_v2);
	assert_int_equal(cgroup_entry(cgroup).count, 2);
	assert_true(cgroup_freeze(cgroup, true));
	assert_file(FAKE "v2/paddock-1/cgroup.freeze", "1");
	cgroup_kill(cgroup);
	assert_file(FAKE "v2/paddock-1/cgroup.kill", "1");
	cgroup_destroy(cgroup);
	assert_false(fs_exists(AT_FDCWD, FAKE "v2/paddock-1"));
}

TEST(a_v2_cgroup_is_measured_even_without_a_peak_of_its_own)
{
	struct cgroup *cgroup = create_v2(V2_FILES, (struct limits){ 0 }, IGNORED);
	struct usage usage;

	assert_file(FAKE "v2/paddock-1/memory.max", "");
	assert_false(cgroup_does(cgroup, DUTY_CPU_LIMIT));
	assert_false(cgroup_has_rested(cgroup));
	unit_write(FAKE "v2/paddock-1/cpu.stat", "usage_usec 70\nuser_usec 60\n");
	unit_write(FAKE "v2/paddock-1/memory.events", "oom 5\noom_kill 2\n");
	unit_write(FAKE "v2/paddock-1/pids.events", "max 4\n");
	unit_write(FAKE "v2/paddock-1/memory.current", "900\n");
	cgroup_read(cgroup, &usage);
	unit_write(FAKE "v2/paddock-1/memory.current", "300\n");
	cgroup_read(cgroup, &usage);
	assert_int_equal(usage.cpu_us, 70);
	assert_int_equal(usage.memory, 300);
	assert_int_equal(usage.memory_peak, 900);
	assert_int_equal(cgroup_hits(cgroup).oom_kills, 2);
	assert_int_equal(cgroup_hits(cgroup).pid_refusals, 4);
	assert_false(cgroup_has_rested(cgroup));
	assert_true(cgroup_has_rested(cgroup));
	fs_write(AT_FDCWD, FAKE "v2/paddock-1/cpu.stat", "usage_usec 71\n");
	assert_false(cgroup_has_rested(cgroup));
	cgroup_destroy(cgroup);
}

TEST(v1_has_a_folder_for_each_hierarchy_and_is_never_frozen)
{
	static char memory[] = FAKE "memory", cpu[] = FAKE "cpu";
	const struct cgroup_parents parents = {
		{ [DUTY_MEMORY] = memory, [DUTY_CPU_LIMIT] = cpu, [DUTY_CPU_TIME] = cpu },
		{ 1, 1, 1, 1, 1 }
	};
	struct usage usage;

	unit_write(FAKE "memory/tasks", "");
	unit_write(FAKE "cpu/tasks", "");
	new_files = "tasks memory.limit_in_bytes memory.swappiness cpu.cfs_quota_us";

	struct cgroup *cgroup = cgroup_create(&parents, "paddock-1",
					      &(struct limits){ .memory = KIB, .cpu_milli = 500 },
					      IGNORED);
	assert_int_equal(cgroup_limits_by(cgroup), LIMITS_CGROUP1);
	assert_int_equal(cgroup_entry(cgroup).count, 2);
	assert_file(FAKE "memory/paddock-1/memory.limit_in_bytes", "1024");
	assert_file(FAKE "memory/paddock-1/memory.swappiness", "0");
	assert_file(FAKE "cpu/paddock-1/cpu.cfs_quota_us", "50000");
	assert_false(cgroup_freeze(cgroup, true));
	unit_write(FAKE "cpu/paddock-1/cpuacct.usage", "8000\n");
	unit_write(FAKE "cpu/paddock-1/cpu.stat", "nr_throttled 1\nthrottled_time 3000000\n");
	cgroup_read(cgroup, &usage);
	assert_int_equal(usage.cpu_us, 8);
	assert_int_equal(usage.throttled_ms, 3);
	cgroup_destroy(cgroup);
}

TEST(a_cgroup_that_cannot_be_set_up_says_why_and_leaves_nothing)
{
	static const char *const cases[][2] = {
		{ "", "cannot open the cgroup fake/v2/paddock-1" },
		{ "cgroup.procs", "cannot set fake/v2/paddock-1/memory.max to 1" },
		{ "cgroup.procs memory.max", "pids.max to 2" },
		{ "cgroup.procs memory.max pids.max", "cpu.max to 300" },
	};
	struct error err;

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		assert_null(create_v2(cases[i][0],
				      (struct limits){ .memory = 1, .pids = 2, .cpu_milli = 3 },
				      &err));
		assert_holds(err.text, cases[i][1]);
		assert_false(fs_exists(AT_FDCWD, FAKE "v2/paddock-1"));
	}
}

TEST(a_cgroup_of_the_same_name_is_neither_taken_over_nor_removed)
{
	struct error err;

	unit_write(FAKE "v2/paddock-1/cgroup.procs", "");
	assert_null(create_v2(V2_FILES, (struct limits){ 0 }, &err));
	assert_int_equal(err.code, EEXIST);
	assert_true(fs_exists(AT_FDCWD, FAKE "v2/paddock-1"));
}

TEST(a_sweep_empties_and_removes_only_the_lost_runs_cgroups)
{
	scoped_strv struct strv folders = { 0 };
	pid_t child = start_child(0);
	scoped_free char *member = xasprintf("%d\n", child);

	unit_write(FAKE "v1/paddock-1/cgroup.procs", "");
	unit_write(FAKE "v1/paddock-1-host/below/cgroup.procs", member);
	unit_write(FAKE "v1/paddock-2/cgroup.procs", "");
	strv_split(&folders, FAKE "gone " FAKE "v1", " ");
	cgroup_sweep(&folders, "1");
	assert_false(fs_exists(AT_FDCWD, FAKE "v1/paddock-1"));
	assert_false(fs_exists(AT_FDCWD, FAKE "v1/paddock-1-host"));
	assert_true(fs_exists(AT_FDCWD, FAKE "v1/paddock-2"));
	assert_int_equal(spawn_wait(child), 128 + SIGKILL);
}

TEST(polling_kills_only_the_largest_process_past_the_memory_limit)
{
	struct cgroup *cgroup = create_polled((struct limits){ .memory = 16 * MIB });
	pid_t small = start_child(0), large = start_child(32 * MIB);
	struct usage usage;

	assert_int_equal(cgroup_limits_by(cgroup), LIMITS_POLLING);
	cgroup_read(cgroup, &usage);
	assert_int_equal(usage.pids, 2);
	assert_true(usage.memory_peak > 32 * MIB);
	assert_int_equal(cgroup_hits(cgroup).oom_kills, 1);
	assert_int_equal(spawn_wait(large), 128 + SIGKILL);
	assert_int_equal(waitpid(small, NULL, WNOHANG), 0);
	spawn_kill(&small);
	cgroup_destroy(cgroup);
}

TEST(polling_counts_each_time_that_the_limit_on_processes_is_met)
{
	struct cgroup *cgroup = create_polled((struct limits){ .pids = 1 });
	struct usage usage;

	for (int times = 1; times <= 2; times++) {
		pid_t child = start_child(0);

		cgroup_read(cgroup, &usage);
		cgroup_read(cgroup, &usage);
		assert_int_equal(cgroup_hits(cgroup).pid_refusals, times);
		spawn_kill(&child);
		cgroup_read(cgroup, &usage);
	}
	assert_false(cgroup_has_rested(cgroup));
	cgroup_destroy(cgroup);
}

TEST(the_variable_names_a_real_v2_cgroup_or_none)
{
	SCOPED(cgroup_parents_close) struct cgroup_parents parents = { 0 };
	scoped_strv struct strv words = { 0 };
	struct error err;

	unit_write("cgroup.procs", "");
	setenv("PADDOCK_CGROUP", unit_folder(), 1);
	assert_int_equal(cgroup_parents_open(&parents, NULL, 0, &err), -1);
	assert_holds(err.text, "is not a v2 cgroup that you may write");
	setenv("PADDOCK_CGROUP", "none", 1);
	assert_int_equal(cgroup_parents_open(&parents, NULL, 0, &err), 0);
	cgroup_parents_folders(&parents, &words);
	assert_false(scope_is_needed());
	assert_int_equal(words.count, 0);
}
