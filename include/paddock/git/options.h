/* What git's own command line means. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The index of the subcommand among the words that follow "git"; `count` if there is none. */
size_t git_find_subcommand(char *const *arguments, size_t count);

/* Whether a word of a subcommand's can make git start a program that the command line names. */
bool git_word_names_program(const char *subcommand, const char *word);
