#include "paddock/base/pty.h"

#include "paddock/base/fd.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>

int pty_open(int columns, int rows, int *slave, struct error *err)
{
	scoped_fd int master = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_CLOEXEC);
	scoped_fd int other = -1;
	struct winsize size = { .ws_col = (unsigned short)columns, .ws_row = (unsigned short)rows };
	struct termios modes;

	if (master >= 0 && unlockpt(master) == 0 && ioctl(master, TIOCSWINSZ, &size) == 0)
		other = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
	if (other < 0 || tcgetattr(other, &modes) < 0)
		return error_errno(err, "cannot create a terminal");
	modes.c_iflag |= IUTF8;
	tcsetattr(other, TCSANOW, &modes);
	*slave = fd_take(&other);
	return fd_take(&master);
}
