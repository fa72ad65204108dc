/*
 * A temporary git folder of Paddock's own, through which git is asked about another's objects and
 * refs. It reads no settings that anybody else wrote, and so starts no hook or filter.
 */
#pragma once

#include "paddock/base/tool.h"

#define GIT_NO_BRANCH "ref: refs/heads/.invalid"

/* All zeros is a closed one. */
struct git_stub {
	char *path;
	bool has_tables;
	struct strv readable;
};

#define scoped_git_stub SCOPED(git_stub_close)

/* Makes a stub with the objects of the git folder at `folder`, and no refs. */
int git_stub_open(struct git_stub *stub, const char *folder, struct error *err);

/* Adds the objects of another git folder, and the places where its history is cut off. */
int git_stub_borrow(struct git_stub *stub, const char *folder, struct error *err);

/* Adds only the objects. */
int git_stub_lend_objects(struct git_stub *stub, const char *folder, struct error *err);

/* Gives it the refs of the reftable in `folder`, in place of any others. Tables that are missing
 * there are sought in `below`, unless that is NULL. */
int git_stub_use_tables(struct git_stub *stub, const char *folder, const char *below,
			struct error *err);

/* Sets up git, with the words that are between spaces. It can write only to the stub. */
void git_stub_tool(const struct git_stub *stub, const char *words, struct tool *tool);

/* What git needs in any folder of Paddock's own. */
void git_tool_begin(struct tool *tool, const char *git_folder, const char *words);

/*
 * Lets such a git run the filters that the user has for the git folder `common`, with Git LFS's
 * content in `storage`. Unless they `are_required`, one that cannot work when confined leaves its
 * files as they are.
 */
void git_tool_use_filters(struct tool *tool, const char *common, const char *storage,
			  bool are_required);

void git_stub_close(struct git_stub *stub);

/* The settings that any such folder starts with, for a repository with the settings of `folder`.
 * The caller owns them. */
char *git_stub_settings(const char *folder) ALLOCATES;
bool git_uses_sha256(const char *folder);

/* Appends the commits at which its history is cut off. */
void git_shallow_ends(const char *folder, struct strv *ids);
