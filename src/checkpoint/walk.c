#include "walk.h"

#include <errno.h>
#include <pthread.h>

#include "gitfiles.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/files/overlay.h"
#include "paddock/files/risk.h"
#include "paddock/git/index.h"
#include "paddock/git/placeholder.h"
#include "paddock/secrets/secrets.h"

#define THREADS_MAX 8
#define FOLDERS_FOR_THREADS 64
#define PATH_MAX_BYTES 3500
#define SECOND_NS INT64_C(1000000000)

static bool has(const struct listing *names, const char *name)
{
	return listing_find(names, name).name != NULL;
}

bool rebuilt_is_folder(const char *path, const struct listing *names)
{
	static const char *const known[] = {
		"node_modules", "bower_components", "__pycache__",   ".next",	    ".nuxt",
		".svelte-kit",	".turbo",	    ".parcel-cache", ".pnpm-store", ".tox"
	};
	const char *name = path_base(path);

	if (!names)
		return STR_INDEX(known, name) >= 0;
	if (!has(names, "CACHEDIR.TAG") && !(has(names, "pyvenv.cfg") && strstr(name, "venv")))
		return false;
	/* A tag hides neither a repository, nor what the user's tools would execute. */
	for (size_t i = 0; i < names->count; i++)
		if (str_eq(names->items[i].name, ".git") || risk_is_unasked(names->items[i].name))
			return false;
	return !risk_is_unasked(name);
}

bool rebuilt_is_output(const char *path)
{
	static const char *const endings[] = { ".o",	       ".a",   ".so",	 ".lo",	  ".la",
					       ".d",	       ".pyc", ".class", ".gcda", ".gcno",
					       ".tsbuildinfo", ".tmp", ".swp" };
	static const char *const folders[] = { "build",	 "_build",   "dist",  "out",   "obj",
					       "target", "coverage", ".deps", ".cache" };
	scoped_strv struct strv names = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(endings); i++)
		if (str_ends_in(path, endings[i]))
			return true;
	strv_split(&names, path, "/");
	for (size_t i = 0; i + 1 < names.count; i++)
		if (STR_INDEX(folders, names.items[i]) >= 0)
			return true;
	return false;
}

/* The folders in which git tracks files, read from each repository's index as it is needed. */
struct tracked {
	const char *top; /* of the workspace */
	struct strv repositories, folders;
};

struct reading {
	struct strv *folders;
	const char *repository;
	struct buf last;
};

static void add_tracked_folder(void *context, const struct git_index_entry *entry)
{
	struct reading *reading = context;
	size_t length = (size_t)(path_base(entry->path) - entry->path);

	if (length == reading->last.length &&
	    memcmp(entry->path, buf_text(&reading->last), length) == 0)
		return;
	buf_truncate(&reading->last, 0);
	buf_append(&reading->last, entry->path, length);
	strv_adopt(reading->folders, path_join(reading->repository, buf_text(&reading->last)));
}

static void read_nearest_index(struct tracked *tracked, const char *whole)
{
	scoped_free char *repository = xstrdup(whole);

	do
		*strrchr(repository, '/') = '\0';
	while (strlen(repository) > strlen(tracked->top) && !fs_has(repository, ".git"));
	if (strv_contains(&tracked->repositories, repository))
		return;

	struct reading reading = { &tracked->folders, .repository = repository };
	strv_push(&tracked->repositories, repository);
	git_index_visit(repository, add_tracked_folder, &reading);
	strv_sort(&tracked->folders);
	buf_free(&reading.last);
}

static bool tracked_holds(struct tracked *tracked, const char *path)
{
	scoped_free char *whole = path_join(tracked->top, path);
	scoped_free char *start = xasprintf("%s/", whole);
	size_t low = 0;

	read_nearest_index(tracked, whole);
	for (size_t high = tracked->folders.count; low < high;) {
		size_t middle = (low + high) / 2;

		if (strcmp(tracked->folders.items[middle], start) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low < tracked->folders.count && str_after(tracked->folders.items[low], start);
}

struct walker {
	struct walk *walk;
	const struct walk_options *options;

	/* The lock guards all below it, and the walk's list. */
	pthread_mutex_t lock;
	pthread_cond_t news;
	struct database *db;
	struct tracked tracked;
	size_t taken, busy;
};

void entry_set_stat(struct entry *entry, const struct stat *info)
{
	entry->mode = info->st_mode;
	entry->size = S_ISDIR(info->st_mode) ? 0 : info->st_size;
	entry->modified_ns = time_ns(info->st_mtim);
	entry->changed_ns = time_ns(info->st_ctim);
	entry->inode = (int64_t)info->st_ino;
}

/*
 * Times show a change only if it came in a later tick of the clock than the scan that took them.
 * Where they are whole seconds, a tick may last two.
 */
static bool is_unchanged(const struct walker *walker, const struct entry *old,
			 const struct entry *new)
{
	int64_t tick_ns = old->changed_ns % SECOND_NS == 0 ? 2 * SECOND_NS : 0;

	return old->changed_ns == new->changed_ns && old->modified_ns == new->modified_ns &&
	       old->size == new->size && old->inode == new->inode && old->mode == new->mode &&
	       old->changed_ns + tick_ns < walker->options->previous_ns;
}

static void load(struct walker *walker, struct listing *listing, const struct entry *folder)
{
	pthread_mutex_lock(&walker->lock);
	listing_load(listing, walker->db, folder);
	pthread_mutex_unlock(&walker->lock);
}

static void add_folder(struct walker *walker, struct folder model)
{
	struct walk *walk = walker->walk;
	struct folder *folder = xcalloc(1, sizeof(*folder));

	*folder = model;
	pthread_mutex_lock(&walker->lock);
	walk->folders = xgrow((void *)walk->folders, walk->count, sizeof(struct folder *));
	walk->folders[walk->count++] = folder;
	pthread_cond_signal(&walker->news);
	pthread_mutex_unlock(&walker->lock);
}

static struct entry guide_for(struct walker *walker, const struct folder *folder, size_t guide)
{
	struct folder *parent = folder->parent;

	if (!parent)
		return tree_part(walker->db, walker->options->guides[guide], folder->part);
	for (size_t i = 0; i < GUIDES && !parent->is_guided; i++) {
		struct entry above = guide_for(walker, parent, i);

		listing_load(&parent->guided[i], walker->db, &above);
	}
	parent->is_guided = true;
	return listing_find(&parent->guided[guide], path_base(folder->path));
}

/* What was kept before stays so, or a run could hide a folder by a tag and then remove it. */
static bool is_rebuilt(struct walker *walker, const struct folder *folder,
		       const struct listing *names)
{
	const struct walk_options *options = walker->options;

	if (!*folder->path || options->keeps_all || !rebuilt_is_folder(folder->path, names) ||
	    gitfile_inner_path(folder->part, folder->path))
		return false;
	pthread_mutex_lock(&walker->lock);

	bool is_kept = options->top && tracked_holds(&walker->tracked, folder->path);
	for (size_t i = 0; i < GUIDES; i++) {
		struct entry earlier = guide_for(walker, folder, i);

		is_kept |= earlier.mode && earlier.keeping != KEPT_REBUILT;
	}
	pthread_mutex_unlock(&walker->lock);
	return !is_kept;
}

static bool is_wanted(const struct strv *only, const char *folder, const char *name)
{
	if (!only)
		return true;

	scoped_free char *path = node_path_below(folder, name);
	strv_each(wanted, only)
		if (path_within(path, wanted) || path_within(wanted, path))
			return true;
	return false;
}

/* Leaves the folders, and the files that tell what kind of folder this is. */
static void drop_plain_files(struct strv *names, const struct strv *folders)
{
	static const char *const telling[] = { ".git",		"HEAD",		"objects",
					       GIT_COMMON_FILE, "CACHEDIR.TAG", "pyvenv.cfg" };
	scoped_strv struct strv all = *names;
	size_t next = 0;

	*names = (struct strv){ 0 };
	strv_each(name, &all) {
		bool is_folder = next < folders->count && str_eq(name, folders->items[next]);

		next += is_folder;
		if (is_folder || STR_INDEX(telling, name) >= 0 || risk_is_unasked(name))
			strv_push(names, name);
	}
}

/* Each entry starts as the previous scan had it. A folder's time changes with any of its names. */
static int list(struct walker *walker, struct folder *folder, int dir)
{
	scoped_listing struct listing previous = { 0 };
	scoped_strv struct strv folders = { 0 };

	if (!walker->options->is_overlay[folder->part] &&
	    entry_is_listed_folder(&folder->previous) &&
	    is_unchanged(walker, &folder->previous, folder->entry)) {
		load(walker, &folder->listing, &folder->previous);
		return 0;
	}
	if (fs_list_open(dir, SIZE_MAX, &folder->names,
			 walker->options->seeks_only_repositories ? &folders : NULL) < 0)
		return -1;
	if (walker->options->seeks_only_repositories)
		drop_plain_files(&folder->names, &folders);
	strv_sort(&folder->names);
	load(walker, &previous, &folder->previous);
	strv_each(name, &folder->names)
		if (is_wanted(walker->options->only, folder->path, name))
			listing_add(&folder->listing, listing_find(&previous, name))->name = name;
	folder->differs = true;
	return 0;
}

static void look_at(struct walker *walker, struct folder *folder, int dir, struct entry *entry)
{
	const struct walk_options *options = walker->options;
	struct entry old = *entry;
	struct stat info;

	*entry = (struct entry){ .name = old.name };
	if (fstatat(dir, old.name, &info, AT_SYMLINK_NOFOLLOW) < 0) {
		*entry = errno == ENOENT ? *entry :
					   (struct entry){ old.name, S_IFREG, .keeping = KEPT_NOT };
		folder->differs = true;
		return;
	}
	if ((options->is_overlay[folder->part] && overlay_is_whiteout(&info)) ||
	    (str_eq(old.name, GIT_COMMON_FILE) && git_is_placeholder(dir, &info)))
		return;
	entry_set_stat(entry, &info);
	folder->has_foreign |= overlay_cannot_change(&info);
	entry->marks = (S_ISREG(info.st_mode) && info.st_nlink > 1 ? MARK_SHARED : 0) |
		       (str_eq(old.name, ".git") ? MARK_GIT_ENTRY : 0);

	bool is_same = is_unchanged(walker, &old, entry);
	folder->differs |= !is_same;
	if (S_ISDIR(info.st_mode)) {
		entry->number = NUMBER_PENDING;
		if (info.st_ino == options->state.st_ino && info.st_dev == options->state.st_dev)
			entry->keeping = KEPT_REBUILT;
	} else if (is_same && old.keeping == KEPT_COPY) {
		entry->number = old.number;
		entry->marks |= old.marks & MARK_SECRET;
		folder->copied_bytes += entry->size;
	} else if (entry_has_content(entry)) {
		entry->number = NUMBER_PENDING;
		entry->keeping = is_same ? old.keeping : KEPT_COPY;
		folder->has_pending = folder->differs = true;
	}
}

/* What the run has not touched shows through, as it was at the launch. */
static void add_lower(struct folder *folder, const struct listing *lower)
{
	struct listing upper = folder->listing;

	folder->listing = (struct listing){ 0 };
	for (size_t i = 0; i < upper.count; i++)
		listing_add(&folder->listing, upper.items[i]);
	for (size_t i = 0; i < lower->count; i++) {
		if (listing_find(&upper, lower->items[i].name).name)
			continue;
		strv_push(&folder->names, lower->items[i].name);
		listing_add(&folder->listing, lower->items[i])->name =
			folder->names.items[folder->names.count - 1];
	}
	listing_sort(&folder->listing);
	listing_free(&upper);
}

static void look_inside(struct walker *walker, struct folder *folder, int dir)
{
	scoped_listing struct listing previous = { 0 };
	scoped_listing struct listing lower = { 0 };

	for (size_t i = 0; i < folder->listing.count; i++) {
		struct entry old = folder->listing.items[i];

		if (S_ISDIR(old.mode))
			listing_add(&previous, old);
		look_at(walker, folder, dir, &folder->listing.items[i]);
	}
	if (folder->lower.mode) {
		load(walker, &lower, &folder->lower);
		add_lower(folder, &lower);
	}
	for (size_t i = 0; i < folder->listing.count; i++) {
		struct entry *entry = &folder->listing.items[i];

		if (S_ISDIR(entry->mode) && entry->number == NUMBER_PENDING)
			add_folder(walker,
				   (struct folder){
					   folder->part, node_path_below(folder->path, entry->name),
					   folder, entry, listing_find(&previous, entry->name),
					   .lower = listing_find(&lower, entry->name) });
	}
}

/* Returns how it is kept. */
static enum keeping visit(struct walker *walker, struct folder *folder)
{
	const struct walk_options *options = walker->options;

	if (folder->entry->keeping == KEPT_REBUILT || is_rebuilt(walker, folder, NULL))
		return KEPT_REBUILT;
	if (strlen(folder->path) > PATH_MAX_BYTES)
		return KEPT_NOT;

	scoped_fd int dir = node_open_folder(options->roots[folder->part], folder->path);
	if (dir >= 0 && folder->lower.mode && overlay_is_opaque(dir))
		folder->lower = (struct entry){ 0 };
	if (S_ISDIR(folder->lower.mode) && folder->lower.keeping != KEPT_COPY)
		return folder->lower.keeping;
	if (dir < 0 || list(walker, folder, dir) < 0) {
		/* One that has gone just now is as good as empty, and the next scan looks again. */
		folder->differs = true;
		return errno == ENOENT || errno == ENOTDIR || errno == ELOOP ? KEPT_COPY : KEPT_NOT;
	}
	if (is_rebuilt(walker, folder, &folder->listing))
		return KEPT_REBUILT;
	look_inside(walker, folder, dir);
	return KEPT_COPY;
}

/* Visits folders until none is left, or until `most` are known. */
static void work(struct walker *walker, size_t most)
{
	pthread_mutex_lock(&walker->lock);
	while (walker->walk->count < most) {
		if (walker->taken < walker->walk->count) {
			struct folder *folder = walker->walk->folders[walker->taken++];

			walker->busy++;
			pthread_mutex_unlock(&walker->lock);
			folder->entry->keeping = visit(walker, folder);
			pthread_mutex_lock(&walker->lock);
			walker->busy--;
		} else if (walker->busy > 0) {
			pthread_cond_wait(&walker->news, &walker->lock);
		} else {
			pthread_cond_broadcast(&walker->news);
			break;
		}
	}
	pthread_mutex_unlock(&walker->lock);
}

static void *work_to_the_end(void *walker)
{
	work(walker, SIZE_MAX);
	return NULL;
}

static void share_work(struct walker *walker)
{
	pthread_t threads[THREADS_MAX];
	cpu_set_t cpus;
	int wanted = sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ?
			     MIN(CPU_COUNT(&cpus), THREADS_MAX) :
			     THREADS_MAX;
	int started = 0;

	while (started < wanted - 1 &&
	       pthread_create(&threads[started], NULL, work_to_the_end, walker) == 0)
		started++;
	work_to_the_end(walker);
	while (started > 0)
		pthread_join(threads[--started], NULL);
}

void walk_tree(struct walk *walk, struct database *db, const struct walk_options *options)
{
	struct walker walker = { walk, options, .db = db, .tracked.top = options->top };
	struct stat info;

	pthread_mutex_init(&walker.lock, NULL);
	pthread_cond_init(&walker.news, NULL);
	for (enum part part = 0; part < PART_COUNT; part++) {
		if (options->roots[part] < 0 || fstat(options->roots[part], &info) < 0)
			continue;
		entry_set_stat(&walk->tops[part], &info);
		add_folder(&walker, (struct folder){ part, xstrdup(""), NULL, &walk->tops[part],
						     tree_part(db, options->previous, part),
						     .lower = tree_part(db,
									options->is_overlay[part] ?
										options->lower :
										0,
									part) });
	}
	/* A small tree is done sooner than a thread starts. */
	work(&walker, FOLDERS_FOR_THREADS);
	if (walker.taken < walk->count)
		share_work(&walker);
	for (size_t i = 0; i < walk->count; i++)
		walk->has_foreign |= walk->folders[i]->has_foreign;
	strv_free(&walker.tracked.repositories);
	strv_free(&walker.tracked.folders);
}

void walk_mark_folder(const struct folder *folder, const struct walk_options *options)
{
	struct entry *entry = folder->entry;

	if (entry->keeping == KEPT_REBUILT && entry->inode != (int64_t)options->state.st_ino &&
	    !str_ends_in(folder->path, "__pycache__"))
		entry->marks |= MARK_PACKAGES;
	if (entry->keeping != KEPT_COPY)
		return;
	if (listing_find(&folder->listing, "HEAD").mode &&
	    (listing_find(&folder->listing, "objects").mode ||
	     listing_find(&folder->listing, GIT_COMMON_FILE).mode))
		entry->marks |= MARK_GIT_FOLDER;
	for (size_t i = 0; i < folder->listing.count; i++)
		if (folder->listing.items[i].marks)
			entry->marks |= MARK_BELOW;
}

bool walk_holds_secrets(int root, enum part part, const char *path, const struct entry *entry)
{
	scoped_free char *named = part == PART_GIT ? path_join(".git", path) : xstrdup(path);
	scoped_secrets struct secrets found = { 0 };
	scoped_buf struct buf text = { 0 };

	if (S_ISLNK(entry->mode))
		return secrets_are_likely_in(named);
	if (entry->size == 0 || entry->size > (int64_t)SECRETS_FILE_MAX_BYTES ||
	    !secrets_may_be_in(named))
		return false;

	struct node file = { NODE_FILE, .size = entry->size, .root = root, .name = path };
	return node_read(&file, &text, SECRETS_FILE_MAX_BYTES) == 0 &&
	       secrets_find(&found, named, &text);
}

void walk_free(struct walk *walk)
{
	for (size_t i = 0; i < walk->count; i++) {
		listing_free(&walk->folders[i]->listing);
		for (size_t j = 0; j < GUIDES; j++)
			listing_free(&walk->folders[i]->guided[j]);
		strv_free(&walk->folders[i]->names);
		free(walk->folders[i]->path);
		free(walk->folders[i]);
	}
	free((void *)walk->folders);
}
