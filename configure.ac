AC_PREREQ([2.69])
AC_INIT([Paddock], [0.2.0], [], [paddock])
AC_CONFIG_SRCDIR([src/cli/main.c])
AC_CONFIG_AUX_DIR([.autotools])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects no-define -Wall -Werror])
AM_SILENT_RULES([yes])
AC_DEFINE([_GNU_SOURCE], [1], [Paddock uses Linux's own interfaces.])

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
AC_SYS_LARGEFILE
m4_pattern_forbid([^PKG_CHECK_MODULES$], [pkg-config is missing; ./bootstrap installs it])

AC_CHECK_FUNC([fsopen], [], [AC_MSG_ERROR([Paddock needs Linux, with glibc 2.36 or later])])
PKG_CHECK_MODULES([DEPS], [ncursesw >= 6.1 libseccomp >= 2.5 json-c >= 0.15 libtsm >= 4 nettle libpcre2-8 >= 10.34 zlib sqlite3 >= 3.32 libsystemd])
PKG_CHECK_MODULES([GATEWAY], [libcurl >= 7.70 libmicrohttpd >= 0.9.75 openssl >= 3 gnutls])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [], [AC_MSG_WARN([without cmocka, "make check" cannot build its unit tests])])

dnl The tests run as a second user too, who may not be able to reach a Python in the first one's home.
AC_ARG_VAR([PYTHON], [the Python 3 that runs the tests])
AC_PATH_PROG([PYTHON], [python3], [python3], [/usr/bin:$PATH])

dnl PADDOCK_TRY(VARIABLE, FLAGS): appends each flag with which a program builds cleanly.
AC_DEFUN([PADDOCK_TRY], [
	for flag in $2; do
		AC_MSG_CHECKING([whether $CC takes $flag])
		saved_CFLAGS=$CFLAGS
		CFLAGS="$CFLAGS -Werror $flag"
		AC_LINK_IFELSE([AC_LANG_SOURCE([[#include <string.h>
			int main(void) { return 0; }]])],
			[AC_MSG_RESULT([yes]); $1="$$1 $flag"], [AC_MSG_RESULT([no])])
		CFLAGS=$saved_CFLAGS
	done
])

PADDOCK_CFLAGS="-std=gnu11 -Wall -Wextra -Wconversion -Wshadow -Wformat-security -Wstrict-prototypes -Wmissing-prototypes -Wvla"
PRELOAD_CFLAGS="$PADDOCK_CFLAGS -O2 -fPIC -fvisibility=hidden -fno-stack-protector -U_FORTIFY_SOURCE -fno-delete-null-pointer-checks"
PADDOCK_TRY([PADDOCK_CFLAGS], [-fPIE -fstack-protector-strong -fstack-clash-protection -fcf-protection=full])
PADDOCK_TRY([PADDOCK_LDFLAGS], [-Wl,-z,relro -Wl,-z,now -Wl,-z,noexecstack -Wl,--as-needed -Wl,-z,pack-relative-relocs])

dnl PADDOCK_LAZY(HEADER, PACKAGE): the library is loaded when it is first used.
AC_DEFUN([PADDOCK_LAZY], [
	libs=`$PKG_CONFIG --libs-only-L --libs-only-l $2`
	names=`NM=$NM OBJDUMP=$OBJDUMP "$srcdir/src/packaging/lazy" lazy/$1 $CC $LDFLAGS $libs` ||
		AC_MSG_ERROR([cannot find $2 as a shared library])
	LAZY_LIBS="$LAZY_LIBS $libs" lazy_names=`echo $lazy_names $names`
])
AC_CHECK_TOOL([NM], [nm])
AC_CHECK_TOOL([OBJDUMP], [objdump])
PADDOCK_LAZY([curses.h], [ncursesw])
PADDOCK_LAZY([seccomp.h], [libseccomp])
PADDOCK_LAZY([libtsm.h], [libtsm])
PADDOCK_LAZY([pcre2.h], [libpcre2-8])
PADDOCK_LAZY([zlib.h], [zlib])
PADDOCK_LAZY([sqlite3.h], [sqlite3])
PADDOCK_LAZY([systemd/sd-bus.h], [libsystemd])
AC_DEFINE_UNQUOTED([LAZY_LIBRARIES], ["$lazy_names"], [The libraries that are loaded when first used.])
AC_SUBST([LAZY_LIBS])
DEPS_LIBS=`$PKG_CONFIG --libs json-c nettle`

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [PADDOCK_CFLAGS="$PADDOCK_CFLAGS -Werror" PRELOAD_CFLAGS="$PRELOAD_CFLAGS -Werror"])

AC_ARG_ENABLE([sanitizers], [AS_HELP_STRING([--enable-sanitizers], [build with ASan and UBSan])])
AS_IF([test "$enable_sanitizers" = yes],
	[PADDOCK_CFLAGS="$PADDOCK_CFLAGS -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer"],
	[PADDOCK_TRY([PADDOCK_CFLAGS], [-D_FORTIFY_SOURCE=2])])

AC_SUBST([PADDOCK_CFLAGS])
AC_SUBST([PADDOCK_LDFLAGS])
AC_SUBST([PRELOAD_CFLAGS])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
