#include "paddock/workspace/node.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "paddock/base/fd.h"
#include "paddock/base/fs.h"
#include "paddock/base/path.h"

#define BLOCK_BYTES 65536

const char *const node_type_names[NODE_TYPE_COUNT] = { "absent", "file",    "symlink",
						       "folder", "special", "unknown" };

struct node node_at(int root, const char *name)
{
	scoped_fd int found = root < 0 ? -1 : fs_open_beneath(root, name, O_PATH | O_NOFOLLOW);
	struct node node = { .root = root, .name = name };
	struct stat info;

	if (found < 0 || fstat(found, &info) < 0) {
		node.is_cut_off = root >= 0 && (errno == ENOTDIR || errno == ELOOP);
		node.type = root < 0 || errno == ENOENT || node.is_cut_off ? NODE_ABSENT :
									     NODE_UNKNOWN;
		return node;
	}
	node.type = S_ISREG(info.st_mode) ? NODE_FILE :
		    S_ISLNK(info.st_mode) ? NODE_LINK :
		    S_ISDIR(info.st_mode) ? NODE_FOLDER :
					    NODE_SPECIAL;
	node.mode = info.st_mode & 0777;
	node.size = info.st_size;
	node.changed_ns = info.st_ctim.tv_sec * INT64_C(1000000000) + info.st_ctim.tv_nsec;
	node.modified_ns = info.st_mtim.tv_sec * INT64_C(1000000000) + info.st_mtim.tv_nsec;
	return node;
}

int node_open(const struct node *node)
{
	scoped_fd int file = fs_open_beneath(node->root, node->name,
					     O_RDONLY | O_NONBLOCK | O_NOCTTY);
	struct stat info;

	if (file < 0 || fstat(file, &info) < 0)
		return -1;
	errno = EINVAL;
	return S_ISREG(info.st_mode) ? fd_take(&file) : -1;
}

int node_read(const struct node *node, struct buf *out, size_t limit)
{
	if (!node_has_content(node))
		return 0;

	scoped_fd int file = node->type == NODE_FILE ?
				     node_open(node) :
				     fs_open_beneath(node->root, node->name, O_PATH | O_NOFOLLOW);
	scoped_free char *target = file >= 0 && node->type == NODE_LINK ? fs_read_link(file, "") :
									  NULL;

	if (target)
		buf_puts(out, target);
	return target ? 0 : file < 0 ? -1 : fd_read_all(file, out, limit);
}

static bool have_same_bytes(const struct node *one, const struct node *other)
{
	static char blocks[2][BLOCK_BYTES];
	scoped_fd int first = node_open(one);
	scoped_fd int second = node_open(other);
	ssize_t got;

	while ((got = read(first, blocks[0], BLOCK_BYTES)) ==
	       read(second, blocks[1], BLOCK_BYTES)) {
		if (got <= 0 || memcmp(blocks[0], blocks[1], (size_t)got) != 0)
			return got == 0;
	}
	return false;
}

bool node_is_like(const struct node *one, const struct node *other)
{
	scoped_buf struct buf first = { 0 };
	scoped_buf struct buf second = { 0 };

	if (one->type != other->type || !node_has_content(one))
		return one->type == other->type && one->type < NODE_SPECIAL;
	if (one->type == NODE_FILE)
		return one->size == other->size && have_same_bytes(one, other);
	return node_read(one, &first, 0) == 0 && node_read(other, &second, 0) == 0 &&
	       str_eq(buf_text(&first), buf_text(&second));
}

int node_copy(const struct node *node, int dir, const char *name)
{
	scoped_buf struct buf target = { 0 };

	if (node->type == NODE_LINK)
		return node_read(node, &target, 0) < 0 ? -1 :
							 symlinkat(buf_text(&target), dir, name);
	if (node->type == NODE_FOLDER && mkdirat(dir, name, 0700) < 0)
		return -1;

	scoped_fd int from = node->type == NODE_FOLDER ? -1 : node_open(node);
	scoped_fd int to = node->type == NODE_FOLDER ?
				   fs_open_beneath(dir, name, O_RDONLY | O_DIRECTORY) :
			   from < 0 ?
				   -1 :
				   openat(dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	return to < 0 || (from >= 0 && fd_copy_file(from, to) < 0) ? -1 : fchmod(to, node->mode);
}

int node_open_parent(int root, const char *path)
{
	scoped_free char *parent = xstrndup(path, (size_t)(path_base(path) - path));

	return fs_open_beneath(root, parent, O_RDONLY | O_DIRECTORY);
}

static int rank(char byte)
{
	return byte == '/' ? 1 : byte ? (unsigned char)byte + 1 : 0;
}

int node_path_order(const void *one, const void *other)
{
	const char *first = *(char *const *)one, *second = *(char *const *)other;

	while (*first && *first == *second)
		first++, second++;
	return rank(*first) - rank(*second);
}
