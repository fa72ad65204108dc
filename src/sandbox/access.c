#include "paddock/sandbox/access.h"

#include <sys/stat.h>
#include <unistd.h>

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/text.h"
#include "paddock/files/overlay.h"
#include "paddock/sandbox/checkout.h"
#include "paddock/sandbox/shares.h"
#include "paddock/store/folder.h"

enum cure { CURE_NONE, CURE_SHARE, CURE_WRITE, CURE_HOST, CURE_UNHIDE, CURE_NAME };

/* Each sentence follows the path of the mount. */
static const struct {
	const char *access, *sentence;
	enum cure cure;
} explanations[REASON_COUNT] = {
	[REASON_UNKNOWN] = { "absent", "was mounted by a newer Paddock", CURE_NONE },
	[REASON_SYSTEM] = { "read-only", "is a system folder", CURE_WRITE },
	[REASON_KERNEL] = { "private", "is the run's own, and shows nothing of the host's",
			    CURE_HOST },
	[REASON_TEMPORARY] = { "private", "is the run's own, and goes when it ends", CURE_SHARE },
	[REASON_HOME] = { "private", "is a private folder, in place of yours", CURE_SHARE },
	[REASON_INBOX] = { "read-only", "holds copies of the files given with --in", CURE_NONE },
	[REASON_KEPT] = { "writable", "is kept in the run's folder", CURE_NONE },
	[REASON_PADDOCK] = { "read-only", "is Paddock's own", CURE_NONE },
	[REASON_WORKSPACE] = { "writable", "is the workspace", CURE_NONE },
	[REASON_WRITE] = { "writable", "was shared with --write", CURE_NONE },
	[REASON_READ] = { "read-only", "was shared with --read", CURE_WRITE },
	[REASON_REPOSITORY] = { "writable", "is git's folder, which cannot be renamed", CURE_NONE },
	[REASON_TOOLCHAIN] = { "read-only", "came along as a toolchain", CURE_WRITE },
	[REASON_BORROWED] = { "read-only",
			      "came along since the workspace's repository depends on it",
			      CURE_WRITE },
	[REASON_BROUGHT] = { "writable",
			     "shows your ignored folder, and keeps the run's changes apart",
			     CURE_NONE },
	[REASON_UNKEPT] = { "read-only",
			    "could not be kept in a checkpoint, being too large or unreadable",
			    CURE_WRITE },
	[REASON_PIN] = { "read-only", "is pinned, since git on the host executes or relies on it",
			 CURE_HOST },
	[REASON_HIDE] = { "hidden", "was hidden with --hide", CURE_UNHIDE },
	[REASON_SECRET] = { "hidden",
			    "is a place where credentials are kept, and at most its other settings "
			    "show",
			    CURE_NAME },
	[REASON_SESSION] = { "hidden", "leads to an agent or a service of your session",
			     CURE_NAME },
	[REASON_DEVICE] = { "writable", "was passed with --device", CURE_NONE },
	[REASON_STAND_IN] = { "read-only", "holds secrets, so the run sees stand-ins for them",
			      CURE_NAME },
	[REASON_PROJECT] = { "read-only",
			     "would switch the agent's hook off, so the run sees it without that",
			     CURE_NONE },
	[REASON_AGENTS_OWN] = { "hidden",
				"has the agent's login and tokens, which only its own process can "
				"read",
				CURE_NONE },
	[REASON_TRUST] = { "read-only",
			   "has the authorities that you trust, and the run's own for its gateway",
			   CURE_NONE },
	[REASON_GIVEN] = { "read-only", "was shared with the live run, for reading", CURE_WRITE },
	[REASON_GIVEN_TO_WRITE] = { "writable", "was shared with the live run", CURE_NONE },
	[REASON_SIFTED] = { "writable",
			    "is a copy of yours without its secrets; --secret passes one that it "
			    "names as a variable",
			    CURE_NONE },
	[REASON_STATE] = { "hidden", "is Paddock's own, which no run may see", CURE_NONE },
};

bool mount_shows_hosts_files(enum mount_reason reason)
{
	static const bool shows[REASON_COUNT] = {
		[REASON_SYSTEM] = true,	    [REASON_WORKSPACE] = true,
		[REASON_WRITE] = true,	    [REASON_READ] = true,
		[REASON_REPOSITORY] = true, [REASON_TOOLCHAIN] = true,
		[REASON_LINK] = true,	    [REASON_UNKEPT] = true,
		[REASON_PIN] = true,	    [REASON_BORROWED] = true,
		[REASON_GIVEN] = true,	    [REASON_GIVEN_TO_WRITE] = true,
	};

	return shows[reason];
}

bool path_holds_keys(const char *path)
{
	static const char *const names[] = {
		"/.aws",  "/.config/gh", "/.docker", "/.git-credentials", "/.gnupg",
		"/.kube", "/.netrc",	 "/.npmrc",  "/.pypirc",	  "/.ssh"
	};

	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		if (strstr(path, names[i]) && strchr("/", strstr(path, names[i])[strlen(names[i])]))
			return true;
	return false;
}

static bool has_link(const struct run *run, const char *link)
{
	scoped_free char *note = mount_note_format(REASON_LINK, link);
	enum mount_reason reason;

	return strv_contains(&run->mounts, note) ||
	       (mount_find(&run->mounts, link, &reason) && mount_shows_hosts_files(reason));
}

char *path_resolve_for_run(const struct run *run, const char *path)
{
	scoped_strv struct strv links = { 0 };

	fs_trace_links(path, &links);
	for (size_t i = 0; i < links.count; i++)
		if (!has_link(run, links.items[i]))
			return xstrdup(i == 0 ? path : links.items[i]);
	return fs_resolve(path);
}

static char *flag_for(const char *flag, const char *path)
{
	return text_command(&(struct strv){ (char *[]){ (char *)flag, (char *)path }, 2 });
}

static char *describe_cure(enum cure cure, const char *path, const char *point)
{
	static const char on_host[] = "ask from inside with \"paddock host\"";
	scoped_free char *real = fs_resolve(path);
	scoped_free char *reading = flag_for("--read", cure == CURE_NAME ? point : path);
	scoped_free char *writing = flag_for("--write", path);
	struct error unfit;

	if ((cure == CURE_SHARE || cure == CURE_WRITE) && share_check(real, &unfit) < 0)
		return xasprintf("it cannot be shared, as %s; name something narrower, or %s",
				 unfit.text, on_host);
	if (cure == CURE_SHARE && !fs_exists(AT_FDCWD, path))
		return xstrdup(
			"the host has no such path either; create it, then share it with --write");
	if (cure == CURE_SHARE && path_holds_keys(path))
		return xasprintf(
			"%s, though the run could then copy your keys; to push or sign, %s",
			reading, on_host);
	if (cure == CURE_SHARE && str_eq(path_base(path), ".gitconfig"))
		return xasprintf(
			"%s; but git in the run has your settings already, less credentials",
			reading);
	if (cure == CURE_SHARE)
		return xasprintf("%s, or %s", reading, writing);
	if (cure == CURE_HOST && str_after(path_base(path), "config"))
		return xstrdup("use \"git config\", which asks you unless it only sets what a "
			       "branch tracks");
	if (cure == CURE_HOST && device_check(real, &unfit) == 0)
		return flag_for("--device", path);
	if (cure == CURE_WRITE)
		return TAKE(writing);
	if (cure == CURE_NAME)
		return TAKE(reading);
	if (cure == CURE_UNHIDE)
		return xstrdup("leave that option out");
	return cure == CURE_HOST ? xasprintf("no option changes that; %s", on_host) : NULL;
}

/* Where the host has what the run sees at a path of its workspace. The caller owns the result. */
static char *find_on_host(const struct run *run, const char *path, enum mount_reason reason)
{
	bool is_apart = reason == REASON_WORKSPACE && plan_keeps_changes(&run->plan);
	const char *below = is_apart ? path_below(path, run->plan.workspace) : NULL;

	if (!below)
		return xstrdup(path);
	if (run->plan.mode == MODE_WORKTREE) {
		scoped_free char *layer = checkout_find_layer(&run->plan, run->dir, below);

		return path_join(layer, below);
	}

	scoped_free char *own = xasprintf("%s/" FOLDER_UPPER "/%s", run->dir, below);
	return fs_exists(AT_FDCWD, own) ? TAKE(own) : xstrdup(path);
}

/* A run has its user's rights but for root's power over others' files, so the mode decides. */
static bool may_write(const struct stat *info)
{
	if (info->st_uid == geteuid())
		return info->st_mode & S_IWUSR;
	return info->st_mode &
	       (group_member(info->st_gid) || info->st_gid == getegid() ? S_IWGRP : S_IWOTH);
}

/* What the file itself says, in a mount that is writable. All zeros if it has nothing to add. */
static struct path_access explain_file(const struct run *run, const char *path,
				       enum mount_reason reason)
{
	scoped_free char *real = find_on_host(run, path, reason);
	struct stat info;
	bool is_there = stat(real, &info) == 0;

	if (reason != REASON_WORKSPACE && reason != REASON_WRITE)
		return (struct path_access){ 0 };
	if (is_there && overlay_is_whiteout(&info))
		return (struct path_access){ "absent", xstrdup("the run has removed it"), NULL };
	if (!is_there && fs_exists(AT_FDCWD, path))
		return (struct path_access){
			"absent",
			xstrdup("a worktree starts with your last commit and what task.bring "
				"names, and the run's has no such file"),
			flag_for("--read", path)
		};
	if (!is_there || may_write(&info))
		return (struct path_access){ 0 };
	return (struct path_access){
		"read-only",
		xasprintf("its mode is %03o%s", info.st_mode & 0777,
			  info.st_uid == geteuid() ? "" : ", and it belongs to another user"),
		xstrdup(info.st_uid == geteuid() ? "chmod u+w, which works inside too" :
						   "change its owner or its mode, outside")
	};
}

struct path_access path_explain(const struct run *run, const char *path)
{
	if (!plan_promises(&run->plan)->files)
		return (struct path_access){
			"writable",
			xstrdup("the run is UNSANDBOXED, so it can do all that you can"), NULL
		};

	scoped_free char *target = path_resolve_for_run(run, path);
	scoped_free char *lead = str_eq(target, path) ? xstrdup("") :
							xasprintf("it leads to %s, and ", target);
	enum mount_reason reason;
	const char *point = mount_find(&run->mounts, target, &reason);

	if (!point)
		return (struct path_access){
			"absent", xasprintf("%snothing that the run was given holds it", lead),
			describe_cure(CURE_SHARE, target, NULL)
		};

	struct path_access found = explain_file(run, target, reason);
	if (found.access)
		return found;

	/* To somebody looking for the host's file, a private folder's lack of it matters most. */
	bool is_covered = explanations[reason].cure == CURE_SHARE && !str_eq(point, target) &&
			  fs_exists(AT_FDCWD, target);
	bool is_missing = mount_shows_hosts_files(reason) && reason != REASON_PIN &&
			  !fs_exists(AT_FDCWD, target) &&
			  !(reason == REASON_WORKSPACE && plan_keeps_changes(&run->plan));
	bool needs_cure = is_covered || explanations[reason].cure != CURE_SHARE;

	return (struct path_access){
		.access = is_covered ? "absent" : explanations[reason].access,
		.reason = xasprintf("%s%s %s%s", lead, point, explanations[reason].sentence,
				    is_missing ? "; but the host has no such file" : ""),
		.cure = needs_cure && !is_missing ?
				describe_cure(explanations[reason].cure, target, point) :
				NULL,
	};
}

void path_access_free(struct path_access *access)
{
	free(TAKE(access->reason));
	free(TAKE(access->cure));
}
