# Builds the fuzzer with clang, from the modules that hold parsers. SOURCE is the top folder.
CC = clang
PACKAGES = json-c libseccomp libtsm nettle libpcre2-8 zlib
CPPFLAGS = -D_GNU_SOURCE -DSOURCE_FOLDER='"$(SOURCE)"' -DGATEWAY_FOLDER='"."' -DPACKAGE_VERSION='"0"' \
	-DLAZY_LIBRARIES='""' -I$(SOURCE)/include -MMD $(shell pkg-config --cflags $(PACKAGES))
OPTIMISE ?= -O1
CFLAGS = -std=gnu11 $(OPTIMISE) -gline-tables-only -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
VPATH = $(SOURCE)

objects = $(patsubst $(SOURCE)/%.c,%.o,$(wildcard $(1:%=$(SOURCE)/%/*.c)))
library = $(call objects,$(addprefix src/,agents base files git kinds logview model net policy profiles secrets store term trunk wire)) \
	$(addprefix src/gateway/,answer.o description.o graphql.o vetting.o) src/screen/signs.o src/machines/mirror.o
targets = $(call objects,tests/fuzz)

fuzzer: $(targets) library.a
	$(CC) $(CFLAGS) -o $@ $^ $(shell pkg-config --libs $(PACKAGES))

library.a: $(library)
	$(AR) crs $@ $^

%.o: %.c
	mkdir -p $(@D)
	$(CC) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

-include $(library:.o=.d) $(targets:.o=.d)
