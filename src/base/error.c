#include "paddock/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append(struct error *err, const char *separator, const char *text)
{
	size_t used = strlen(err->text);

	if (snprintf(err->text + used, sizeof(err->text) - used, "%s%s", separator, text) < 0)
		err->text[used] = '\0';
}

int error_set(struct error *err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(err->text, sizeof(err->text), format, args);
	va_end(args);
	err->code = 0;
	err->status = 0;
	return -1;
}

int error_errno(struct error *err, const char *format, ...)
{
	int code = errno;
	va_list args;

	va_start(args, format);
	vsnprintf(err->text, sizeof(err->text), format, args);
	va_end(args);
	append(err, ": ", strerror(code));
	err->code = code;
	err->status = 0;
	return -1;
}

int error_context(struct error *err, const char *format, ...)
{
	struct error cause = *err;
	va_list args;

	va_start(args, format);
	vsnprintf(err->text, sizeof(err->text), format, args);
	va_end(args);
	append(err, ": ", cause.text);
	return -1;
}

int error_advise(struct error *err, const char *format, ...)
{
	char advice[sizeof(err->text)];
	va_list args;

	va_start(args, format);
	vsnprintf(advice, sizeof(advice), format, args);
	va_end(args);
	append(err, *err->text && err->text[strlen(err->text) - 1] == '?' ? " Or, " : "; ", advice);
	return -1;
}

int error_with_status(struct error *err, int status)
{
	err->status = status;
	return -1;
}
