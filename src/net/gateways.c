#include "gateways.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "paddock/base/fs.h"
#include "paddock/base/path.h"
#include "paddock/base/proc.h"
#include "paddock/base/spawn.h"
#include "paddock/base/units.h"
#include "paddock/base/user.h"
#include "paddock/sandbox/trust.h"
#include "paddock/store/folder.h"
#include "paddock/wire/socket.h"

#define GATEWAY_NAME "paddock-gateway"
#define PATIENCE_MS (20 * SECOND_MS)

/* As a copy if the run could write it, as in Paddock's own work tree. */
int gateways_hold(struct gateways *gateways, const struct layout *layout, struct error *err)
{
	scoped_free char *program = own_program(err);
	scoped_buf struct buf bytes = { 0 };

	if (gateways->is_held || !program)
		return program ? 0 : -1;
	gateways->is_held = true;

	scoped_free char *folder = path_parent(program);
	scoped_free char *beside = path_join(folder, GATEWAY_NAME);
	scoped_free char *moved = path_join(folder, "../libexec/paddock/" GATEWAY_NAME);
	const char *installed = access(moved, X_OK) == 0 ? moved : GATEWAY_FOLDER "/" GATEWAY_NAME;
	scoped_free char *path = fs_resolve(access(beside, X_OK) == 0 ? beside : installed);
	scoped_fd int file = open(path, O_RDONLY | O_CLOEXEC);
	bool needs_copy = file >= 0 && layout_can_write(layout, path);

	gateways->program = needs_copy ? memfd_create(GATEWAY_NAME, MFD_CLOEXEC) : fd_take(&file);
	if (gateways->program >= 0 &&
	    (!needs_copy || (fd_read_all(file, &bytes, GIB) == 0 &&
			     fd_write_all(gateways->program, bytes.data, bytes.length) == 0)))
		return 0;
	error_errno(err, "cannot use %s, through which runs use keys and registries", path);
	return error_advise(err, "install Paddock again");
}

static void read_errors(void *context)
{
	struct gateways *gateways = context;
	char line[KIB] = "";
	ssize_t got = watch_is_open(&gateways->errors) ?
			      read(gateways->errors.fd, line, sizeof(line) - 1) :
			      0;

	if (got > 0 && !gateways->complaint)
		gateways->complaint = xstrndup(line, strcspn(line, "\n"));
	if (got == 0)
		watch_close(&gateways->errors);
}

const char *gateways_complaint(struct gateways *gateways)
{
	read_errors(gateways);
	return gateways->complaint;
}

/* Takes over its first order. Returns the socket to it, which blocks, for the caller to own. */
static int start_program(struct gateways *gateways, json_object *first, int folder,
			 struct error *err)
{
	static char name[] = GATEWAY_NAME;
	scoped_json json_object *order = first;
	scoped_fd int ours = -1;
	scoped_fd int theirs = -1;
	scoped_fd int errors = -1;
	scoped_fd int its_errors = -1;

	if (socket_pair(&ours, &theirs, err) < 0 || fd_pipe(&errors, &its_errors, err) < 0 ||
	    message_send(ours, TAKE(order), &folder, folder >= 0, err) < 0)
		return -1;

	pid_t pid = spawn(&(struct spawn){ .given = FDS(theirs, FD_NULL, its_errors),
					   .kept = FDS(gateways->program) },
			  err);
	if (pid == 0) {
		fexecve(gateways->program, (char *[]){ name, NULL }, (char *[]){ NULL });
		perror("cannot start " GATEWAY_NAME);
		_exit(STATUS_PADDOCK_FAILED);
	}
	if (pid < 0)
		return -1;
	free(TAKE(gateways->complaint));
	fd_set_nonblocking(errors);
	watch_close(&gateways->errors);
	watch_input(&gateways->errors, gateways->with->loop, fd_take(&errors), read_errors,
		    gateways);
	socket_set_patience(ours, PATIENCE_MS);
	return fd_take(&ours);
}

int gateways_add_authority(struct gateways *gateways, struct interior *interior, struct error *err)
{
	const struct part_context *with = gateways->with;
	scoped_free char *hidden = folder_hidden_path(with->state, with->run->id);
	scoped_free char *path = path_join(hidden, FOLDER_TRUST);
	scoped_fd int folder = mkdir(path, 0700) < 0 ? -1 : fs_open_folder(AT_FDCWD, path);
	scoped_strv struct strv stores = { 0 };
	scoped_message struct message made = { 0 };

	if (folder < 0)
		return error_errno(err, "cannot create %s", path);
	if (gateways_hold(gateways, &interior->layout, err) < 0)
		return -1;

	json_object *order = message_new(MSG_SEAL);
	trust_list_java_stores(interior, &with->run->plan, &stores);
	json_set_string(order, "run", with->run->id);
	json_set_strv(order, "javaStores", &stores);

	scoped_fd int socket = start_program(gateways, order, folder, err);
	if (socket < 0 || message_expect(socket, MSG_OK, &made, err) < 0) {
		if (gateways_complaint(gateways))
			error_set(err, "%s", gateways->complaint);
		return error_context(err, "cannot make the run's certificate authority");
	}
	gateways->authority = json_object_get(made.body);
	return trust_add(interior, &with->run->plan, path,
			 json_get_string(made.body, "certificate", ""), err);
}

static void on_parent_ended(void *gateways)
{
	watch_close(&((struct gateways *)gateways)->parent);
}

static int start_parent(struct gateways *gateways, struct error *err)
{
	json_object *order = message_new(MSG_LAUNCH);
	scoped_strv struct strv files = { 0 };

	if (gateways->authority)
		strv_printf(&files, "%s/" FOLDER_TRUST "/" TRUST_USERS_FILE,
			    gateways->with->run->dir);
	else
		trust_list_users(NULL, &files);
	json_set_strv(order, "authorityFiles", &files);
	json_set_string(order, "authorityFolder", user_getenv("SSL_CERT_DIR"));
	json_set_string(order, "key", json_get_string(gateways->authority, "key", NULL));
	json_set_string(order, "certificate",
			json_get_string(gateways->authority, "certificate", NULL));

	int socket = start_program(gateways, order, -1, err);
	if (socket >= 0)
		watch_input(&gateways->parent, gateways->with->loop, socket, on_parent_ended,
			    gateways);
	return socket;
}

/* The orders hold keys, so they wait on the new one's own socket and never pass through its parent.
 */
int gateways_start(struct gateways *gateways, json_object *orders, const int *sockets, size_t count,
		   struct error *err)
{
	scoped_json json_object *owned = orders;
	scoped_json json_object *fork = message_new(MSG_SPAWN);
	scoped_fd int ours = -1;
	scoped_fd int theirs = -1;

	if (!json_get_string(orders, "origin", NULL))
		json_set_string(fork, "host", json_get_string(orders, "host", NULL));
	if ((!watch_is_open(&gateways->parent) && start_parent(gateways, err) < 0) ||
	    socket_pair(&ours, &theirs, err) < 0 ||
	    message_send(ours, TAKE(owned), sockets, count, err) < 0)
		return -1;
	if (message_send(gateways->parent.fd, TAKE(fork), &theirs, 1, err) < 0) {
		watch_close(&gateways->parent);
		return gateways_complaint(gateways) ? error_set(err, "%s", gateways->complaint) :
						      error_context(err, "cannot start a gateway");
	}
	fd_set_nonblocking(ours);
	return fd_take(&ours);
}

void gateways_close(struct gateways *gateways)
{
	watch_close(&gateways->parent);
	watch_close(&gateways->errors);
	if (gateways->is_held)
		fd_close(&gateways->program);
	json_release(&gateways->authority);
	free(TAKE(gateways->complaint));
}
