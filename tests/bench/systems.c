/* A launch with a layer of packages, and one with an image, each beside a plain one. */
#include "bench.h"

#define MAKE_PACKAGE                                                                               \
	"mkdir -p ../package/DEBIAN ../package/usr/share/many ../package/etc && cd ../package && " \
	"touch etc/many.conf && (cd usr/share/many && seq 2000 | xargs touch) && "                 \
	"printf 'Package: many\\nVersion: 1\\nArchitecture: all\\nMaintainer: Test "               \
	"<test@example.org>\\n"                                                                    \
	"Description: many files\\n' > DEBIAN/control && "                                         \
	"dpkg-deb --root-owner-group -b . ../layered/many.deb"

/* The host's own /bin/true and its libraries, so that both sides start the same program. */
#define MAKE_IMAGE                                                                                 \
	"mkdir -p ../tree && cp --parents -L /bin/true $(ldd /bin/true | grep -o '/[^ ]*') "       \
	"../tree && "                                                                              \
	"umoci init --layout ../image && umoci new --image ../image:latest && "                    \
	"umoci insert --rootless --image ../image:latest $PWD/../tree /"

#define TRACKED_FILES 256

static bool prepare(const struct bench *bench)
{
	scoped_free char *install =
		xasprintf("%s\trun\t-T\t-C\t../layered\tsudo\tapt-get\tinstall\t-qy\t./many.deb",
			  bench->paddock);

	return repository_make("../layered", TRACKED_FILES) &&
	       repository_make("../plain", TRACKED_FILES) &&
	       time_command("sh\t-c\t" MAKE_PACKAGE) >= 0 && time_command(install) >= 0 &&
	       time_command("rm\t../layered/many.deb") >= 0 &&
	       time_command("sh\t-c\t" MAKE_IMAGE) >= 0;
}

bool bench_systems(const struct bench *bench)
{
	scoped_free char *plain = xasprintf("%s\trun\t-T\t-C\t../plain\t/bin/true", bench->paddock);
	scoped_free char *layered = xasprintf("%s\trun\t-T\t-C\t../layered\t/bin/true",
					      bench->paddock);
	scoped_free char *imaged = xasprintf(
		"%s\trun\t-T\t-C\t../plain\t--image\t../image\t/bin/true", bench->paddock);

	race_heading("a launch", "a plain one");
	return prepare(bench) && time_command(imaged) >= 0 &&
	       race((struct race){ "with a layer of 2,000 files", 300, 0, layered,
				   .theirs = plain }) &&
	       race((struct race){ "with a cached image", 300, 0, imaged, .theirs = plain });
}
