/* Builds a file of the source tree into the program, as a string. Makefile.am names each. */
#pragma once

#define EMBED(symbol, path)                                                                        \
	extern const char(symbol)[] __attribute__((visibility("hidden")));                         \
	__asm__(".pushsection .rodata\n" #symbol ": .incbin \"" SOURCE_FOLDER "/" path "\"\n"      \
		".byte 0\n.popsection")
