#include "paddock/base/mem.h"

#include <stdio.h>

static void *checked(void *pointer)
{
	if (!pointer) {
		fputs("paddock: out of memory\n", stderr);
		abort();
	}
	return pointer;
}

void *xcalloc(size_t count, size_t size)
{
	return checked(calloc(count ? count : 1, size));
}

void *xreallocarray(void *array, size_t count, size_t size)
{
	return checked(reallocarray(array, count ? count : 1, size));
}

void *xmemdup(const void *bytes, size_t size)
{
	return memcpy(xreallocarray(NULL, 1, size), bytes, size);
}

char *xstrdup(const char *text)
{
	return checked(strdup(text));
}

char *xstrndup(const char *text, size_t length)
{
	return checked(strndup(text, length));
}

char *xvasprintf(const char *format, va_list args)
{
	char *text;

	if (vasprintf(&text, format, args) < 0)
		abort();
	return text;
}

char *xasprintf(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *text = xvasprintf(format, args);
	va_end(args);
	return text;
}

void str_replace(char **slot, const char *text)
{
	char *copy = text ? xstrdup(text) : NULL;

	free(*slot);
	*slot = copy;
}

void str_copy(char *to, size_t size, const char *from)
{
	size_t length = strnlen(from, size - 1);

	memcpy(to, from, length);
	to[length] = '\0';
}

int str_index(const char *const *names, size_t count, const char *name)
{
	for (size_t i = 0; name && i < count; i++)
		if (names[i] && str_eq(names[i], name))
			return (int)i;
	return -1;
}

char *str_substitute(const char *text, const char *what, const char *with)
{
	size_t count = 0;

	for (const char *at = text; (at = strstr(at, what)); at += strlen(what))
		count++;

	char *result = xcalloc(strlen(text) + count * strlen(with) + 1, 1), *end = result;
	for (const char *at; (at = strstr(text, what)); text = at + strlen(what))
		end = stpcpy(mempcpy(end, text, (size_t)(at - text)), with);
	memcpy(end, text, strlen(text) + 1);
	return result;
}

void *xgrow(void *array, size_t count, size_t size)
{
	return count & (count - 1) ? array : xreallocarray(array, 2 * count + 1, size);
}
